"""A plain PCFG, learned by inside-outside (Lari and Young 1990) or read from a file."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import batching, devices, settings
from spectral_jax.charts import dense, spans
from spectral_jax.charts.semirings import LOG_ZERO, is_possible
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import brackets, lines, tokens
from spectral_jax.errors import InputError
from spectral_jax.grammars import (
    derivations,
    learning,
    notation,
    prefixes,
    rules,
    sampling,
    summary,
)
from spectral_jax.models import Model, inference, preparation
from spectral_jax.neural import lexicon
from spectral_jax.progress import Run
from spectral_jax.sentence import WRAPPERS, Phrase, Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import classes
from spectral_jax.text.texts import Preparation
from spectral_jax.training import em

_MOST_CELLS = 30_000_000
"""The most entries in the tables of rules."""
_OUTSIDE = "Sentences outside the grammar"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Settings of a plain PCFG; the defaults suit a grammar of about ten symbols."""

    grammar: str | None = setting(
        None,
        "A file in NLTK's PCFG notation to start from. With --iterations=0 it stays as "
        "it is, and no text is needed.",
        files=lambda path: [path],
    )
    states: int = setting(16, "Phrase categories.", at_least=1)
    preterminals: int = setting(16, "Word categories.", at_least=1)
    restarts: int = settings.like(em.RESTARTS, 15)
    steps: int = setting(
        200,
        "Steps that each start takes, on 16 short sentences each.",
        at_least=1,
        at_most=100_000,
    )
    iterations: int = settings.like(em.ITERATIONS, 10)
    tolerance: float = settings.like(em.TOLERANCE, 3e-4)
    vocabulary: int = setting(3000, "The most words to tell apart.", at_least=0)
    symbols: bool = preparation.symbols_setting()
    max_length: int | None = preparation.max_length_setting(40)
    seed: int = settings.seed()
    decoder: str = setting(
        "auto",
        "The likeliest derivation, or the tree with the most correct phrases in "
        "expectation; `auto` is the first with --grammar, and else the second.",
        choices=("auto", "best", "minimum-risk"),
        decoding=True,
    )

    def __post_init__(self) -> None:
        settings.check(self)

    @property
    def needs_text(self) -> bool:
        """Whether the rules come from sentences alone."""
        return not self.grammar


