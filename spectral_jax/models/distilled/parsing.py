"""Trees, span marginals, sentence probabilities and samples from a distilled parser."""

from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np

from spectral_jax import batching
from spectral_jax.batching import Batch
from spectral_jax.charts.factored import Grammar
from spectral_jax.columns import Columns, Phrases, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import limits
from spectral_jax.distillation import ensemble, heads, terminals
from spectral_jax.distillation.prior import Prior
from spectral_jax.errors import InputError
from spectral_jax.grammars import prefixes, sampling
from spectral_jax.models import Model, inference, labelling, preparation
from spectral_jax.models.distilled import definition
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Phrase, Sentence, in_bracket_order
from spectral_jax.text import priors
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.roles import Roles
from spectral_jax.text.texts import Texts

MOST_CELLS = 1024 * 300**2
"""States times the square of a sentence's padded length, which is 740 MB of chart."""

_BATCH_CELLS = 1 << 21
_BUCKETS = ensemble.ALL_STUDENTS_LIMIT, 100, 300, batching.MAX_TOKENS
"""Few, since a shape takes longer to compile than its padding takes to run."""


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """Each sentence with its minimum-risk tree, and the heads of that tree."""
    config, views = model.config, _read(model, sentences, run)
    texts, rows, batches = _encode(model, views)
    found = _decode(model, texts, rows, batches, run, config.labels)
    words, mirrored = views[0].kept, bool(model.params.head_final)
    trees = labelling.parses(config, sentences, words, found, config.states, mirrored)
    chosen = _heads(model, texts, rows, words.among(trees.phrases))
    return trees.with_parse(trees.phrases, words.restore_heads(chosen, trees.words))


