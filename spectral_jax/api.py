"""Fitting and parsing, the same for every model."""

import dataclasses
import os
import pathlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from spectral_jax import batching, models, settings
from spectral_jax.corpus import prose, punctuation, tagsets
from spectral_jax.errors import InputError
from spectral_jax.models import Model
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence

SUPERVISED = frozenset({"lpcfg"})
"""The models that are shown gold trees while they are fitted."""

OVERLONG = ("refuse", "flat")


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
    _note_prose(data, run)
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
    voters = [model] if isinstance(model, Model) else model
    voters, run = _with_decoding(voters, decoding), Run(on_step)
    given = list(checked(sentences, overlong))
    _note_prose(given, run)
    run.note(
        f"Sentences over {batching.MAX_TOKENS} tokens, given a flat tree",
        sum(map(_is_overlong, given)),
    )
    inputs = [Sentence(()) if _is_overlong(each) else each for each in given]
    parsed, *others = (models.module(m.name).parse(m, inputs, run) for m in voters)
    if others:
        from spectral_jax import consensus

        known = (each.preparation.tag_set for each in voters if each.preparation)
        parsed = consensus.of([parsed, *others], next(known, tagsets.TagSet("", {})))
    return [
        _flat(each, result.heads is not None) if _is_overlong(each) else result
        for each, result in zip(given, parsed)
    ]


def training_data(name: str, sentences: Iterable[Sentence]) -> list[Sentence]:
    """What the named model may see: without gold analyses, unless it is supervised."""
    if name in SUPERVISED:
        kept = list(checked(sentences))
    else:
        kept = [
            Sentence(
                each.words, each.tags, each.universal, each.features, place=each.place
            )
            for each in checked(sentences)
        ]
    if not any(sentence.words for sentence in kept):
        raise InputError("nothing to learn from: the input has no words")
    return kept


def checked(sentences: Iterable[Any], overlong: str = "refuse") -> Iterator[Sentence]:
    """Passes sentences on, and stops at once at one that no model can take."""
    for number, sentence in enumerate(sentences, 1):
        if not isinstance(sentence, Sentence):
            raise InputError(
                f"sentence {number} is a {type(sentence).__name__}; give a list of "
                "`Sentence`s, as `read` returns and `Sentence(words)` makes"
            )
        if overlong == "refuse" and _is_overlong(sentence):
            raise InputError(
                f"{sentence.place}: {len(sentence.words):,} tokens in one sentence, "
                f"past the limit of {batching.MAX_TOKENS}; split it (--format=prose "
                "splits running text), or parse with --overlong=flat"
            )
        yield sentence


def _with_decoding(voters: Sequence[Model], decoding: dict[str, Any]) -> list[Model]:
    """Gives each model those of the settings that it has."""
    if not voters:
        raise InputError("parse needs at least one model")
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


def _is_overlong(sentence: Sentence) -> bool:
    return len(sentence.words) > batching.MAX_TOKENS


def _flat(sentence: Sentence, with_heads: bool) -> Sentence:
    n = len(sentence.words)
    heads = punctuation.restore_heads((), (), n) if with_heads else None
    return sentence.with_parse(punctuation.restore_tree((), (), n), heads)


def _note_prose(sentences: Sequence[Sentence], run: Run) -> None:
    if prose.looks_untokenised(sentences):
        run.note("Punctuation is stuck to words here; --format=prose splits it off")
