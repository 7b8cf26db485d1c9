"""Sentences drawn from a neural PCFG."""

import functools
import itertools
from collections.abc import Callable, Iterator

import jax
import numpy as np

from spectral_jax.charts import dense
from spectral_jax.distillation import generation
from spectral_jax.distillation.generation import Derivation, draw
from spectral_jax.models import Model
from spectral_jax.models.neural_pcfg import parsing
from spectral_jax.neural import lexicon
from spectral_jax.neural.networks import Grammar
from spectral_jax.sentence import Phrase, Sentence, in_bracket_order


def sample(model: Model, count: int, seed: int = 0) -> Iterator[Sentence]:
    """Random sentences with their trees; a compound PCFG draws `z` for each."""
    config, random = model.config, np.random.default_rng(seed)
    weights = jax.device_put(model.params.networks)
    grammar = functools.partial(parsing.chart_grammar, weights, config.precision)

    def compound() -> Derivation | None:
        z = random.standard_normal(config.latent, np.float32)
        return _sampler(grammar(z), random)()

    derivation = compound if config.compound else _sampler(grammar(), random)
    names = lexicon.names(model.vocabularies["tags"])
    drawn = generation.with_single_words(derivation, model.params.single, random)
    for row, phrases in itertools.islice(drawn, count):
        n = len(row)
        tree = [Phrase("ROOT", 0, n), *(phrases or [Phrase("X", 0, n)])]
        yield Sentence(tuple(names[i] for i in row), tree=in_bracket_order(tree))


def _sampler(
    grammar: Grammar, random: np.random.Generator
) -> Callable[[], Derivation | None]:
    """A function that draws a derivation, or gives `None` for one that is too long."""
    root, rules, words = map(np.asarray, grammar)
    k = len(root)
    # Cumulative sums are taken only of the distributions that are drawn from.
    sums = functools.partial(np.cumsum, dtype=float)
    pairs = functools.cache(lambda state: sums(rules[state]))
    emitted = functools.cache(lambda symbol: sums(words[:, symbol - k]))
    sides = functools.cache(
        lambda a: sums(np.vstack([rules[..., a], words[..., a]]), 0)
    )

    def children(state: int) -> list[int]:
        if not isinstance(grammar, dense.Grammar):
            return [draw(side, random) for side in sides(state).T]
        pair = divmod(draw(pairs(state), random), rules.shape[2])
        return [i if i < k else k + draw(emitted(i), random) for i in pair]

    return lambda: generation.derive(draw(sums(root), random), children, k)
