"""Writes the API reference from the docstrings: python docs/reference.py FOLDER"""

import pathlib
import pkgutil
import sys

import pdoc
import pdoc.render

import spectral_jax

modules = pkgutil.walk_packages(spectral_jax.__path__, "spectral_jax.")
names = [each.name for each in modules if not each.name.endswith("__main__")]
pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc("spectral_jax", *names, output_directory=pathlib.Path(sys.argv[1]))
