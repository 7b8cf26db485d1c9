"""Fitting and parsing, the same for every model."""

import dataclasses
import os
import pathlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from spectral_jax import batching, models, sentence, settings
from spectral_jax.corpus import prose, punctuation, tagsets
from spectral_jax.errors import InputError
from spectral_jax.models import Model
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence

OVERLONG = ("refuse", "flat")

_MOST_CELLS = 5_000_000
"""About 6,000 ordinary sentences, or 20 of 500 words."""


def fit(
    config: Any,
    sentences: Iterable[Sentence],
    *,
    on_step: OnStep | None = None,
    checkpoint: str | os.PathLike | None = None,
) -> Model:
    """Learns the model that `config` belongs to.

    Args:
      config: A model's settings, such as `spectral.Config(m=7)`.
      sentences: The training text. An unsupervised model never receives its trees.
      on_step: Called with each `Step` of progress and each `Note` for the user.
      checkpoint: A file in which an iterative model keeps its state, and from which
        the same call resumes.
    """
    name = models.name_of(config)
    run = Run(on_step, pathlib.Path(checkpoint) if checkpoint else None)
    data = training_data(name, sentences)
    prose.note_if_unsplit(data, run)
    return models.module(name).fit(config, data, run)


def parse(
    model: Model | Sequence[Model],
    sentences: Iterable[Sentence],
    *,
    on_step: OnStep | None = None,
    overlong: str = "refuse",
    **decoding: Any,
) -> list[Sentence]:
    """Returns the sentences, in order, with the model's trees in place of their own.

    Several models give their consensus. Further keywords change the decoding settings
    of the models that have them, such as `decoder="cubic"`. A sentence past the limit
    of 600 tokens is an error, unless `overlong="flat"` gives it a flat tree.
    """
    if overlong not in OVERLONG:
        raise InputError(f"overlong must be {' or '.join(OVERLONG)}, got {overlong!r}")
    voters = list(model) if isinstance(model, Iterable) else [model]
    if not voters or not all(isinstance(each, Model) for each in voters):
        raise InputError("parse takes a model from `fit` or `load`, or a list of them")
    voters, run = _with_decoding(voters, decoding), Run(on_step)
    given = list(checked(sentences, overlong))
    prose.note_if_unsplit(given, run)
    run.note(
        f"Sentences over {batching.MAX_TOKENS} tokens, given a flat tree",
        sum(map(_is_overlong, given)),
    )
    if len(voters) > 1 and (decoding.get("labels") or decoding.get("confidence")):
        run.note("A consensus has no labels or confidences; parse with one model")
    inputs = [Sentence(()) if _is_overlong(each) else each for each in given]
    parsed = (each for part in _portions(inputs) for each in _vote(voters, part, run))
    return [
        _flat(each, result.heads is not None) if _is_overlong(each) else result
        for each, result in zip(given, parsed)
    ]


def training_data(name: str, sentences: Iterable[Sentence]) -> list[Sentence]:
    """What the named model may see: without gold analyses, unless it is supervised."""
    if models.has(name, "SUPERVISED"):
        kept = list(checked(sentences))
    else:
        kept = [
            Sentence(
                each.words, each.tags, each.universal, each.features, place=each.place
            )
            for each in checked(sentences)
        ]
    if not any(each.words for each in kept):
        raise InputError("nothing to learn from: the input has no words")
    return kept


def checked(
    sentences: Iterable[Sentence], overlong: str = "refuse"
) -> Iterator[Sentence]:
    """Passes sentences on, and stops at once at one that no model can take."""
    for each in sentence.only(sentences):
        if overlong == "refuse" and _is_overlong(each):
            how = "" if each.tags else " (--format=prose does, at full stops)"
            raise InputError(
                f"{each.place}: {len(each.words):,} tokens in one sentence, past the "
                f"limit of {batching.MAX_TOKENS}; split it{how}, or parse with "
                "--overlong=flat"
            )
        yield each


def _with_decoding(voters: Sequence[Model], decoding: dict[str, Any]) -> list[Model]:
    """Gives each model those of the settings that it has."""
    allowed = [{f.name for f in settings.decoding_fields(m.config)} for m in voters]
    if unknown := set(decoding).difference(*allowed):
        raise InputError(
            f"{min(unknown)} is not a decoding setting; this model has: "
            f"{', '.join(sorted(set().union(*allowed))) or 'none'}"
        )
    changes = (
        {name: decoding[name] for name in own & set(decoding)} for own in allowed
    )
    return [
        dataclasses.replace(each, config=dataclasses.replace(each.config, **own))
        for each, own in zip(voters, changes)
    ]


def _portions(sentences: list[Sentence]) -> Iterator[list[Sentence]]:
    """Runs of sentences whose charts a model may hold all at once."""
    portion, cells = [], 0
    for each in sentences:
        portion.append(each)
        cells += len(each.words) ** 2
        if cells > _MOST_CELLS:
            yield portion
            portion, cells = [], 0
    if portion:
        yield portion


def _vote(voters: Sequence[Model], portion: list[Sentence], run: Run) -> list[Sentence]:
    parses = [models.module(each.name).parse(each, portion, run) for each in voters]
    if len(parses) == 1:
        return parses[0]
    from spectral_jax import consensus

    known = (each.preparation.tag_set for each in voters if each.preparation)
    return consensus.of(parses, next(known, tagsets.TagSet("", {})))


def _is_overlong(given: Sentence) -> bool:
    return len(given.words) > batching.MAX_TOKENS


def _flat(given: Sentence, with_heads: bool) -> Sentence:
    n = len(given.words)
    heads = punctuation.restore_heads((), (), n) if with_heads else None
    return given.with_parse(punctuation.restore_tree((), (), n), heads)
