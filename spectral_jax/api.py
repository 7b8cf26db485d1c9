"""Fitting, parsing, scoring and sampling, the same for every model."""

import dataclasses
import functools
import hashlib
import itertools
import os
import pathlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from spectral_jax import batching, columns, models, settings
from spectral_jax.columns import Columns
from spectral_jax.corpus import exchange, prose, tagsets
from spectral_jax.corpus.limits import checked
from spectral_jax.disk import checksums
from spectral_jax.errors import InputError
from spectral_jax.models import Model, description, known_brackets, preparation
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Phrase, Sentence
from spectral_jax.tables import Table

Sentences = Iterable[Any]
"""`Sentence`s, or one or more of spaCy's `Doc`s."""

OVERLONG = ("refuse", "flat")

_MOST_CELLS = 5_000_000
"""About 6,000 ordinary sentences, or 20 of 500 words."""


def fit(
    config: Any,
    sentences: Sentences,
    *,
    on_step: OnStep | None = None,
    checkpoint: str | os.PathLike | None = None,
    encoding: str = "utf-8",
    format: str | None = None,
) -> Model:
    """The model that `config` belongs to, learned from the sentences.

    Args:
      config: A model's settings, such as `spectral.Config(m=7)`.
      sentences: The training text. An unsupervised model never receives its trees.
      on_step: Called with each `Step` of progress and each `Note` for the user.
      checkpoint: A file in which an iterative model keeps its state, and from which
        the same call resumes.
      encoding: That of any text files which `config` names.
      format: That of any further training text which `config` names.
    """
    name = models.name_of(config)
    settings.check(config)
    data = training_data(name, sentences, needs_text(config))
    run = Run(
        on_step,
        pathlib.Path(checkpoint) if checkpoint else None,
        functools.cache(lambda: identity(config, data)),
        encoding,
        format,
    )
    prose.note_if_unsplit(data, run)
    batching.make_room_for_shapes()
    return models.module(name).fit(config, data, run)


def parse(
    model: Model | Sequence[Model],
    sentences: Sentences,
    *,
    on_step: OnStep | None = None,
    overlong: str = "refuse",
    known: Iterable[Any] | None = None,
    **decoding: Any,
) -> list[Sentence]:
    """Returns the sentences, in order, with the model's trees in place of their own.

    Several models give their consensus. Further keywords change the decoding settings
    of the models that have them, such as `decoder="cubic"`. A sentence past the limit
    of 600 tokens is an error, unless `overlong="flat"` gives it a flat tree.

    `known` holds brackets that each sentence's tree must have: (start, end) pairs over
    its tokens, `Phrase`s, or a `Sentence` with those phrases. For spaCy's `Doc`s it may
    hold their `Span`s, such as `doc.ents`.
    """
    return list(
        parse_columns(model, sentences, Run(on_step), overlong, known, **decoding)
    )


def parse_columns(
    model: Model | Sequence[Model],
    sentences: Sentences,
    run: Run,
    overlong: str = "refuse",
    known: Iterable[Any] | None = None,
    /,
    **decoding: Any,
) -> Columns:
    """`parse`, without making an object of each sentence and phrase."""
    if overlong not in OVERLONG:
        raise InputError(f"overlong must be {' or '.join(OVERLONG)}, got {overlong!r}")
    voters = _with_decoding(model if isinstance(model, Iterable) else [model], decoding)
    if len(voters) > 1 and (decoding.get("labels") or decoding.get("confidence")):
        raise InputError("a consensus has no labels or confidences; give one model")
    if known is not None and not isinstance(known, Columns):
        sentences = list(sentences) if isinstance(sentences, Iterator) else sentences
        known = _spans_as_phrases(list(known), sentences)
    given = _accepted(sentences, overlong)
    if known is not None:
        return _with_known(voters, given, known, run, overlong)
    long = given.lengths > batching.MAX_TOKENS
    prose.note_if_unsplit(given, run)
    message = f"Sentences over {batching.MAX_TOKENS} tokens, given a flat tree"
    run.note(message, int(long.sum()))
    portions = _portions(given.take(~long))
    parsed = columns.concatenate(_vote(voters, each, run) for each in portions)
    if parsed.has["heads"].any() and getattr(voters[0].config, "symbols", False):
        parsed = _without_punctuation(parsed)
    if not long.any():
        return parsed
    with_heads = all(models.has(each, "HEADS") for each in voters)
    flat = [_flat(each, with_heads) for each in given.take(long)]
    return (parsed + flat).take(np.argsort(np.argsort(long, kind="stable")))


