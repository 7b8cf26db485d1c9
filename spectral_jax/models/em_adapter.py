"""What CCM, DMV and their relatives share: settings, batches, training and decoding.

Each of those models fits by handing its `Steps` to `train`, and parses by handing a
`Parser` to `parse` or `marginals`.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from spectral_jax import batching, settings, training
from spectral_jax.batching import Batch
from spectral_jax.charts.dependencies import Scores
from spectral_jax.columns import Columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import tagsets
from spectral_jax.em import ccm, decoding, dmv, yields
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, preparation
from spectral_jax.models.inference import Decoded
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.text import arc_priors, priors
from spectral_jax.text.texts import Preparation, Texts
from spectral_jax.training import em

MOST_TAGS = 2000
"""Tables over pairs of tags grow with the square of this."""
MOST_CELLS = 400_000_000
"""The most numbers in the parameters of all starts together."""
QUARTIC_LIMIT = 100
"""The most words for the headed chart. Longer sentences get the cubic one."""

PUNCTUATION = setting(
    False,
    "Penalise phrases that run over a comma or the like, or across the split "
    "between subject and verb, in training and in parsing.",
)
DECODER = setting(
    "minimum-risk",
    "The likeliest tree, or the one with the most correct parts in expectation.",
    choices=("best", "minimum-risk"),
    decoding=True,
)
RANDOM_HEADS = setting(
    False,
    "Give dependencies too, with either half of each phrase as its head at random.",
    decoding=True,
)
CONSTITUENT_SMOOTHING, DISTITUENT_SMOOTHING = (
    setting(
        count,
        f"Added to each yield's and context's count as a {name}.",
        at_least=1e-9,
        at_most=1e9,
    )
    for name, count in zip(("constituent", "distituent"), ccm.SMOOTHING)
)
DMV_SMOOTHING = setting(0.1, "Added to each of DMV's counts.", at_least=0, at_most=1e9)

_SIZES = {
    "spans": batching.fitting(cells=110_000, power=2, at_most=1024),
    "cubic": batching.fitting(cells=30_000, power=2, at_most=256),
    "quartic": batching.fitting(cells=260_000, power=3, at_most=128),
}
"""For each chart, how many sentences of a given length fit a CPU's cache."""


class Corpus(NamedTuple):
    """Texts, a vocabulary of tags, the texts as its numbers, and groups by length."""

    texts: Texts
    tags: tuple[str, ...]
    rows: Rows
    groups: list[Batch]


class Steps(NamedTuple):
    """A model's functions from `spectral_jax.em`, and the smoothing that they take."""

    init: Callable
    e_step: Callable
    m_step: Callable
    log_prior: Callable
    smoothing: Any


class Parser(NamedTuple):
    """How a model parses.

    Attributes:
      scores: From the model and a `Corpus` to the scores of each group.
      chart: The chart that takes those scores, as named in `_SIZES`.
      order: The side on which a head takes its dependents first, if there are heads.
      head_choice: The quartic chart's argument of that name.
    """

    scores: Callable[[Model, Corpus], Iterable[Any]]
    chart: str = "spans"
    order: str | None = None
    head_choice: bool = False


def prepare(
    config: Any, sentences: Sequence[Sentence], run: Run, chart: str
) -> tuple[Model, Corpus]:
    """A model without parameters, and the corpus that it is to learn from."""
    prepared, texts = preparation.prepare(config, sentences, run)
    corpus = training_corpus(texts, chart)
    check_size(config, 2 * len(corpus.tags) ** 2)
    _refuse_unused(config, prepared, corpus)
    return Model(config, {"tags": corpus.tags}, None, prepared), corpus


def training_corpus(texts: Texts, chart: str) -> Corpus:
    """The texts under their own tags, in groups for one of the charts in `_SIZES`."""
    tags = batching.vocabulary(texts.tags)
    if len(tags) > MOST_TAGS:
        raise InputError(
            f"{len(tags):,} different tags, past the limit of {MOST_TAGS:,}; "
            "use coarser ones, or --tags=induced"
        )
    groups = batching.batches(texts.lengths, _SIZES[chart])
    return Corpus(texts, tags, texts.encode(tags), groups)


