"""Writes the API reference from the docstrings: python docs/reference.py FOLDER"""

import pathlib
import pkgutil
import sys

import pdoc
import pdoc.render

import spectral_jax

# pdoc finds the modules of a package by itself, unless the package has `__all__`.
names = [
    each.name
    for each in pkgutil.walk_packages(spectral_jax.__path__, "spectral_jax.")
    for parent, _, last in [each.name.rpartition(".")]
    if last != "__main__"
    and last not in getattr(sys.modules[parent], "__all__", [last])
]
pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc("spectral_jax", *names, output_directory=pathlib.Path(sys.argv[1]))
