"""Build with `python setup.py build_ext --inplace`, where popcore and Cython are installed."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import popcore

include_directories = [popcore.get_include()]
extension = Extension("lattice", ["lattice.pyx"], include_dirs=include_directories)
setup(ext_modules=cythonize(extension, include_path=include_directories, build_dir="build"))