def check_size(config: Any, parameters: int, copies: int = 1) -> None:
    """Raises `InputError` if so many `copies` for each start would fill the memory."""
    copies *= 1 + config.restarts
    if copies > 1 and parameters * copies > MOST_CELLS:
        remedy = "lower --restarts" if config.restarts else "use less text"
        raise InputError(
            f"training would hold {copies:,} × {parameters:,} parameters, past the "
            f"limit of {MOST_CELLS:,}; {remedy}, or use fewer tags"
        )


def check_length(max_length: int | None, what: str) -> None:
    """Raises `InputError` for a length at which the headed chart would take hours."""
    if max_length is None or max_length > QUARTIC_LIMIT:
        raise InputError(
            f"max_length must be at most {QUARTIC_LIMIT} for {what}, got {max_length}"
        )


def ccm_batches(
    corpus: Corpus, trie: yields.Trie, punctuation: bool = False
) -> Iterator[ccm.Batch]:
    """CCM's arrays for each group, with the prior from punctuation if asked for."""
    texts, _, rows, groups = corpus
    for group, numbers in zip(groups, yields.number(trie, rows, groups)):
        prior = priors.log_prior(priors.cues(texts, group)) if punctuation else None
        batch = ccm.Batch(group.pad(rows), group.take(rows.lengths), numbers, prior)
        yield jax.device_put(batch)


def dmv_batches(
    corpus: Corpus, config: Any, on_spans: Callable[[Batch], Any] | None = None
) -> Iterator[dmv.Batch]:
    """DMV's arrays for each group, with the priors of `config` and any `on_spans`."""
    texts, _, rows, groups = corpus
    on_arcs = config.leaves, config.rules, config.distance_penalty
    for group in groups:
        spans = on_spans(group) if on_spans else None
        if config.punctuation:
            spans = priors.log_prior(priors.cues(texts, group))
        batch = dmv.Batch(group.pad(rows), group.take(rows.lengths))
        if spans is not None or on_arcs != ("none", 0, 0):
            arcs, roots = arc_priors.log_weights(texts, group, *on_arcs)
            prior = Scores(*jax.device_put((arcs, roots, None, None, spans)))
            batch = batch._replace(prior=prior)
        yield jax.device_put(batch)


def train(
    config: Any, steps: Steps, corpus: Corpus, batches: Sequence[Any], run: Run
) -> training.Result:
    """The parameters that EM reaches from the best start, and its curve."""
    init, m_step, log_prior = (
        functools.partial(step, smoothing=steps.smoothing)
        for step in (steps.init, steps.m_step, steps.log_prior)
    )
    # One more tag stands for all those that the training texts lack.
    init = functools.partial(init, batches=batches, tags=len(corpus.tags) + 1)
    step = em.step(steps.e_step, m_step, log_prior, batches, len(corpus.rows.values))
    return em.train(config, init, step, run)


def parse(
    model: Model, parser: Parser, sentences: Sequence[Sentence], run: Run
) -> Columns:
    """The sentences with binary trees, and with heads if the model gives any."""
    config, corpus = model.config, _read(model, sentences, run, parser.chart)
    hard, limit = config.decoder == "best", QUARTIC_LIMIT
    with_heads = parser.chart != "spans" or config.random_heads
    if parser.chart == "quartic":
        long = int(np.sum(corpus.rows.lengths > limit))
        run.note(f"Sentences over {limit} words, parsed without phrase scores", long)

    def decode(group: Batch, lengths: np.ndarray, scores: Any) -> Decoded:
        seeds = _seeds(config.seed, corpus.texts, group)
        if parser.chart == "spans":
            trees = np.asarray(decoding.brackets(scores, lengths, hard))
            heads = decoding.random_heads(trees, lengths, seeds) if with_heads else None
            return Decoded(trees, heads)
        order = parser.order if parser.chart == "quartic" and group.n <= limit else None
        trees, heads = decoding.heads(scores, lengths, order, hard, parser.head_choice)
        if trees is None:  # The cubic chart gives heads, and the brackets follow.
            trees = decoding.projections(heads, lengths, str(parser.order), seeds)
        return Decoded(trees, heads)

    found = apply(decode, corpus, parser.scores(model, corpus), run)
    return inference.parses(sentences, corpus.texts.kept, found, heads=with_heads)


