"""A neural parser that learns from teachers, a few gold trees and an encoder."""

from spectral_jax.models.neural_parser.definition import (
    Config,
    Params,
    abilities,
    describe,
)
from spectral_jax.models.neural_parser.fitting import fit
from spectral_jax.models.neural_parser.parsing import marginals, parse

__all__ = ["Config", "Params", "abilities", "describe", "fit", "marginals", "parse"]
