"""A supervised parser: latent-variable PCFGs, learned by SVD (Cohen et al. 2012)."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import threadpoolctl

from spectral_jax import columns, parallel, settings, training
from spectral_jax.charts import tensors
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import brackets, limits, tokens
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import (
    binarisation,
    em,
    features,
    grammar,
    heads,
    lexicon,
    parser,
    pruning,
    spectral,
    treebank,
)
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.latent_pcfg.ensemble import Ensemble
from spectral_jax.models import Model, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table

SUPERVISED = True
Params, View = grammar.Params, features.View

MOST_SYMBOLS = 5000
"""A chart has a row for each, and the estimator an SVD."""

_MOST_BYTES = 2**30


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Settings of the latent-variable PCFG."""

    estimator: str = setting(
        "spectral",
        "The paper's method of moments, EM, or the treebank's PCFG without states.",
        choices=("spectral", "em", "counts"),
    )
    m: int = setting(16, "Latent states per symbol.", at_least=1, at_most=64)
    models: int | None = setting(
        None,
        "Models whose marginals are averaged; by default 3 if spectral, or else 1. "
        "They take the binarisations in turn, and other features with each round.",
        at_least=1,
        at_most=64,
    )
    binarisations: tuple[str, ...] = setting(
        binarisation.BINARISATIONS,
        "Which child a phrase grows from; `head` adds right siblings before left ones.",
        choices=binarisation.BINARISATIONS,
    )
    smoothing: float = setting(1.0, "Strength of the priors on rules.", at_least=0)
    word_smoothing: float = setting(1.0, "Strength of the priors on words.", at_least=0)
    min_rule_count: int = setting(
        5, "Rarer rules ignore the latent states.", at_least=0
    )
    noise: float = setting(
        0.5,
        "Random scaling of features that an earlier model has used.",
        at_least=0,
        at_most=5,
    )
    iterations: int = setting(30, "Rounds of EM, for that estimator.", at_least=1)
    max_length: int | None = setting(
        None, "Learn from sentences of at most this many tokens.", at_least=1
    )
    seed: int = settings.seed()
    prune: float = setting(
        1e-4,
        "The posterior that a rule application needs under the plain PCFG.",
        at_least=1e-8,
        at_most=0.1,
        decoding=True,
    )
    decoder: str = setting(
        "brackets",
        "The most correct brackets, or the best tree made of the treebank's rules.",
        choices=("brackets", "derivation"),
        decoding=True,
    )
    bracket_cost: float = setting(
        0.4,
        "The marginal that a bracket needs; higher trades recall for precision.",
        at_least=0.01,
        at_most=1,
        decoding=True,
    )
    retag: bool = setting(
        False, "Ignore the input's tags, and predict them.", decoding=True
    )

    def __post_init__(self) -> None:
        settings.check(self)
        if not self.binarisations:
            raise InputError("binarisations must name at least one, such as head")


