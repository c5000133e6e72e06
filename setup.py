"""Compiles the Cython kernels. Everything else about the package is in pyproject.toml."""

import os

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("POPCORE_CHECKED") == "1"
INCLUDE = "src/popcore/include"
SHARED = "popcore.core._cython"  # Cython's support code, which each kernel would otherwise repeat.

# Fused multiply-adds would make the last bit of a score depend on the processor.
FLAGS = ["-ffp-contract=off", "-Wno-sign-compare", "-Wno-maybe-uninitialized"] + (
    ["-O1", "-g1"] if CHECKED else ["-O3", "-g0"]
)

setup(
    ext_modules=cythonize(
        [
            Extension(name, [source], include_dirs=[INCLUDE], extra_compile_args=FLAGS)
            for name, source in {"*": "src/popcore/**/*.pyx", SHARED: "_cython.c"}.items()
        ],
        shared_utility_qualified_name=SHARED,
        build_dir="build/checked" if CHECKED else "build/cython",
        quiet=True,
        include_path=["src", INCLUDE],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "show_performance_hints": not CHECKED,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
