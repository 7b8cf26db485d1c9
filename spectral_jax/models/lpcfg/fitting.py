"""From trees to the parameters of an ensemble, by any of the estimators."""

import functools
from collections.abc import Sequence

import numpy as np

from spectral_jax import columns, training
from spectral_jax.columns import Columns
from spectral_jax.corpus import brackets, limits, tokens
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import (
    binarisation,
    em,
    features,
    grammar,
    heads,
    lexicon,
    projection,
    spectral,
    treebank,
)
from spectral_jax.models import Model
from spectral_jax.models.lpcfg import Config
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence

MOST_SYMBOLS = 5000
"""A chart has a row for each, and the estimator an SVD."""

_MOST_BYTES = 2**30


def fit(
    config: Config,
    sentences: Sequence[Sentence],
    run: Run | None = None,
    *,
    views: Sequence[features.View] = features.VIEWS,
    weights: Sequence[float] | np.ndarray | None = None,
) -> Model:
    """Learns from trees.

    Args:
      config: The settings.
      sentences: Sentences with trees.
      run: Hears of progress.
      views: The spectral estimator's feature functions; see `latent_pcfg.features`.
      weights: How many times each sentence counts; by default, once.
    """
    run, smoothing = run or Run(), float(config.smoothing)
    given, counts = _usable(config, columns.of(sentences), weights, run)
    models = config.models or (3 if config.estimator == "spectral" else 1)
    trees = binarisation.collapse(given)
    if len(trees.symbols) > MOST_SYMBOLS:
        raise InputError(
            f"the trees have {len(trees.symbols):,} symbols (tags, labels and unary "
            f"chains), past the limit of {MOST_SYMBOLS:,}; use coarser tags or labels"
        )
    head_child = heads.find(given, trees, run)

    @functools.lru_cache(maxsize=1)  # Quick to build, and large to keep.
    def build(name: str) -> treebank.Treebank:
        nodes = binarisation.binarise(trees, head_child, name)
        return treebank.build(given, trees, nodes, counts)

    names = config.binarisations[:models]
    # Backwards, so that the first model finds its table built.
    skeletons = [
        grammar.skeleton(bank, config.min_rule_count)
        for bank in map(build, names[::-1])
    ][::-1]
    m = 1 if config.estimator == "counts" else config.m
    most = max(int(each.tensor.max(initial=0)) for each in skeletons)
    entries = lexicon.entries(build(names[0]))[0]
    if (size := 4 * models * m * (most * m**2 + len(entries.count))) > _MOST_BYTES:
        raise InputError(
            f"the parameters would take {size / 2**30:.1f} GB, past the limit of 1; "
            "lower --m or --models, or raise --min_rule_count"
        )

    def learn(i: int) -> grammar.States:
        turn, k = divmod(i, len(names))
        bank, tensor_of = build(names[k]), skeletons[k].tensor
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

    # Each model's tensors go to their place at once, so that they are held only once.
    states, tensors = [], np.zeros((models, most + 1, m, m, m), np.float32)
    for each, own in zip(map(learn, range(models)), tensors):
        own[: len(each.tensors)] = each.tensors
        states.append(each := each._replace(tensors=own[:0]))
        run.step("Estimating", len(states), models)
    bank = build(names[(models - 1) % len(names)])
    roots = grammar.root_counts(bank)
    vocabularies = {
        "symbols": tuple(symbol.encode() for symbol in bank.symbols),
        "words": bank.words,
        "tags": bank.tags,
        "wrapper": _commonest_wrapper(given),
    }
    stacked = grammar.stack(skeletons), grammar.stack(states)._replace(tensors=tensors)
    params = grammar.Params(entries, roots / roots.sum(), *stacked)
    return Model(config, vocabularies, params)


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
    too_long = lengths > (config.max_length or np.inf)
    kept = np.flatnonzero((lengths > 0) & ~too_long)
    if not len(kept):
        wanted = (
            f"1 to {config.max_length} tokens (--max_length)"
            if too_long.any()
            else "words"
        )
        raise InputError(
            f"nothing to learn from: none of the {len(lengths)} trees has {wanted}"
        )
    run.note(
        f"Sentences not learned from, for having over {config.max_length} tokens",
        int(too_long.sum()),
    )
    run.note(
        "Sentences not learned from, for having no words", int((lengths == 0).sum())
    )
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