def fit(
    config: Config,
    sentences: Sequence[Sentence],
    run: Run | None = None,
    *,
    views: Sequence[features.View] = features.VIEWS,
    weights: Sequence[float] | np.ndarray | None = None,
) -> Model:
    """The grammars that the estimator learns from the sentences' trees.

    Args:
      config: The settings.
      sentences: Sentences with trees.
      run: Hears of progress.
      views: The spectral estimator's feature functions; see `latent_pcfg.features`.
      weights: How many times each sentence counts; by default, once.
    """
    from spectral_jax.latent_pcfg import projection  # Parsing need not import SciPy.

    run, smoothing = run or Run(), float(config.smoothing)
    given, counts = _usable(config, columns.of(sentences), weights, run)
    models = config.models or (3 if config.estimator == "spectral" else 1)
    m = 1 if config.estimator == "counts" else config.m
    _refuse_unused(config, m, models, len(views))
    trees = binarisation.collapse(given)
    if len(trees.symbols) > MOST_SYMBOLS:
        raise InputError(
            f"the trees have {len(trees.symbols):,} symbols (tags, labels and unary "
            f"chains), past the limit of {MOST_SYMBOLS:,}; use coarser tags or labels"
        )
    head_child = heads.find(given, trees, run)
    names = config.binarisations[:models]
    binarised = (binarisation.binarise(trees, head_child, name) for name in names)
    banks = [treebank.build(given, trees, nodes, counts) for nodes in binarised]
    if banks[0].tags == (brackets.NO_TAG,):
        settings.refuse(config, "retag", because="on trees without tags")
    skeletons = [grammar.skeleton(bank, config.min_rule_count) for bank in banks]
    most = max(int(each.tensor.max(initial=0)) for each in skeletons)
    entries, roots = lexicon.entries(banks[0])[0], grammar.root_counts(banks[0])
    if (size := 4 * models * m * (most * m**2 + len(entries.count))) > _MOST_BYTES:
        raise InputError(
            f"the parameters would take {size / 2**30:.1f} GB, past the limit of 1; "
            "lower --m or --models, or raise --min_rule_count"
        )

    def learn(i: int) -> grammar.States:
        turn, k = divmod(i, len(banks))
        bank, tensor_of = banks[k], skeletons[k].tensor
        rng = np.random.default_rng([config.seed, i])
        if config.estimator == "em":
            return training.train(
                em.stepper(bank, tensor_of, smoothing, float(config.word_smoothing)),
                [em.init(bank, tensor_of, m, rng)],
                iterations=config.iterations,
                # A checkpoint holds one model, so only the first of several can resume.
                run=run if i == 0 else Run(run.on_step),
                task="EM",
            ).state
        noise = config.noise if turn >= len(views) else 0.0
        nodes = projection.project(bank, views[turn % len(views)], m, noise, rng)
        return spectral.estimate(bank, tensor_of, nodes, smoothing)

    # EM reports its own progress, so its models take turns.
    states, each_of = [], map if config.estimator == "em" else parallel.imap
    with threadpoolctl.threadpool_limits(1, "blas"):  # The products are many and small.
        for own in each_of(learn, range(models)):
            states.append(own)
            run.step("Estimating", len(states), models)
    vocabularies = {
        "symbols": tuple(symbol.encode() for symbol in trees.symbols),
        "words": banks[0].words,
        "tags": banks[0].tags,
        "wrapper": _commonest_wrapper(given),
    }
    stacked = grammar.stack(skeletons), grammar.stack(states)
    params = grammar.Params(entries, roots / roots.sum(), *stacked)
    return Model(config, vocabularies, params)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """The sentences with labelled trees, and with the grammar's tags if untagged."""
    given, config, names = columns.of(sentences), model.config, model.vocabularies
    spans, symbols, tags = _decode(model, given, config.decoder, run)
    wrapper = next(iter(names["wrapper"]), None)
    trees = binarisation.debinarise(spans[:4], symbols, given.lengths, wrapper)

    predicted = Strings(tags, columns.objects(names["tags"]))
    blanks = ragged.totals(predicted.map(brackets.NO_TAG.__eq__, bool), given.offsets)
    retagged = ~_seen(model, given).has["tags"] & (blanks == 0) & (given.lengths > 0)
    chosen = np.arange(len(tags)) + len(tags) * np.repeat(retagged, given.lengths)
    return dataclasses.replace(
        given,
        tags=columns.join([given.tags, predicted]).take(chosen),
        has={**given.has, "tags": given.has["tags"] | retagged},
    ).with_parse(trees)


