"""Random labelled trees, and EVALB's counts one bracket at a time."""

from spectral_jax import Phrase, Sentence


def grow(draw, n, labels="ABCD"):
    """A sentence of `n` nouns under a random tree, unary chains included."""

    def phrases(start, end):
        for _ in range(draw.choice([0, 1, 1, 2, 3]) + (end - start == n)):
            yield Phrase(draw.choice(labels), start, end)
        if end - start > 1:
            split = draw.randrange(start + 1, end)
            yield from phrases(start, split)
            yield from phrases(split, end)

    return Sentence(("owl",) * n, ("NN",) * n, tree=tuple(phrases(0, n)))


def matched(gold, guess, pairs):
    """Each gold bracket takes the first unused one with its span and a like label."""
    unused = list(guess)
    for wanted in gold:
        for found in unused:
            both = {wanted.label, found.label}
            if wanted[1:] == found[1:] and (len(both) == 1 or both in map(set, pairs)):
                unused.remove(found)
                break
    return len(guess) - len(unused)


def crossing(gold, guess):
    """How many guessed brackets overlap a gold one without nesting."""
    return sum(
        any(a < start < b < end or start < a < end < b for _, a, b, _ in gold)
        for _, start, end, _ in guess
    )
