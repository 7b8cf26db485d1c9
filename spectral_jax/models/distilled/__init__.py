"""The distilled parser: small grammars that start from the vote of weaker parsers."""

from spectral_jax.models.distilled.definition import (
    Config,
    Params,
    as_pcfg,
    describe,
    upgrade,
)
from spectral_jax.models.distilled.fitting import fit
from spectral_jax.models.distilled.parsing import (
    log_probabilities,
    marginals,
    parse,
    sample,
    score,
    surprisal,
)

HEADS = True

__all__ = ["Config", "Params", "describe", "fit", "log_probabilities", "marginals"]
__all__ += ["as_pcfg", "parse", "sample", "score", "surprisal", "upgrade"]
