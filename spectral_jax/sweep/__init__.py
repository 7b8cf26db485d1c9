"""Fitting and scoring a model at every point of a grid of settings.

`run` fills a folder with one record for each point, and `summarise` reads it back.
"""

from spectral_jax.sweep.comparisons import compare
from spectral_jax.sweep.data import Data
from spectral_jax.sweep.folder import Record
from spectral_jax.sweep.runner import run
from spectral_jax.sweep.summary import Summary, summarise

__all__ = ["Data", "Record", "Summary", "compare", "run", "summarise"]
