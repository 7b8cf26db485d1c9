"""The settings of an evaluation, and the table of protocols."""

import dataclasses

from spectral_jax import settings
from spectral_jax.corpus import head_rules, tagsets
from spectral_jax.settings import setting

PROTOCOLS = {
    "klein": "unlabelled",
    "kim": "unlabelled",
    "li": "unlabelled",
    "attachment": "attachment",
    "evalb": "evalb",
}
"""Each protocol's module, which defines `count(gold, predicted, options, run)`."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How to score."""

    protocol: str = setting("klein", "What to count.", choices=tuple(PROTOCOLS))
    max_length: tuple[int, ...] = setting(
        (), "Length limits; by default 10, 20, 40 and none.", at_least=1
    )
    tag_map: str | None = settings.like(tagsets.TAG_MAP)
    head_rules: str | None = settings.like(head_rules.HEAD_RULES)
    prm: str | None = setting(
        None,
        "An EVALB parameter file for `evalb`, which then also follows EVALB in leaving "
        "out sentences whose words differ. By default, the settings of COLLINS.prm.",
    )
    seed: int = settings.seed()

    def __post_init__(self) -> None:
        settings.check(self)
