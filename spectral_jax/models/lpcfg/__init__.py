"""A supervised parser: latent-variable PCFGs, learned by SVD (Cohen et al. 2012)."""

import dataclasses

import lazy_loader

from spectral_jax import settings
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import binarisation
from spectral_jax.latent_pcfg.features import View as View
from spectral_jax.latent_pcfg.grammar import Params as Params
from spectral_jax.settings import setting

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "description": ["describe", "symbols"],
        "fitting": ["fit"],
        "parsing": ["marginals", "parse", "score", "tensor_form"],
    },
)
__all__ += ["Config", "Params", "View"]

SUPERVISED = True


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Settings of the latent-variable PCFG."""

    estimator: str = setting(
        "spectral",
        "The paper's method of moments, EM, or the treebank's PCFG without states.",
        choices=("spectral", "em", "counts"),
    )
    m: int = setting(16, "Latent states per symbol.", at_least=1, at_most=64)
    models: int | None = setting(
        None,
        "Models whose marginals are averaged; by default 3 if spectral, or else 1. "
        "They take the binarisations in turn, and other features with each round.",
        at_least=1,
        at_most=64,
    )
    binarisations: tuple[str, ...] = setting(
        binarisation.BINARISATIONS,
        "Which child a phrase grows from; `head` adds right siblings before left ones.",
        choices=binarisation.BINARISATIONS,
    )
    smoothing: float = setting(1.0, "Strength of the priors on rules.", at_least=0)
    word_smoothing: float = setting(1.0, "Strength of the priors on words.", at_least=0)
    min_rule_count: int = setting(
        5, "Rarer rules ignore the latent states.", at_least=0
    )
    noise: float = setting(
        0.5,
        "Random scaling of features that an earlier model has used.",
        at_least=0,
        at_most=5,
    )
    iterations: int = setting(30, "Rounds of EM, for that estimator.", at_least=1)
    max_length: int | None = setting(
        None, "Learn from sentences of at most this many tokens.", at_least=1
    )
    seed: int = settings.seed()
    prune: float = setting(
        1e-4,
        "The posterior that a rule application needs under the plain PCFG.",
        at_least=1e-8,
        at_most=0.1,
        decoding=True,
    )
    decoder: str = setting(
        "brackets",
        "The most correct brackets, or the best tree made of the treebank's rules.",
        choices=("brackets", "derivation"),
        decoding=True,
    )
    bracket_cost: float = setting(
        0.4,
        "The marginal that a bracket needs; higher trades recall for precision.",
        at_least=0.01,
        at_most=1,
        decoding=True,
    )
    retag: bool = setting(
        False, "Ignore the input's tags, and predict them.", decoding=True
    )

    def __post_init__(self) -> None:
        settings.check(self)
        if not self.binarisations:
            raise InputError("binarisations must name at least one, such as head")
