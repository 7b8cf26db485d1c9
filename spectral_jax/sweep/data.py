"""What a sweep learns from and is scored on, and the checksums that identify it."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from spectral_jax import models
from spectral_jax.columns import Columns
from spectral_jax.corpus import files, limits, tagsets
from spectral_jax.disk import checksums
from spectral_jax.errors import InputError
from spectral_jax.evaluation import options, protocols
from spectral_jax.sweep import perplexity

LENGTHS = (10, 20, 40)
_WITHOUT_TREES = ("text", "tagged", "prose")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Data:
    """Files, folders or patterns, and how to read and score them.

    Attributes:
      train: What every run learns from.
      dev: Gold analyses or plain text, on which the best setting is chosen.
      test: Gold analyses that are scored too, but choose nothing.
      format: The format of `train`. The others share it, unless it has no trees and
        their names say that they have, or `gold_format` is given.
      protocol: By default `perplexity` if `dev` has no trees, `attachment` if it is in
        a CoNLL format, or else `evalb` for a supervised model and `klein` for the rest.
      lengths: The length limits to score at. Longer sentences are not parsed.
    """

    train: files.Paths
    dev: files.Paths
    test: files.Paths | None = None
    format: str | None = None
    gold_format: str | None = None
    encoding: str = "utf-8"
    protocol: str | None = None
    lengths: Sequence[int] = LENGTHS
    head_rules: str | None = None

    def splits(self) -> list[str]:
        """The splits that are scored."""
        return ["dev", "test"] if self.test else ["dev"]

    def paths(self, split: str) -> list[str]:
        """The files of one split."""
        names = files.expand(getattr(self, split), self._format(split))
        for name in names:
            if not os.path.isfile(name):
                raise InputError(
                    f"{name}: a sweep takes checksums, so it needs a file, not a stream"
                )
        return names

    def read(self, split: str) -> Columns:
        """The sentences of one split."""
        return files.read_columns(self.paths(split), self._format(split), self.encoding)

    def gold(self, split: str, scoring: dict[str, Any]) -> Columns:
        """The sentences of a split that will be scored, checked before any fit."""
        with options.advising("--gold_format"):
            sentences = self.read(split)
        tag_set = tagsets.recognise(sentences, scoring["tag_map"], "symbols" in scoring)
        longest = max(self.lengths)
        kept = tag_set.within(sentences, longest)
        if not kept:
            raise InputError(
                f"nothing to score: no {split} sentence has at most {longest} words "
                "(--lengths)"
            )
        limits.checked(kept)
        if scoring["protocol"] != perplexity.NAME:
            protocols.check_gold(kept, **scoring)
        return kept

    def scoring(self, model: str, points: Sequence[dict]) -> dict[str, Any]:
        """The keywords for `evaluate`, which all points of a grid share."""
        if not self.lengths:
            raise InputError("lengths needs at least one limit, such as 40")
        with_heads = self._formats("dev")[0].startswith("conll")
        symbols, gold = (any(p.get(n) for p in points) for n in ("symbols", "gold"))
        usual = protocols.usual(gold or models.has(model, "SUPERVISED"), with_heads)
        is_plain = self._formats("dev")[0] in _WITHOUT_TREES
        protocol = self.protocol or (perplexity.NAME if is_plain else usual)
        if protocol == perplexity.NAME:
            purpose = "be ranked without gold trees in --dev"
            models.require(model, "log_probabilities", purpose)
            if self.head_rules:
                raise InputError(
                    "--head_rules has no effect on perplexity; leave it out"
                )
        # Without `symbols`, runs from before it existed keep their names.
        return ({"symbols": True} if symbols else {}) | {
            "protocol": protocol,
            "max_length": sorted(set(self.lengths)),
            "head_rules": self.head_rules,
            "tag_map": points[0].get("tag_map"),
        }

    def reading(self) -> dict[str, str]:
        """The encoding, and the formats of each split's files."""
        return {"encoding": self.encoding} | {
            split: ",".join(sorted(set(self._formats(split))))
            for split in ["train", *self.splits()]
        }

    def checksums(self) -> dict[str, str]:
        """One checksum for each split."""
        return {s: checksums.of(self.paths(s)) for s in ["train", *self.splits()]}

    def _format(self, split: str) -> str | None:
        if split == "train":
            return self.format
        if self.gold_format or self.format not in _WITHOUT_TREES:
            return self.gold_format or self.format
        names = files.expand(getattr(self, split))
        return None if any(map(files.names_trees, names)) else self.format

    def _formats(self, split: str) -> list[str]:
        with options.advising(*["--gold_format"] * (split != "train")):
            return [
                self._format(split) or files.format_of(p) for p in self.paths(split)
            ]