class Params(NamedTuple):
    """The rules, over the vocabularies `symbols` and `tags`, and the training curve."""

    rules: rules.Rules
    curve: Float[ArrayLike, " iterations"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The grammar that EM reaches from the user's, or from the best random start."""
    if not config.iterations:
        settings.refuse(config, "tolerance", because="with --iterations=0")
    start = _from_file if config.grammar else _from_random
    pcfg, prepared, rows, counts = start(config, sentences, run)
    limits = {"iterations": config.iterations, "tolerance": config.tolerance}
    with _precision(config):
        pcfg, curve = learning.train(pcfg, counts, rows, run, **limits)
    vocabularies = {"symbols": pcfg.symbols, "tags": pcfg.terminals}
    return Model(config, vocabularies, Params(pcfg.rules, curve), prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Sequence[Sentence]:
    """The sentences with labelled trees; one outside the grammar gets a flat tree."""
    config, pcfg = model.config, as_pcfg(model)[0]
    texts, rows = inference.read(model, sentences, run)
    if config.decoder == "best" or (config.decoder == "auto" and config.grammar):
        found = [derivations.best(pcfg, row) if row else None for row in rows]
        outside = sum(not each and n > 0 for each, n in zip(found, rows.lengths))
        run.note(f"{_OUTSIDE}, given a flat tree", int(outside))
        return list(map(_with_tree, sentences, texts.positions, found))
    results = list(_each_batch(_decode, config, pcfg, rows, run))
    outside = sum(np.sum(~found[0][: len(batch.indices)]) for batch, found in results)
    run.note(f"{_OUTSIDE}, given a flat tree", int(outside))
    labels = [pcfg.symbols[i] or "X" for i in rules.layout(pcfg).states]
    trees = ((b, inference.Decoded(x[1], labels=x[3])) for b, x in results)
    return inference.parses(sentences, texts.kept, trees, labels=labels)


def marginals(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's span probabilities, under the binarised grammar."""
    texts, rows = inference.read(model, sentences, run)
    found = _each_batch(_decode, model.config, as_pcfg(model)[0], rows, run)
    return inference.over_tokens(texts.kept, ((b, each[2]) for b, each in found))


def log_probabilities(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[tuple[float, int]]:
    """Each sentence's log-probability, -inf outside the grammar, and its length."""
    _, rows = inference.read(model, sentences, run)
    totals = _totals(model.config, as_pcfg(model)[0], rows, run)
    run.note(_OUTSIDE, int(np.isinf(totals).sum()))
    return list(zip(totals.tolist(), rows.lengths.tolist()))


def surprisal(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's surprisals, at its words and its end."""
    (_, rows), (pcfg, _) = inference.read(model, sentences, run), as_pcfg(model)
    with _precision(model.config):
        tables = rules.to_tables(pcfg.rules, rules.layout(pcfg))
        found = prefixes.surprisal([tables], rows)
    run.note(_OUTSIDE, sum(bool(np.isinf(each[-1])) for each in found))
    return found


def sample(model: Model, count: int, seed: int = 0) -> Iterator[Sentence]:
    """Random sentences with their derivations."""
    pcfg, _ = as_pcfg(model)
    sampler = sampling.of_rules(pcfg, np.random.default_rng(seed))
    for each in sampling.draws(sampler, count):
        words = tuple(pcfg.terminals[i] for i in each.words)
        yield _with_tree(Sentence(words), range(len(words)), each)


def as_pcfg(model: Model) -> tuple[rules.PCFG, str]:
    """The rules, and no reservation about them."""
    names = tuple(lexicon.names(model.vocabularies["tags"]))
    return rules.PCFG(model.vocabularies["symbols"], names, model.params.rules), ""


def describe(model: Model) -> list[Table]:
    """The likeliest rules, and any training curve."""
    tables = summary.table(*as_pcfg(model)), em.curve_table(model.params.curve)
    return [each for each in tables if each.rows]


def _from_random(config: Config, sentences: Sequence[Sentence], run: Run) -> tuple:
    """A grammar of all rules, its preparation, the text and the best counts."""
    blank = preparation.of_terminals((), config.symbols)
    texts = preparation.select(blank.texts(sentences), config, run, shortest=1)
    if config.symbols:
        settings.refuse(config, "vocabulary", because="with --symbols")
        terminals = (*batching.vocabulary(texts.words), classes.ANY)
    else:
        terminals = lexicon.collect(texts.words, config.vocabulary, 2, endings=True)
    k, t, starts = config.states, config.preterminals, 1 + config.restarts
    if (size := k * (k + t) ** 2 + t * len(terminals)) * max(starts, 16) > _MOST_CELLS:
        raise InputError(
            f"{size:,} rules for each start are too many; lower --states, "
            "--preterminals or --restarts, or fit neural-pcfg"
        )
    pcfg = learning.complete(k, t, terminals)
    prepared = preparation.of_terminals(terminals, config.symbols)
    rows = prepared.texts(sentences).take(texts.origin).encode(terminals)
    counts = learning.best_start(pcfg, rows, starts, config.steps, config.seed, run)
    return pcfg, prepared, rows, counts


def _from_file(config: Config, sentences: Sequence[Sentence], run: Run) -> tuple:
    """The user's grammar, its preparation, the text within it and first counts."""
    idle = "states", "preterminals", "restarts", "steps", "vocabulary"
    settings.refuse(config, *idle, because="with --grammar")
    pcfg = notation.read(str(config.grammar), run.encoding)
    k, s = len(rules.layout(pcfg).states), len(pcfg.symbols)
    if max(k * s, s + len(pcfg.terminals)) * s > _MOST_CELLS:
        raise InputError(
            f"{config.grammar}: too large, with {s:,} symbols once binarised and {k:,} "
            "that branch; use fewer symbols or shorter rules"
        )
    prepared = _reading(pcfg.terminals, config.symbols, run)
    pcfg = pcfg._replace(terminals=tuple(prepared.classes)[: len(pcfg.terminals)])
    if not config.iterations:
        settings.refuse(config, "max_length", because="with --iterations=0")
        run.note("Sentences not learned from, with --iterations=0", len(sentences))
        return pcfg, prepared, Rows.of([], np.int32), pcfg.rules.probability
    if not sentences:
        raise InputError(
            "nothing to learn from: give some text, or --iterations=0 to keep "
            f"{config.grammar} as it is"
        )
    texts = preparation.select(prepared.texts(sentences), config, run, shortest=1)
    rows = texts.encode(pcfg.terminals)
    within = np.isfinite(_totals(config, pcfg, rows, run))
    if not within.any():
        raise InputError(f"nothing to learn from: {config.grammar} derives no sentence")
    run.note(f"{_OUTSIDE}, not learned from", int((~within).sum()))
    return pcfg, prepared, rows.take(within), pcfg.rules.probability


def _reading(words: Sequence[str], symbols: bool, run: Run) -> Preparation:
    """How a user's grammar reads tokens: as they are, unless it is one of text.

    Such a grammar has `<unk>`, as `inspect` writes it, and no capitals or punctuation.
    """
    plain = (w == tokens.folded(w) and not tokens.is_punctuation(w) for w in words)
    if of_text := not symbols and "<unk>" in words and all(plain):
        run.note("The grammar has <unk>, so case and punctuation are ignored in text")
    groups = r"<unk(0|-.{1,3}|)>" if of_text else "<unk()>"
    terminals = (f" {m[1]}" if (m := re.fullmatch(groups, w)) else w for w in words)
    prepared = preparation.of_terminals(terminals, not of_text)
    # Plain text has a no-break space where a word such as 'New York' has a space.
    spaced = {lines.unbroken(w): w for w in words if " " in w}
    return dataclasses.replace(prepared, classes={**prepared.classes, **spaced})


def _precision(config: Config) -> contextlib.AbstractContextManager:
    """Float64 for a user's grammar, where a span's symbols may differ by over 1e38."""
    return devices.float64_on_cpu() if config.grammar else contextlib.nullcontext()


def _each_batch(
    function: Callable, config: Config, pcfg: rules.PCFG, rows: Rows, run: Run
) -> Iterator[tuple[batching.Batch, Any]]:
    """Each batch, with `function(tables, words, lengths)`."""
    layout = rules.layout(pcfg)
    with _precision(config):
        tables = rules.to_tables(pcfg.rules, layout)
        batches = learning.batches(rows.lengths, len(layout.states))
        arrays = ((batch.pad(rows), batch.take(rows.lengths)) for batch in batches)
        found = inference.results(lambda x: function(tables, *x), batches, arrays, run)
        return iter(list(found))


def _totals(config: Config, pcfg: rules.PCFG, rows: Rows, run: Run) -> np.ndarray:
    found = _each_batch(learning.log_probabilities, config, pcfg, rows, run)
    totals = batching.by_row(found, len(rows))
    return np.where(totals > LOG_ZERO / 2, totals, -np.inf)


@jax.jit
def _decode(tables: rules.Tables, words: Any, lengths: Any) -> tuple:
    """Which sentences are derived, and charts of phrases, marginals and states."""
    scores = np.zeros((*words.shape, words.shape[1]), np.float32)
    total, found, states = dense.posterior(tables.grammar, words, lengths, scores)
    within = is_possible(total) | (lengths == 1) & (tables.single[words[:, 0]] > 0)
    tree = spans.best(found, lengths) & within[:, None, None]
    return within, tree, found.at[:, :, 0].set(1), states


def _with_tree(
    sentence: Sentence, positions: Sequence[int], found: derivations.Derivation | None
) -> Sentence:
    """The sentence with a derivation of its tokens at `positions`, tags included."""
    n, top = len(sentence.words), Phrase("ROOT", 0, len(sentence.words))
    if not found:
        return sentence.with_parse((top, top._replace(label="X"))[: 1 + (n > 0)])
    tree = [
        Phrase(label, 0, n)
        if end - start == len(positions)
        else Phrase(label, positions[start], positions[end - 1] + 1)
        for label, start, end, _ in found.phrases
    ]
    tags = list(sentence.tags or [brackets.NO_TAG] * n)
    for position, tag in zip(positions, found.tags):
        tags[position] = tag or tags[position]
    tree = tree if tree and tree[0].label in WRAPPERS else [top, *tree]
    return dataclasses.replace(sentence, tags=tuple(tags)).with_parse(tuple(tree))
