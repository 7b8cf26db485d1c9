"""The marginals of sentences under all of a fit's models: prune, rescore, average."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from spectral_jax import batching, parallel
from spectral_jax.charts import forests
from spectral_jax.latent_pcfg import decoding, grammar, lexicon, pruning, rescoring
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.latent_pcfg.pruning import Pruned, Spans
from spectral_jax.sentence import Sentence

_POOL_CELLS, _POOL_TOKENS = 80_000, 8_000
"""The most that is rescored at once. Larger pools fill more of each tile of edges."""


class Pool(NamedTuple):
    """The analysis of some sentences, which `Spans.sentence` numbers from 0.

    Attributes:
      indices: Where each sentence stood in the input.
      lengths: Their lengths.
      items: Labelled spans, with the mean over models of |μ / p(sentence)|, cut at 1.
      first: The forest of the first binarisation, with the same values.
      sign: The sign of p(sentence) under each model, or 0 if it found no tree.
      log_magnitude: The log of its absolute value.
    """

    indices: Int[np.ndarray, " b"]
    lengths: Int[np.ndarray, " b"]
    items: Spans
    first: Pruned
    sign: Float[np.ndarray, "models b"]
    log_magnitude: Float[np.ndarray, "models b"]


class _Input(NamedTuple):
    indices: np.ndarray
    lengths: np.ndarray
    tokens: lexicon.Tokens
    probabilities: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Ensemble:
    """Parameters with their vocabularies and the settings that parsing needs."""

    params: grammar.Params
    symbols: Sequence[Symbol]
    words: tuple[str, ...]
    tags: tuple[str, ...]
    word_smoothing: float
    threshold: float

    @functools.cached_property
    def tag_of(self) -> Int[np.ndarray, " s"]:
        """Each symbol's index in `tags`, or -1."""
        index = {tag: i for i, tag in enumerate(self.tags)}
        return np.array([-1 if s.tag is None else index[s.tag] for s in self.symbols])

    @functools.cached_property
    def known(self) -> lexicon.Lexicon:
        """The smoothed lexicon."""
        entries = lexicon.Entries(*map(np.asarray, self.params.entries))
        return lexicon.Lexicon(
            self.words, entries, len(self.symbols), self.word_smoothing
        )

    def analyse(
        self, sentences: Sequence[Sentence], slack: float = 0.0
    ) -> Iterator[Pool]:
        """Analyses sentences that have words, the longest first.

        A token with a known tag takes other tags only at `slack` times their weight.
        """
        skeletons = len(self.params.skeletons.rules)
        inputs = (self._input(sentences, own, slack) for own in _pools(sentences))
        tasks = ((each, k) for each in inputs for k in range(skeletons))
        results = parallel.imap(lambda task: (task[0], *self._run(*task)), tasks)
        while done := list(itertools.islice(results, skeletons)):
            given, pruned, rescored = zip(*done)
            yield self._average(given[0], pruned, rescored)

    def likeliest_tag(self, word: str) -> str:
        """A word's tag, out of context."""
        entries = self.params.entries
        emitted = self.known.probabilities(
            lexicon.classify(self.words, [word]), self.tag_of
        )
        joint = emitted[0, entries.symbol] * entries.count
        return self.tags[np.bincount(self.tag_of[entries.symbol], joint).argmax()]

    def _input(
        self, sentences: Sequence[Sentence], own: list[int], slack: float
    ) -> _Input:
        chosen = [sentences[i] for i in own]
        tokens = lexicon.classify(
            self.words, [w for each in chosen for w in each.words]
        )
        rows = batching.encode(self.tags, (each.tags or () for each in chosen))
        unknown = len(self.tags)
        tag = np.concatenate(
            [row or [unknown] * len(s.words) for row, s in zip(rows, chosen)]
        )
        allowed = (tag[:, None] == self.tag_of) | (tag[:, None] == unknown)
        weights = self.known.probabilities(tokens, self.tag_of) * np.where(
            allowed, 1, slack
        )
        lengths = np.array([len(each.words) for each in chosen])
        return _Input(np.array(own), lengths, tokens, weights.astype(np.float32))

    def _run(self, given: _Input, k: int) -> tuple[Pruned, list[rescoring.Rescored]]:
        """Prunes with skeleton `k`, and rescores with each model that has it."""
        params, (_, lengths, tokens, probabilities) = self.params, given
        skeleton, root = grammar.pick(params.skeletons, k), np.asarray(params.root)
        items, edges = pruned = pruning.prune(
            skeleton, root, probabilities, lengths, self.threshold
        )
        width = items.end - items.start
        forest = forests.pack(edges, width[edges.parent])
        leaves = np.flatnonzero(width == 1)
        first_token = np.cumsum(lengths) - lengths
        token = first_token[items.sentence[leaves]] + items.start[leaves]
        symbol, results = items.symbol[leaves], []
        for model in range(k, len(params.states.root), len(params.skeletons.rules)):
            states = grammar.pick(params.states, model)
            vectors = self.known.vectors(
                tokens.take(token), symbol, states.words, states.neutral
            )
            start = rescoring.leaf_items(
                len(width), leaves, vectors, np.log(probabilities[token, symbol])
            )
            rooted = root[:, None] * states.root
            results.append(
                rescoring.rescore(states.tensors, rooted, forest, items, start, lengths)
            )
        return pruned, results

    def _average(
        self,
        given: _Input,
        pruned: Sequence[Pruned],
        rescored: Sequence[list[rescoring.Rescored]],
    ) -> Pool:
        """Averages over the models that found a tree; if none did, over the PCFGs."""
        models = [
            each for row in itertools.zip_longest(*rescored) for each in row if each
        ]
        sign = np.stack([each.sign for each in models])
        unscored = np.count_nonzero(sign, axis=0) == 0
        votes, voters = [], np.count_nonzero(sign, axis=0)
        for (items, _), results in zip(pruned, rescored):
            vote = sum(np.fmin(np.abs(each.marginal), 1) for each in results)
            votes.append(
                items._replace(value=vote + items.value * unscored[items.sentence])
            )
            voters += unscored * (
                np.bincount(items.sentence, minlength=len(voters)) > 0
            )
        every = pruning.concatenate(votes)
        keys = decoding.keys(every, len(self.symbols))
        _, first, item = np.unique(keys, return_index=True, return_inverse=True)
        mean = np.bincount(item, every.value) / voters[every.sentence[first]]
        own = votes[0]._replace(value=mean[item[: len(votes[0].value)]])
        return Pool(
            given.indices,
            given.lengths,
            every.take(first)._replace(value=mean),
            Pruned(own, pruned[0].edges),
            sign,
            np.stack([each.log_magnitude for each in models]),
        )


def _pools(sentences: Sequence[Sentence]) -> Iterator[list[int]]:
    pool, cells, tokens = [], 0, 0
    for i in sorted(range(len(sentences)), key=lambda i: -len(sentences[i].words)):
        n = len(sentences[i].words)
        pool.append(i)
        cells, tokens = cells + n * (n + 1) // 2, tokens + n
        if cells >= _POOL_CELLS or tokens >= _POOL_TOKENS:
            yield pool
            pool, cells, tokens = [], 0, 0
    if pool:
        yield pool
