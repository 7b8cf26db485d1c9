"""The settings of an evaluation."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator

from spectral_jax import settings
from spectral_jax.corpus import head_rules, tagsets
from spectral_jax.errors import InputError
from spectral_jax.settings import setting

PROTOCOLS = ("klein", "kim", "li", "attachment", "evalb")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How to score."""

    protocol: str = setting("klein", "What to count.", choices=PROTOCOLS)
    max_length: tuple[int, ...] = setting(
        (), "Length limits; by default 10, 20, 40 and none.", at_least=1
    )
    tag_map: str | None = settings.like(tagsets.TAG_MAP)
    symbols: bool = setting(
        False, "Take each token as itself: none is punctuation, and case matters."
    )
    head_rules: str | None = settings.like(head_rules.HEAD_RULES)
    prm: str | None = setting(
        None,
        "An EVALB parameter file for `evalb`, which then also follows EVALB in leaving "
        "out sentences whose words differ. By default, the settings of COLLINS.prm.",
    )
    seed: int = settings.seed()

    def __post_init__(self) -> None:
        settings.check(self)
        object.__setattr__(self, "max_length", tuple(sorted(set(self.max_length))))
        if self.protocol != "evalb":
            settings.refuse(self, "prm", because="without --protocol=evalb")
        if self.protocol != "attachment":
            settings.refuse(self, "head_rules", because="without --protocol=attachment")
        if self.symbols:
            settings.refuse(self, "tag_map", "prm", because="with --symbols")
        if self.prm:
            settings.refuse(self, "tag_map", because="with --prm, which lists the tags")


@contextlib.contextmanager
def advising(*flags: str) -> Iterator[None]:
    """A context in which errors advise a file's own flags, such as `--gold_format`."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for flag in flags:
            message = re.sub(rf"--{flag.partition('_')[2]}\b", flag, message)
        raise InputError(message) from error
