"""Head rules for any treebank: the published ones, or else some guessed from counts."""

import collections
import functools
from collections.abc import Sequence

from spectral_jax.corpus import head_rules, tagsets
from spectral_jax.latent_pcfg import binarisation
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence


def choose(sentences: Sequence[Sentence], run: Run) -> binarisation.HeadChild:
    """The rules that go with the sentences' tag set, if there are any."""
    if rules := head_rules.BY_TAG_SET.get(tagsets.recognise(sentences).name):
        return functools.cache(functools.partial(head_rules.head_child, rules=rules))
    run.note("No head rules fit these tags, so heads are guessed from counts")
    return guess(sentences)


def guess(sentences: Sequence[Sentence]) -> binarisation.HeadChild:
    """A head is the child most bound to its parent's label, as a verb is to `VP`.

    That maximises p(parent | child)² · p(child | parent); ties go to the right.
    """
    together: collections.Counter[tuple[str, str]] = collections.Counter()
    children: collections.Counter[str] = collections.Counter()

    def count(label: str, below: tuple[str, ...]) -> int:
        together.update((label, child) for child in set(below))
        children.update(below)
        return 0

    for sentence in sentences:
        binarisation.binarise(sentence, "left", count)

    @functools.cache
    def head_child(label: str, below: tuple[str, ...]) -> int:
        bond = [together[label, child] ** 3 / children[child] ** 2 for child in below]
        return max(reversed(range(len(below))), key=bond.__getitem__)

    return head_child
