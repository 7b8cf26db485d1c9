"""What stands in the gaps between words: marks, hyphens, quotes and clitics."""

import numpy as np

from spectral_jax.columns import Columns, Strings
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import punctuation, tagsets, tokens
from spectral_jax.text import enclosures


def punctuated(
    sentences: Columns, is_word: np.ndarray, words: Strings, offsets: np.ndarray
) -> dict[str, Rows]:
    """The `marks`, `hyphens` and `enclosed` of the texts of `words` and `offsets`."""
    aside = Rows(np.flatnonzero(~is_word), sentences.offsets - offsets)
    owner, tags = aside.owners, sentences.tags.take(aside.values)
    symbols = sentences.words.take(aside.values).compact().rewrite(tokens.symbol)
    gap = (aside.values - np.arange(len(owner)) - offsets[owner]).astype(np.int32)

    pairs = symbols.ids.astype(np.int64) * len(tags.table) + tags.ids
    _, example, kind = np.unique(pairs, return_index=True, return_inverse=True)
    types = symbols.take(example).tolist(), tags.take(example).tolist()
    first = np.flatnonzero(np.diff(offsets[owner] + owner + gap, prepend=-1))
    mark, hyphen = (
        np.logical_or.reduceat(np.fromiter(map(test, *types), bool)[kind], first)
        for test in (tokens.is_mark, tokens.is_hyphen)
    )
    inner = ((gap > 0) & (gap < np.diff(offsets)[owner]))[first]
    marks, hyphens = first[mark], first[hyphen & ~mark & inner]
    return {
        "marks": Rows.grouped(gap[marks], owner[marks], len(aside)),
        "hyphens": Rows.grouped(gap[hyphens], owner[hyphens], len(aside)),
        "enclosed": enclosures.pair(symbols, Rows(gap, aside.offsets), words, offsets),
    }


def clitics(words: Strings, coarse: Strings, kept: punctuation.Words) -> Rows:
    """The gaps before a clitic, unless its tag or its host shows it to be a verb."""
    at = np.flatnonzero(words.map(tokens.CLITICS.__contains__, bool))
    owner = np.searchsorted(kept.offsets, at, side="right") - 1
    gap = (at - kept.offsets[owner]).astype(np.int32)
    is_clitic = (gap > 0) & ~coarse.take(at).map(tagsets.VERBS.__contains__, bool)
    is_clitic &= ~words.take(at - 1).compact().map(tokens.contracts, bool)
    return Rows.grouped(gap[is_clitic], owner[is_clitic], len(kept.lengths))
