"""The C extensions. Everything else about the package is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import Extension, setup

# A fused multiply-add rounds once where NumPy rounds twice, which would move a spike.
EXACT = ["-ffp-contract=off"]
# On Linux the training kernels share PyTorch's OpenMP threads. Elsewhere they use one thread.
OPENMP = ["-fopenmp"] if sys.platform == "linux" else []
# Lets the compiler turn the neurons' comparisons into vector selections. No result changes.
LANEWISE = ["-fopenmp-simd", "-fno-trapping-math", "-fno-math-errno"]


def extension(name: str, sources: str, flags: list[str], link: list[str]) -> Extension:
    package = Path("src", *name.split(".")[:-1])
    return Extension(
        name,
        sources=sorted(map(str, package.glob(sources))),
        depends=sorted(map(str, package.glob("c/*.h"))),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=["-O3", "-g0", "-std=gnu11", "-Wall", *flags],
        extra_link_args=link,
    )


# Each package with a c/ folder has an extension named _core, but for the two training kernels.
PACKAGES = [".".join(folder.parts[1:-1]) for folder in sorted(Path("src").glob("**/c"))]
CORES = [f"{package}._core" for package in PACKAGES if package != "everspike.nn"]

setup(
    ext_modules=[
        *(extension(name, "c/*.c", [*EXACT, *LANEWISE], ["-pthread"]) for name in CORES),
        extension("everspike.nn._neuron", "c/neuron*.c", [*EXACT, *LANEWISE, *OPENMP], OPENMP),
        extension("everspike.nn._bytes", "c/bytes*.c", OPENMP, OPENMP),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
