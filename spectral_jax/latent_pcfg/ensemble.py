"""The marginals of sentences under all of a fit's models: prune, rescore, average."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax.charts import forests, tensors
from spectral_jax.columns import Columns, ragged
from spectral_jax.corpus import tokens
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import decoding, grammar, lexicon, pruning
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.latent_pcfg.pruning import Pruned, Spans


class Encoded(NamedTuple):
    """Tokens as a model knows them. A tag that it lacks, or none, is `len(tags)`."""

    types: lexicon.Classes
    word: Int[np.ndarray, " tokens"]
    tag: Int[np.ndarray, " tokens"]


class Posterior(NamedTuple):
    """The marginals of a batch of sentences, which `Spans.sentence` numbers from 0.

    Attributes:
      items: Labelled spans, with the mean over models of |μ / p(sentence)|, cut at 1.
      first: The forest of the first binarisation, with the same values.
      sign: The sign of p(sentence) under each model, or 0 if it found no tree.
      log_magnitude: The log of its absolute value.
    """

    items: Spans
    first: Pruned
    sign: Float[np.ndarray, "models b"]
    log_magnitude: Float[np.ndarray, "models b"]


class Ensemble:
    """A fit's parameters and vocabularies, indexed for parsing."""

    def __init__(
        self,
        params: grammar.Params,
        vocabularies: Mapping[str, tuple[str, ...]],
        word_smoothing: float | int,
    ) -> None:
        self.params = params = jax.tree.map(np.asarray, params)
        self.words, self.tags = vocabularies["words"], vocabularies["tags"]
        self.symbols = list(map(Symbol.decode, vocabularies["symbols"]))
        index = {tag: i for i, tag in enumerate(self.tags)}
        self.tag_of = np.array(
            [-1 if s.tag is None else index[s.tag] for s in self.symbols]
        )
        self.lexicon = lexicon.Lexicon(
            self.words, params.entries, len(self.symbols), float(word_smoothing)
        )
        states = params.states
        self.vectors = list(map(self.lexicon.vectors, states.words, states.neutral))
        self._tensors = pruning.on_cpu(list(states.tensors))
        self._pruners = [
            pruning.Pruner(grammar.Skeleton(*each), params.root)
            for each in zip(*params.skeletons)
        ]

    def encode(self, sentences: Columns) -> Encoded:
        """The numbers of the words and tags, however they are escaped or decorated."""
        words, tags = sentences.words.compact(), sentences.tags
        tag = tokens.numbers(self.tags, tags.table, tokens.standard_tag)[tags.ids]
        return Encoded(lexicon.classify(self.words, words.table), words.ids, tag)

    def posterior(
        self,
        text: Encoded,
        first: Int[np.ndarray, " b"],
        lengths: Int[np.ndarray, " b"],
        threshold: float,
        slack: float = 0.0,
    ) -> Posterior:
        """The marginals of one of `pruning.batches`, given its `first` tokens.

        A token with a known tag takes other tags only at `slack` times their weight.
        """
        token = ragged.ranges(first, lengths)[1]
        types, word = np.unique(text.word[token], return_inverse=True)
        emitted = self.lexicon.probabilities(text.types.take(types), self.tag_of)[word]
        tag = text.tag[token, None]
        emitted[(tag != self.tag_of) & (tag < len(self.tags))] *= slack
        emitted, words = emitted.astype(np.float32), text.types.take(types[word])
        pruned = [each.prune(emitted, lengths, threshold) for each in self._pruners]
        rescored: dict[int, tuple] = {}
        for k, each in enumerate(pruned):
            rescored |= self._rescore(k, each, words, emitted, lengths)
        totals, marginals = zip(*(rescored[model] for model in sorted(rescored)))
        sign, log_magnitude = np.swapaxes(totals, 0, 1)[..., : len(lengths)]
        if np.isnan(log_magnitude).any():
            raise InputError("the model's tensors are not numbers; fit it again")
        return Posterior(*self._average(pruned, marginals, sign), sign, log_magnitude)

    def likeliest_tag(self, word: lexicon.Classes) -> int:
        """The tag of one word, out of context."""
        entries = self.params.entries
        emitted = self.lexicon.probabilities(word, self.tag_of)[0, entries.symbol]
        return int(
            np.bincount(self.tag_of[entries.symbol], emitted * entries.count).argmax()
        )

    def _rescore(
        self,
        k: int,
        pruned: Pruned,
        words: lexicon.Classes,
        emitted: np.ndarray,
        lengths: np.ndarray,
    ) -> dict[int, tuple[tensors.Signed, np.ndarray]]:
        """Totals and marginals (the paper's figure 3) of the models of skeleton `k`."""
        (sentence, start, end, symbol, _), hyperedges = pruned
        params, width, results = self.params, end - start, {}
        forest = forests.pack(hyperedges, width[hyperedges.parent])
        leaves, top = (np.flatnonzero(width == n) for n in (1, lengths[sentence]))
        token = (ragged.offsets_of(lengths)[sentence] + start)[leaves]
        rooted = np.flatnonzero(params.root)
        roots = np.full((pruning.MOST_SENTENCES, len(rooted)), -1, np.int32)
        roots[sentence[top], rooted.searchsorted(symbol[top])] = top
        size = max(forest.blocks.parent.size // 2, forests.capacity(len(width), 3584))
        for model in range(k, len(self._tensors), len(self._pruners)):
            vectors = self.vectors[model](words.take(token), symbol[leaves])
            log_scale = np.log(emitted[token, symbol[leaves]])
            closing = (params.root[:, None] * params.states.root[model])[None, rooted]
            total, marginal = item_marginals(
                self._tensors[model],
                forest,
                forests.leaf_items(size, leaves, vectors, log_scale),
                forests.Roots(roots, closing),
            )
            results[model] = total, np.asarray(marginal)[: len(width)]
        return results

    def _average(
        self, pruned: list[Pruned], marginals: tuple[np.ndarray, ...], sign: np.ndarray
    ) -> tuple[Spans, Pruned]:
        """The mean over the models that found a tree; if none did, over the PCFGs."""
        votes, voters = [], np.count_nonzero(sign, axis=0)
        unscored = voters == 0
        for k, (items, _) in enumerate(pruned):
            vote = sum(np.fmin(np.abs(each), 1) for each in marginals[k :: len(pruned)])
            value = vote + items.value * unscored[items.sentence]
            votes.append(items._replace(value=value))
            voters += unscored & (np.bincount(items.sentence, None, len(voters)) > 0)
        every = ragged.concatenate(votes)
        keys = decoding.keys(every, len(self.symbols))
        _, first, item = np.unique(keys, return_index=True, return_inverse=True)
        mean = np.bincount(item, every.value) / voters[every.sentence[first]]
        own = votes[0]._replace(value=mean[item[: len(votes[0].value)]])
        return every.take(first)._replace(value=mean), pruned[0]._replace(items=own)


@jax.jit
def item_marginals(
    rules: Float[Array, "t m m m"],
    forest: forests.Forest,
    leaves: forests.Items,
    roots: forests.Roots,
) -> tuple[tensors.Signed, Float[Array, " i"]]:
    """Each sentence's probability, and each item's μ over it."""
    total, items, outer = forests.inside_outside(rules, forest, leaves, roots)
    return total, jnp.einsum("im,im->i", items.vectors, outer, precision="highest")
