"""Sentences drawn from a distilled parser's grammars. This needs no JAX."""

import itertools
from collections.abc import Iterator

import numpy as np

from spectral_jax.distillation import generation, terminals
from spectral_jax.models import Model, distilled
from spectral_jax.sentence import Phrase, Sentence, in_bracket_order


def sample(model: Model, count: int, seed: int = 0) -> Iterator[Sentence]:
    """Draws sentences with their trees, each from a student of the first view."""
    params, random = distilled.require(model), np.random.default_rng(seed)
    tables = model.vocabularies, params.terminals
    drawn = generation.sentences(distilled.first_view(params), params.single, random)
    for row, phrases in itertools.islice(drawn, count):
        pairs, n = [terminals.spell(*tables, i, random) for i in row], len(row)
        if params.head_final:
            pairs.reverse()
            phrases = [p._replace(start=n - p.end, end=n - p.start) for p in phrases]
        tree = [Phrase("ROOT", 0, n), *(phrases or [Phrase("X", 0, n)])]
        words, tags = zip(*pairs)
        yield Sentence(words, tags, tree=in_bracket_order(tree))
