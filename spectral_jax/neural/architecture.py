"""The form and sizes of a neural PCFG, and the memory that they need. No JAX."""

import dataclasses

from spectral_jax import settings
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """What `init` builds."""

    rules: str = setting(
        "low-rank",
        "A weight for each rule (Kim et al. 2019), a sum of few products (Yang et al. "
        "2021), or two children drawn independently (Liu et al. 2023).",
        choices=("dense", "low-rank", "independent"),
    )
    compound: bool = setting(
        False, "Give each sentence a grammar of its own, from a latent vector."
    )
    states: int = setting(60, "Phrase categories (nonterminals).", at_least=1)
    preterminals: int = setting(120, "Word categories.", at_least=1)
    rank: int = setting(96, "The rank of low-rank rules.", at_least=1)
    dimension: int = setting(
        128, "The width of symbol embeddings and hidden layers.", at_least=1
    )
    latent: int = setting(64, "The size of the latent vector.", at_least=1)
    encoder: int = setting(
        128, "The width of its encoder's embeddings and of each LSTM.", at_least=1
    )

    def __post_init__(self) -> None:
        settings.check(self)

    @property
    def categories(self) -> int:
        """How many states the chart has: low-rank rules are parsed in rank space."""
        return self.rank if self.rules == "low-rank" else self.states