def marginals(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each span's probability of being a phrase or a token, at `[start, width - 1]`."""
    given = columns.of(sentences)
    spans, symbols, _ = _decode(model, given, None, run)
    spans = spans.take(np.array([bool(each.labels) for each in symbols])[spans.symbol])
    charts = [np.zeros((n, n), np.float32) for n in given.lengths]
    for chart, own in zip(charts, ragged.members(spans.sentence, len(charts))):
        _, start, end, _, value = spans.take(own)
        np.add.at(chart, (start, end - start - 1), value)
        chart[:, :1] = chart[:1, -1:] = 1
    return [chart.clip(max=1) for chart in charts]


def score(model: Model, sentences: Sequence[Sentence]) -> tensors.Signed:
    """Each sentence's probability, with its tags, at `[model, sentence]`.

    The sum is over the trees that pruning leaves. A spectral estimate may be negative.
    """
    given = _seen(model, columns.of(sentences))
    if (long := (lengths := given.lengths) > parser.LONGEST).any():
        raise InputError(
            f"{given.places[long.argmax()]}: {lengths[long][0]} tokens, past the limit "
            f"of {parser.LONGEST} for scoring; split the sentence"
        )
    own, shape = _ensemble(model), (len(model.params.states.root), len(given))
    text, sign, logs = own.encode(given), np.zeros(shape), np.full(shape, -np.inf)

    def total(threshold: float, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        found = own.posterior(text, given.offsets[batch], lengths[batch], threshold)
        return batch, found.sign, found.log_magnitude

    # A long sentence can spread its posterior so thinly that pruning leaves no tree.
    for threshold in model.config.prune / np.array([1, 30, 1000]):
        pending = np.flatnonzero((lengths > 0) & ~sign.all(axis=0))
        batches = (pending[each] for each in pruning.batches(lengths[pending]))
        for batch, *found in parallel.imap(
            functools.partial(total, threshold), batches
        ):
            sign[:, batch], logs[:, batch] = found
    return tensors.Signed(sign, logs)


def tensor_form(model: Model, words: Sequence[str], index: int = 0) -> tensors.Grammar:
    """One of the models, for `charts.tensors`; its word `i` is `words[i]`."""
    own, params = _ensemble(model), model.params
    skeleton = grammar.pick(params.skeletons, index % len(params.skeletons.rules))
    states, real = grammar.pick(params.states, index), skeleton.probability > 0
    tokens = lexicon.classify(own.words, words)
    emitted = own.lexicon.probabilities(tokens, own.tag_of)
    token, symbol = np.indices(emitted.shape).reshape(2, -1)
    vectors = own.vectors[index](tokens.take(token), symbol)
    return tensors.Grammar(
        skeleton.rules[real],
        skeleton.probability[real, None, None, None]
        * states.tensors[skeleton.tensor[real]],
        emitted[..., None] * vectors.reshape(*emitted.shape, -1),
        params.root[:, None] * states.root,
    )


def describe(model: Model) -> list[Table]:
    """The sizes of the grammars, and the first one's likeliest rules."""
    first = grammar.pick(model.params.skeletons, 0)
    return [
        _sizes(model.params, model.config.binarisations),
        _likeliest_rules(first, list(map(str, symbols(model)))),
    ]


def symbols(model: Model) -> list[Symbol]:
    """What the symbol axes of the parameters stand for."""
    return [Symbol.decode(each) for each in model.vocabularies["symbols"]]


def _refuse_unused(config: Config, m: int, models: int, views: int) -> None:
    """Raises `InputError` for a changed setting that cannot act beside the others."""
    refuse = functools.partial(settings.refuse, config)
    used = config.binarisations[:models]
    if config.estimator == "counts":
        refuse("m", because="with --estimator=counts")
    if m == 1:
        refuse("smoothing", "min_rule_count", "noise", because="without latent states")
    if m == 1 and models > len(used):
        refuse("models", because="past one for each binarisation, without states")
    if config.estimator != "em" or m == 1:
        refuse("iterations", because="unless --estimator=em learns several states")
    if config.estimator != "spectral" or models <= views * len(used):
        refuse("noise", because=f"under {views * len(used) + 1} spectral models")
    if used != config.binarisations and used == binarisation.BINARISATIONS[:models]:
        refuse("binarisations", because=f"past the first {models}, one for each model")


def _usable(
    config: Config,
    sentences: Columns,
    weights: Sequence[float] | np.ndarray | None,
    run: Run,
) -> tuple[Columns, np.ndarray]:
    """The sentences to learn from, with plain words and tags, and their weights."""
    counts = np.ones(len(sentences)) if weights is None else np.asarray(weights, float)
    positive = np.isfinite(counts) & (counts > 0)
    if counts.shape != (len(sentences),) or not positive.all():
        raise InputError("weights must be one positive number for each sentence")
    lengths = sentences.lengths
    if (bare := (lengths > 0) & ~sentences.has["tree"]).any():
        raise InputError(
            f"{sentences.places[bare.argmax()]}: no tree here, and lpcfg learns from "
            "trees; give a bracketed treebank, or fit an unsupervised model"
        )
    kept = preparation.within(lengths, 1, config.max_length, run, of="tokens")
    given = limits.checked(sentences.take(kept))
    tags = given.tags.rewrite(lambda tag: tokens.bare(tag) or brackets.NO_TAG)
    words = given.words.rewrite(tokens.unescaped)
    return given.replace(words=words, tags=tags), counts[kept]


def _commonest_wrapper(sentences: Columns) -> tuple[str, ...]:
    """The label that wraps the most trees, unless more have none."""
    phrases = sentences.phrases
    labels = phrases.label.take(binarisation.wrapped(phrases)).compact()
    counts = np.append(np.bincount(labels.ids), len(sentences) - len(labels.ids))
    return tuple(labels.table[counts.argmax() :][:1])


def _decode(
    model: Model, sentences: Columns, decoder: str | None, run: Run
) -> tuple[pruning.Spans, list[Symbol], np.ndarray]:
    """The sentences' spans, the symbols that those number, and each token's tag."""
    own, given = _ensemble(model), _seen(model, sentences)
    text, tagged = own.encode(given), np.repeat(given.has["tags"], given.lengths)
    run.note(
        "Tokens parsed as untagged, because the treebank lacks their tag",
        int((text.tag[tagged] == len(own.tags)).sum()),
    )
    run.note(
        "Tokens scored by their spelling, because the treebank lacks their word",
        int((text.types.word[text.word] == len(own.words)).sum()),
    )
    prune, cost = float(model.config.prune), float(model.config.bracket_cost)
    decoding = parser.Parser(own, prune, decoder, cost)
    spans, tags = decoding.parse(given, text, run)
    return spans, decoding.symbols, tags


def _seen(model: Model, sentences: Columns) -> Columns:
    """The sentences without the tags that the model is not to see."""
    untagged = model.config.retag or model.vocabularies["tags"] == (brackets.NO_TAG,)
    return sentences.replace(tags=None) if untagged else sentences


def _ensemble(model: Model) -> Ensemble:
    return Ensemble(model.params, model.vocabularies, model.config.word_smoothing)


def _sizes(params: grammar.Params, binarisations: Sequence[str]) -> Table:
    """A table of each model's numbers of rules."""
    models, symbols, m = params.states.root.shape
    rows = []
    for i in range(models):
        k = i % len(params.skeletons.rules)
        skeleton = grammar.pick(params.skeletons, k)
        counts = np.count_nonzero(skeleton.probability), skeleton.tensor.max(initial=0)
        rows.append([str(i), binarisations[k], *(f"{n:,}" for n in counts)])
    return Table(
        "Models",
        ["model", "binarisation", "binary rules", "with states"],
        rows,
        f"{symbols:,} symbols of {m} states each, and "
        f"{len(params.entries.count):,} lexical rules.",
    )


def _likeliest_rules(skeleton: grammar.Skeleton, names: Sequence[str]) -> Table:
    """The twelve symbols that have the most rules, each with its best three."""
    rules, probability, _ = skeleton
    variety = np.bincount(rules[probability > 0, 0], minlength=len(names))
    rows = []
    shown_parents = min(12, np.count_nonzero(variety))
    for parent in np.argsort(-variety, kind="stable")[:shown_parents]:
        own = np.where(rules[:, 0] == parent, probability, 0)
        best = np.argsort(-own, kind="stable")[: min(3, variety[parent])]
        shown = [
            f"{names[rules[r, 1]]} {names[rules[r, 2]]} ({own[r]:.2f})" for r in best
        ]
        rows.append([names[parent], f"{variety[parent]:,}", "; ".join(shown)])
    return Table("Symbols with the most rules", ["symbol", "rules", "likeliest"], rows)