def marginals(
    model: Model, sentences: Sentences, *, on_step: OnStep | None = None
) -> list[np.ndarray]:
    """Each sentence's span probabilities, as `[start, width - 1]` over its tokens."""
    return _applied("marginals", "give span marginals", model, sentences, on_step)


def score(
    model: Model, sentences: Sentences, *, on_step: OnStep | None = None
) -> list[tuple[float, int]]:
    """Each sentence's natural log-probability, and the number of words it covers."""
    return _applied("log_probabilities", "score sentences", model, sentences, on_step)


def surprisal(
    model: Model, sentences: Sentences, *, on_step: OnStep | None = None
) -> list[np.ndarray]:
    """For each sentence, -log P(word | the words before), and last that of its end.

    The values are in nats, cover the words that `score` does, and add up to minus its
    log-probability. They are `inf` from the first word that the grammar rules out.
    """
    return _applied("surprisal", "give surprisals", model, sentences, on_step)


def describe(model: Model) -> list[Table]:
    """The tables that `inspect` prints: a model's settings, and what it has learned."""
    (model,) = _with_decoding([model], {})
    return description.tables(model)


def sample(model: Model, count: int, seed: int = 0) -> Iterator[Sentence]:
    """Sentences drawn from a grammar, with their trees."""
    (model,) = _with_decoding([model], {})
    return models.require(model.name, "sample", "generate sentences")(
        model, count, seed
    )


def tag(
    sentences: Sentences, model: Model | None = None, *, on_step: OnStep | None = None
) -> list[Sentence]:
    """The sentences with induced word classes, and `PUNCT`, in place of their tags.

    The classes are those of a model that was fitted without tags, or else are induced
    from the sentences themselves.
    """
    return list(tag_columns(sentences, model, Run(on_step)))


def tag_columns(sentences: Sentences, model: Model | None, run: Run) -> Columns:
    """`tag`, without making an object of each sentence."""
    given, prepared = _accepted(sentences), preparation.UNTAGGED
    if model is None:
        prepared = preparation.with_tagger(prepared, given, run)
    else:
        (model,) = _with_decoding([model], {})
        if not (model.preparation and model.preparation.tags == "induced"):
            raise InputError(
                f"this {model.name} model has no word classes; leave the model out, "
                "or give an unsupervised one that was fitted on untagged text"
            )
        prepared = model.preparation
    texts = prepared.texts(given)
    is_word = np.zeros(given.offsets[-1], bool)
    is_word[texts.kept.indices] = True
    tags = columns.constant("PUNCT", len(is_word)).replaced(is_word, texts.tags)
    return given.replace(tags=tags, universal=None, features=None, conll=None)


def needs_text(config: Any) -> bool:
    """Whether a fit learns from sentences, and does not only read a grammar."""
    return getattr(config, "needs_text", True)


def training_data(name: str, sentences: Sentences, needed: bool = True) -> Columns:
    """What the named model may see: without gold analyses, unless it is supervised."""
    given = _accepted(sentences)
    if needed and not given.lengths.any():
        raise InputError("nothing to learn from: the input has no words")
    if models.has(name, "SUPERVISED"):
        return given
    return given.with_parse().replace(conll=None)


def identity(config: Any, data: Columns) -> str:
    """A digest of all that decides a fit: the model, its settings and its input."""
    name = models.name_of(config)
    sources = map(models.source_digest, models.involved(name, vars(config)))
    digest = hashlib.sha256("".join([name, *sources]).encode())
    for field in dataclasses.fields(config):
        if not field.metadata["decoding"]:
            value = getattr(config, field.name)
            files = checksums.of(settings.named_files(field, value))
            digest.update(repr((field.name, value, files)).encode())
    offsets, *phrases = data.phrases
    strings = (getattr(data, name) for name in columns.STRINGS)
    for column in [data.offsets, *strings, data.heads, offsets, *phrases]:
        if isinstance(column, columns.Strings):
            column, table = column.compact()
            digest.update(repr(table.tolist()).encode())
        digest.update(np.asarray(column, np.int32).tobytes())
    return digest.hexdigest()


def _accepted(sentences: Any, overlong: str = "refuse") -> Columns:
    first = sentences[0] if isinstance(sentences, list | tuple) and sentences else None
    if isinstance(sentences, Iterator):
        first = next(sentences, None)
        sentences = itertools.chain([] if first is None else [first], sentences)
    if exchange.is_spacy(sentences) or exchange.is_spacy(first):
        sentences = exchange.from_spacy(sentences)
    return checked(sentences, overlong)