def marginals(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each sentence's mean span marginals under the students and the prior."""
    views = _read(model, sentences, run)
    decoded = _decode(model, *_encode(model, views), run, labels=False)
    means = ((batch, found[1]) for batch, found in decoded)
    mirrored = bool(model.params.head_final)
    return inference.over_tokens(views[0].kept, means, mirrored=mirrored)


def log_probabilities(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[tuple[float, int]]:
    """Each sentence's log-probability, and its number of words.

    The probability is the mean under the students of the first view. It is that of the
    terminals, without punctuation and without the prior.
    """
    grammars, single = jax.device_put(_first_view(model)), model.params.single
    texts, (rows,), batches = _encode(model, inference.read(model, sentences, run)[:1])

    def function(batch: Batch) -> jax.Array:
        lengths = batch.take(texts.lengths)
        return ensemble.log_probabilities(grammars, batch.pad(rows), lengths)

    found = inference.results(function, batches, batches, run)
    return inference.with_single_words(batching.by_row(found, len(rows)), rows, single)


def surprisal(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each sentence's surprisals from left to right, under the mixture of `score`."""
    _, (rows,), _ = _encode(model, inference.read(model, sentences, run)[:1])
    rows = rows.reversed() if model.params.head_final else rows
    students = range(0, len(model.params.grammars.root), len(model.params.views.tags))
    return prefixes.surprisal([definition.tables(model, i) for i in students], rows)


def score(
    model: Model, sentences: Iterable[Sentence], *, on_step: OnStep | None = None
) -> list[tuple[float, int]]:
    """Each sentence's log-probability and number of words, from any iterable."""
    return log_probabilities(model, limits.checked(sentences), Run(on_step))


def sample(model: Model, count: int, seed: int = 0) -> Iterator[Sentence]:
    """Random sentences with their trees, each from a student of the first view."""
    params, random = model.params, np.random.default_rng(seed)
    students = zip(*map(np.asarray, _first_view(model)))
    each = [sampling.of_tables(Grammar(*student), random) for student in students]
    every = sampling.with_single_words(
        lambda: each[random.integers(len(each))](), params.single, random
    )
    tables = model.vocabularies, params.terminals
    for row, _, phrases in sampling.draws(every, count):
        pairs, n = [terminals.spell(*tables, i, random) for i in row], len(row)
        if params.head_final:
            pairs.reverse()
            phrases = [p._replace(start=n - p.end, end=n - p.start) for p in phrases]
        words, tags = zip(*pairs)
        yield Sentence(
            words, tags, tree=in_bracket_order([Phrase("ROOT", 0, n), *phrases])
        )


def _first_view(model: Model) -> Grammar:
    """The stacked grammars whose terminals are `params.terminals`."""
    if model.name != "distilled":
        raise InputError(f"this needs a distilled model's grammar, not {model.name}")
    views = len(model.params.views.tags)
    return Grammar(*(stacked[::views] for stacked in model.params.grammars))


def _read(model: Model, sentences: Sequence[Sentence], run: Run) -> list[Texts]:
    views = list(preparation.of(model).views(sentences))
    inference.numbered(model, views[0], run)
    return views


def _decode(
    model: Model,
    texts: Texts,
    rows: list[Rows],
    batches: list[Batch],
    run: Run,
    labels: bool,
) -> Iterator[tuple[Batch, tuple]]:
    params = model.params
    run.note(
        f"Sentences over {ensemble.ALL_STUDENTS_LIMIT} words, parsed by one student",
        int((texts.lengths > ensemble.ALL_STUDENTS_LIMIT).sum()),
    )
    roles, strength = Roles(*params.views.roles), np.float32(model.config.prior)
    prior = Prior(roles, params.head_final, params.clitic_penalty, strength)
    weights = jax.device_put((params.grammars, prior))
    shares, own = (
        np.ones(len(params.grammars.root), np.float32),
        CONSTANTS.own_tags_share,
    )
    if preparation.of(model).tags != "induced":
        shares[:: len(rows)] = max(1, (len(rows) - 1) * own / (1 - own))
    marks = bool(model.config.prior and params.decodes_marks)

    def function(batch: Batch) -> tuple:
        cues = priors.cues(texts, batch)
        words = np.stack(list(map(batch.pad, rows)))
        return ensemble.decode(
            *weights, words, cues, shares, labels=labels, marks=marks
        )

    return inference.results(function, batches, batches, run)


def _heads(model: Model, texts: Texts, rows: list[Rows], trees: Phrases) -> np.ndarray:
    """Each word's head in its sentence, from left to right, like the `trees`."""
    params, by_view = model.params, []
    for i, (tags, own) in enumerate(zip(params.views.tags, rows)):
        traits = heads.traits(Grammar(*(each[i] for each in params.grammars)), tags)
        by_view.append(np.stack([*traits, params.views.roles.verb[i]])[:, own.values])
    content, alone, verb = np.mean(by_view, 0)
    bonus = CONSTANTS.finite_verb_bonus * verb
    for names, value in CONSTANTS.tag_bonuses:
        bonus += value * texts.universal.map(names.split().__contains__, bool)

    # Where each word stands in `texts`; mirroring twice leads back.
    place = Rows(np.arange(len(bonus)), texts.offsets)
    at = (place.reversed() if params.head_final else place).values
    wide = trees.end - trees.start > 1
    offset = texts.offsets[ragged.owners(trees.offsets)]
    edges = at[(offset + trees.start)[wide]], at[(offset + trees.end - 1)[wide]]
    first, last = np.sort(edges, axis=0)
    traits = heads.Traits(content, alone)
    found = heads.choose(first, last + 1, traits, bonus, bool(params.head_final))[at]
    return np.where(found < 0, -1, ragged.positions(texts.offsets)[at[found]])


def _encode(
    model: Model, views: Sequence[Texts]
) -> tuple[Texts, list[Rows], list[Batch]]:
    """The texts as the students read them, each view's terminals, and their batches."""
    views = [each.mirrored() if model.params.head_final else each for each in views]
    k, texts = model.config.states, views[0]
    size = batching.fitting(_BATCH_CELLS // k, 2, at_most=32)
    batches = batching.batches(texts.lengths, size, _BUCKETS, shortest=2)[::-1]
    if batches and k * batches[0].n ** 2 > MOST_CELLS:
        raise InputError(
            f"a sentence of {texts.lengths.max()} words is past the limit of "
            f"{_BUCKETS[-2]} for a model of over {MOST_CELLS // _BUCKETS[-1] ** 2} "
            "states; split it"
        )
    # One batch of each shape goes first, so that the shapes compile side by side.
    leading = {batch.n: batch for batch in batches}
    batches.sort(key=lambda batch: batch is not leading[batch.n])
    tags, rows = model.params.views.tags, []
    for i, view in enumerate(views):
        own = {n: model.vocabularies[definition.key(n, i)] for n in ("tags", "words")}
        rows.append(terminals.encode(own, tags[i], view))
    return texts, rows, batches
