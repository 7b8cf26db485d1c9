"""From trees to the parameters of an ensemble, by any of the estimators."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import (
    binarisation,
    em,
    grammar,
    heads,
    lexicon,
    spectral,
    treebank,
)
from spectral_jax.latent_pcfg.features import View
from spectral_jax.latent_pcfg.grammar import Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence

_MOST_BYTES = 2**30


def fit(
    config: Any,
    sentences: Sequence[Sentence],
    views: Sequence[View],
    weights: Sequence[float] | np.ndarray | None,
    run: Run,
) -> tuple[dict[str, tuple[str, ...]], Params]:
    """The vocabularies and parameters for an `lpcfg.Config`."""
    sentences, counts = _usable(config, sentences, weights, run)
    models = config.models or (3 if config.estimator == "spectral" else 1)
    names, head_child = config.binarisations[:models], heads.choose(sentences, run)
    banks = [treebank.build(sentences, name, head_child, counts) for name in names]
    skeletons = [grammar.skeleton(bank, config.min_rule_count) for bank in banks]
    _check_size(config, models, skeletons)
    smoothing = float(config.smoothing)

    def learn(i: int) -> grammar.States:
        turn, k = divmod(i, len(banks))
        bank, tensor_of = banks[k], skeletons[k].tensor
        rng = np.random.default_rng([config.seed, i])
        if config.estimator == "em":
            step = em.stepper(bank, tensor_of, smoothing, float(config.word_smoothing))
            start = em.init(bank, tensor_of, config.m, rng)
            # A checkpoint holds one model, so only the first of several can resume.
            own = run if i == 0 else Run(run.on_step)
            return em.estimate(bank, step, start, config.iterations, repr(config), own)
        m = 1 if config.estimator == "counts" else config.m
        noise = config.noise if turn >= len(views) else 0.0
        nodes = spectral.project(bank, views[turn % len(views)], m, noise, rng)
        return spectral.estimate(bank, tensor_of, nodes, smoothing)

    states = []
    for each in map(learn, range(models)):
        states.append(each._replace(tensors=each.tensors.astype(np.float32)))
        run.step("Estimating", len(states), models)
    bank, roots = banks[0], grammar.root_counts(banks[0])
    wrappers = collections.Counter(
        binarisation.wrapper(s.tree or ()) for s in sentences
    )
    wrapper = wrappers.most_common(1)[0][0]
    vocabularies = {
        "symbols": tuple(symbol.encode() for symbol in bank.symbols),
        "words": bank.words,
        "tags": bank.tags,
        "wrapper": () if wrapper is None else (wrapper,),
    }
    entries = lexicon.entries(bank)[0]
    params = Params(
        entries, roots / roots.sum(), grammar.stack(skeletons), grammar.stack(states)
    )
    return vocabularies, params


def _usable(
    config: Any,
    sentences: Sequence[Sentence],
    weights: Sequence[float] | np.ndarray | None,
    run: Run,
) -> tuple[list[Sentence], np.ndarray]:
    counts = np.ones(len(sentences)) if weights is None else np.asarray(weights, float)
    positive = np.isfinite(counts) & (counts > 0)
    if counts.shape != (len(sentences),) or not positive.all():
        raise InputError("weights must be one positive number for each sentence")
    for each in sentences:
        if each.words and each.tree is None:
            raise InputError(
                f"{each.place}: no tree here, and lpcfg learns from trees; give a "
                "bracketed treebank, or fit an unsupervised model"
            )
    lengths = np.array([len(each.words) for each in sentences])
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
    return [sentences[i] for i in kept.tolist()], counts[kept]


def _check_size(config: Any, models: int, skeletons: list[grammar.Skeleton]) -> None:
    most = max(int(each.tensor.max(initial=0)) for each in skeletons)
    size = 4 * models * most * config.m**3
    if size > _MOST_BYTES and config.estimator != "counts":
        raise InputError(
            f"the tensors would take {size / 2**30:.1f} GB, past the limit of 1; lower "
            "--m or --models, or raise --min_rule_count"
        )