def marginals(
    model: Model, parser: Parser, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each sentence's span posteriors. With heads, they need the quartic chart."""
    scorer, _, order, head_choice = parser
    corpus = _read(model, sentences, run, "quartic" if order else "spans")
    lengths = corpus.rows.lengths
    if order and (long := np.flatnonzero(lengths > QUARTIC_LIMIT).tolist()):
        raise InputError(
            f"{sentences[long[0]].place}: {lengths[long[0]]} words, past the limit of "
            f"{QUARTIC_LIMIT} for the span marginals of {model.name}; split it up"
        )

    def posteriors(_: Batch, lengths: np.ndarray, scores: Any) -> Any:
        return decoding.span_marginals(scores, lengths, order, head_choice)

    found = apply(posteriors, corpus, scorer(model, corpus), run)
    return inference.over_tokens(corpus.texts.kept, found)


def apply(
    function: Callable, corpus: Corpus, scores: Iterable[Any], run: Run
) -> Iterator[tuple[Batch, Any]]:
    """Each group, with `function(group, its lengths, its scores)`."""
    lengths = (group.take(corpus.rows.lengths) for group in corpus.groups)
    tasks = zip(corpus.groups, lengths, scores)
    return inference.results(lambda task: function(*task), corpus.groups, tasks, run)


def _read(model: Model, sentences: Sequence[Sentence], run: Run, chart: str) -> Corpus:
    """The sentences to parse, the longest first so that no core finishes late."""

    def size(n: int) -> int:
        return _SIZES["cubic" if chart == "quartic" and n > QUARTIC_LIMIT else chart](n)

    texts, rows = inference.read(model, sentences, run)
    groups = batching.batches(rows.lengths, size, batching.single_pass(QUARTIC_LIMIT))
    return Corpus(texts, model.vocabularies["tags"], rows, groups[::-1])


def _seeds(seed: int, texts: Texts, group: Batch) -> Iterator[str]:
    """A seed for each text of a group, which does not depend on the other texts."""
    for words in Rows(texts.words.ids, texts.offsets).take(group.indices):
        yield f"{seed} {texts.words.table[words].tolist()}"


def _refuse_unused(config: Any, prepared: Preparation, corpus: Corpus) -> None:
    """Raises `InputError` for a changed setting that cannot act on this corpus."""
    texts, marks = corpus.texts, corpus.texts.marks
    refuse = functools.partial(settings.refuse, config)
    if prepared.tags == "induced":
        refuse("leaves", "rules", because="on untagged text or on word classes")
    if not prepared.tag_set.name:
        refuse("leaves", "rules", because="on an unknown tag set without --tag_map")
    if not (tagsets.NOUNS | tagsets.VERBS) & set(texts.universal.compact().table):
        refuse("rules", because="where no word is tagged as a noun or a verb")
    if (leaves := settings.changed(config).get("leaves")) and not any(
        arc_priors.log_weights(texts, group, leaves, 0.0, 0.0)[1].any()
        for group in corpus.groups
    ):
        refuse("leaves", because="where no word is tagged as a function word")
    inner = (marks.values > 0) & (marks.values < texts.lengths[marks.owners])
    if not (inner.any() or texts.top.any()):
        refuse("punctuation", because="without marks within sentences or tagged verbs")
    if config.iterations == 0:
        unused = ["tolerance", "restarts", "em"]
        if config.init in ("uniform", "random"):  # These starts use no counts.
            unused += ["smoothing", "constituent_smoothing", "distituent_smoothing"]
        refuse(*unused, because=f"with --iterations=0 and --init={config.init}")