def _spans_as_phrases(known: list[Any], documents: Any) -> list[Any]:
    """Known brackets as they were given, unless they are spaCy's `Span`s."""
    known = [list(each) if isinstance(each, Iterator) else each for each in known]
    groups = (each for each in known if isinstance(each, list | tuple))
    if any(map(exchange.is_spacy, itertools.chain(known, *groups))):
        return exchange.known_brackets(documents, known)
    return known


def word_mask(voters: Sequence[Model], sentences: Columns) -> np.ndarray:
    """For each token, whether the decoder takes it for a word, and not punctuation."""
    for prepared in filter(None, (each.preparation for each in voters)):
        return prepared.tokens(sentences).is_word
    first = voters[0]
    if models.has(first.name, "word_mask"):
        return models.module(first.name).word_mask(first, sentences)
    if len(voters) > 1:
        return tagsets.TagSet("", {}).word_mask(sentences)
    return np.ones(sentences.offsets[-1], bool)


def is_supervised(voters: Sequence[Model]) -> bool:
    """Whether the parses follow a treebank's scheme, which a consensus never does."""
    return len(voters) == 1 and models.has(voters[0], "SUPERVISED")


def _with_known(
    voters: Sequence[Model], given: Columns, known: Any, run: Run, overlong: str
) -> Columns:
    from spectral_jax.models import constraints  # It imports JAX, which `ccl` does not.

    brackets = known_brackets.checked(known, given)
    parsed, first = parse_columns(voters, given, run, overlong), voters[0]
    return constraints.impose(
        parsed,
        brackets,
        word_mask(voters, given),
        functools.partial(marginals, first)
        if models.has(first.name, "marginals")
        else None,
        binary=(given.lengths <= batching.MAX_TOKENS) & (not is_supervised(voters)),
    )


def _applied(
    ability: str,
    purpose: str,
    model: Model,
    sentences: Sentences,
    on_step: OnStep | None,
) -> list:
    (model,), run = _with_decoding([model], {}), Run(on_step)
    function, given = models.require(model.name, ability, purpose), _accepted(sentences)
    prose.note_if_unsplit(given, run)
    return [each for part in _portions(given) for each in function(model, part, run)]


def _with_decoding(given: Iterable[Any], decoding: dict[str, Any]) -> list[Model]:
    """The models, each with those of the decoding settings that it has."""
    voters = list(given)
    if not voters or not all(isinstance(each, Model) for each in voters):
        raise InputError(
            "expected a model from `fit` or `load`, or a list to parse with"
        )
    allowed = [{f.name for f in settings.decoding_fields(m.config)} for m in voters]
    if unknown := set(decoding).difference(*allowed):
        raise InputError(
            f"{min(unknown)} is not a decoding setting; this model has: "
            f"{', '.join(sorted(set().union(*allowed))) or 'none'}"
        )
    changes = (
        {name: decoding[name] for name in own & set(decoding)} for own in allowed
    )
    for i, own in enumerate(changes):
        settings.check(config := dataclasses.replace(voters[i].config, **own))
        voters[i] = dataclasses.replace(voters[i], config=config)
    return voters


def _portions(sentences: Columns) -> list[Columns]:
    """Runs of sentences whose charts a model may hold all at once."""
    portion = np.cumsum(sentences.lengths**2) // _MOST_CELLS
    starts = np.flatnonzero(np.diff(portion, prepend=-1)).tolist()
    if len(starts) == 1:
        return [sentences]
    return [sentences[a:b] for a, b in itertools.pairwise([*starts, len(sentences)])]


def _vote(voters: Sequence[Model], portion: Columns, run: Run) -> Columns:
    parses = []
    for each in voters:
        parses.append(columns.of(models.module(each.name).parse(each, portion, run)))
        if not np.array_equal(parses[-1].offsets, portion.offsets):
            raise InputError(
                f"the parse of {each.name} must return every sentence, in order and "
                "with all its tokens"
            )
    if len(parses) == 1:
        return parses[0]
    from spectral_jax.models import consensus

    return consensus.of(parses, word_mask(voters, portion))


def _flat(given: Sentence, with_heads: bool) -> Sentence:
    n = len(given.words)
    root, top = Phrase("ROOT", 0, n), Phrase("X", 0, n)
    return given.with_parse((root, top), (-1, *[0] * (n - 1)) if with_heads else None)


def _without_punctuation(parsed: Columns) -> Columns:
    """The symbols with the universal tag `X` if untagged, so that none is a mark."""
    untagged = ~parsed.has["tags"] & (parsed.lengths > 0)
    mask = np.repeat(untagged, parsed.lengths)
    column = parsed.universal.replaced(mask, columns.constant("X", mask.sum()))
    return parsed.with_some("universal", column, parsed.has["universal"] | untagged)
