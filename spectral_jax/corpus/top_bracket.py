"""Where a sentence splits first: by the rule of Parikh et al. (2014), or by oracle."""

import bisect
from collections.abc import Sequence

from spectral_jax.corpus import punctuation, tagsets
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence


def by_rule(
    sentence: Sentence, coarse: Sequence[str], positions: Sequence[int]
) -> int | None:
    """How many of the words at `positions` lie left of the split; `None` if no verb.

    The split is at the last comma, semicolon or colon with a verb before it and a noun
    and then a verb after it. Failing that, it is before the first verb that is not a
    participle, or after that verb if it opens the sentence.
    """
    verbs = [i for i in positions if coarse[i] in tagsets.VERBS]
    if not verbs:
        return None
    nouns = [i for i in range(verbs[0], verbs[-1]) if coarse[i] in tagsets.NOUNS]
    for i in range(nouns[-1] if nouns else 0, verbs[0], -1):
        if coarse[i] == tagsets.PUNCTUATION and punctuation.is_clause_break(
            sentence.words[i]
        ):
            return bisect.bisect_left(positions, i)
    finite = (i for i in verbs if not tagsets.is_participle(sentence, i))
    verb = next(finite, None)
    return None if verb is None else max(1, bisect.bisect_left(positions, verb))


def by_oracle(sentence: Sentence, positions: Sequence[int], preferred: int) -> int:
    """The split nearest to `preferred` among those that cut no gold phrase."""
    if sentence.tree is None:
        raise InputError(
            f"{sentence.place}: --top_bracket=oracle needs gold trees; this has none"
        )
    n = len(positions)
    splits = set(range(1, n))
    for phrase in sentence.tree:
        start, end = phrase.among(positions)
        if end - start < n:
            splits.difference_update(range(start + 1, end))
    return min(splits, key=lambda split: (abs(split - preferred), split), default=1)
