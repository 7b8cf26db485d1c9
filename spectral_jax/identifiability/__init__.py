"""Identifiability and unmixing of latent parse trees (Hsu, Kakade and Liang 2012).

Everything here computes in float64 on the CPU, and JAX's global settings are left
alone. Tables of probabilities sum to 1 along their first axis.
"""

from spectral_jax.identifiability.checker import Verdict, check, identify
from spectral_jax.identifiability.estimators import Unmixed, decompose, dep_ies, pcfg_ie
from spectral_jax.identifiability.expectations import moments
from spectral_jax.identifiability.families import FAMILIES, Family, sample, stationary
from spectral_jax.identifiability.mixing import (
    Backbone,
    Mixing,
    compound,
    mixing_matrix,
)
from spectral_jax.identifiability.observations import (
    OBSERVATIONS,
    Tally,
    View,
    table,
    tally,
    tally_tables,
)
from spectral_jax.identifiability.planted import error, separated
from spectral_jax.identifiability.refinement import Refined, refine
from spectral_jax.identifiability.simplices import draw
from spectral_jax.identifiability.survey import figure
from spectral_jax.identifiability.unmixing import Diagnostics, Estimate, unmix

__all__ = [
    "FAMILIES",
    "OBSERVATIONS",
    "Backbone",
    "Diagnostics",
    "Estimate",
    "Family",
    "Mixing",
    "Refined",
    "Tally",
    "Unmixed",
    "Verdict",
    "View",
    "check",
    "compound",
    "decompose",
    "dep_ies",
    "draw",
    "error",
    "figure",
    "identify",
    "mixing_matrix",
    "moments",
    "pcfg_ie",
    "refine",
    "sample",
    "separated",
    "stationary",
    "table",
    "tally",
    "tally_tables",
    "unmix",
]
