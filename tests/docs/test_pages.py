import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from samples import drawing, succeed

from everspike import load

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_tables_of_figures_match_the_result_files():
    done = subprocess.run([sys.executable, ROOT / "scripts/tables.py", "--check"], check=False)
    assert done.returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = "".join(page.read_text("utf-8").split("```")[::2])
    targets = re.findall(r"\]\((?!https:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_quick_start_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = ["pets/cat", "pets/dog", "more/horse", "more/cow"]
    for shape, folder in enumerate(folders):
        Path(folder).mkdir(parents=True)
        for take in range(8):
            Image.fromarray(drawing(shape, take)).save(f"{folder}/{take}.jpg")
    for name in ("photo.jpg", "a.jpg", "b.jpg"):
        shutil.copy("more/horse/0.jpg", name)
    text = PAGES[0].read_text("utf-8").split("## Quick start")[1].split("\n## ")[0]
    shown = [
        succeed(*command.split(), *["--epochs", 2] * command.startswith("train"))
        for command in re.findall(r"^    everspike ([^#\n]+)", text, re.MULTILINE)
    ]
    assert any("photo.jpg\thorse" in output for output in shown)
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert load("pets.espk").classes == ["cat", "dog", "horse", "pony"]
