"""Print the lowest declared version of each dependency, and of those of the extras named."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]
extras = (project["optional-dependencies"][name] for name in sys.argv[1:])
for requirement in sum(extras, project["dependencies"]):
    if ">=" in requirement:
        print(requirement.partition(",")[0].replace(">=", "=="))
