"""Latent-variable PCFGs by enumeration: every tree, and every assignment of states.

A tree is `(symbol, word)` or `(symbol, left, right)`, all by number.
"""

import collections
import itertools
from typing import NamedTuple

import jax
import numpy as np


class Planted(NamedTuple):
    rules: np.ndarray
    binary: np.ndarray
    lexical: np.ndarray
    root: np.ndarray


def plant(rules, symbols, words, m, seed):
    """Random probabilities. Symbols that head no rule emit words; 0 is the root."""
    rng, rules = np.random.default_rng(seed), np.array(rules)
    binary = rng.gamma(0.5, size=(len(rules), m, m, m)) * rng.gamma(
        1.0, size=(len(rules), m, 1, 1)
    )
    lexical = rng.gamma(0.7, size=(words, symbols, m))
    lexical /= lexical.sum(axis=0)
    for parent in set(rules[:, 0]):
        own = rules[:, 0] == parent
        binary[own] /= binary[own].sum(axis=(0, 2, 3), keepdims=True)
        lexical[:, parent] = 0
    root = np.zeros((symbols, m))
    root[0] = rng.dirichlet(np.ones(m) * 3)
    return Planted(rules, binary, lexical, root)


def trees(grammar, symbol, words):
    if len(words) == 1:
        return [(symbol, words[0])] if grammar.lexical[words[0], symbol].any() else []
    return [
        (symbol, left, right)
        for a, b, c in grammar.rules.tolist()
        if a == symbol
        for split in range(1, len(words))
        for left in trees(grammar, b, words[:split])
        for right in trees(grammar, c, words[split:])
    ]


def nodes(tree, start=0):
    """(symbol, start, end, subtree) in pre-order."""
    if len(tree) == 2:
        return [(tree[0], start, start + 1, tree)]
    left = nodes(tree[1], start)
    right = nodes(tree[2], left[0][2])
    return [(tree[0], start, right[0][2], tree), *left, *right]


def probability(grammar, tree):
    """Equation 1 of the paper, summed over all joint assignments of states."""
    listed, m = nodes(tree), grammar.root.shape[1]
    states = np.array(list(itertools.product(range(m), repeat=len(listed)))).T
    product = grammar.root[tree[0], states[0]]
    for i, (symbol, _, _, below) in enumerate(listed):
        if len(below) == 2:
            product = product * grammar.lexical[below[1], symbol, states[i]]
        else:
            rule = grammar.rules.tolist().index([symbol, below[1][0], below[2][0]])
            right = i + 1 + len(nodes(below[1]))
            product = (
                product * grammar.binary[rule, states[i], states[i + 1], states[right]]
            )
    return product.sum()


def marginals(grammar, words):
    """The sentence's probability, and each (symbol, start, end)'s share of it."""
    total, mass = 0.0, collections.Counter()
    for symbol in np.flatnonzero(grammar.root.any(axis=1)).tolist():
        for tree in trees(grammar, symbol, words):
            p = probability(grammar, tree)
            total += p
            for node in nodes(tree):
                mass[node[:3]] += p
    return total, {item: p / total for item, p in mass.items()}


def check_derivatives(totals, grammar, sentences):
    """Compares `totals(binary)`, a log for each sentence, with enumeration."""
    binary, step = grammar.binary, 1e-3
    direction = binary * np.random.default_rng(0).normal(size=binary.shape)
    below, here, above = np.log(
        [
            [marginals(grammar._replace(binary=point), each)[0] for each in sentences]
            for point in (binary - step * direction, binary, binary + step * direction)
        ]
    )
    slopes, curvature = (
        (above - below) / (2 * step),
        (above + below - 2 * here) / step**2,
    )

    def along(binary):
        return (jax.grad(lambda b: totals(b).sum())(binary) * direction).sum()

    @jax.jit
    def derivatives(binary, direction):
        slope, bend = jax.value_and_grad(along)(binary)
        forward = jax.jvp(totals, [binary], [direction])[1]
        mapped = jax.vmap(totals)(jax.numpy.stack([binary, 2 * binary]))
        return mapped, forward, slope, (bend * direction).sum()

    doubled = here + np.log(2) * np.array([len(each) - 1 for each in sentences])
    expected = [here, doubled], slopes, slopes.sum(), curvature.sum()
    for found, wanted in zip(derivatives(binary, direction), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-5)


def as_chart(shares, n, symbols):
    chart = np.zeros((n, n, symbols))
    for (symbol, start, end), share in shares.items():
        chart[start, end - start - 1, symbol] = share
    return chart


def as_arrays(grammar, tree):
    """Words, preterminals, rules and children, with the leaves numbered first."""
    leaves = [below for *_, below in nodes(tree) if len(below) == 2]
    rules, children, position = [], [], itertools.count()

    def visit(below):
        if len(below) == 2:
            return next(position)
        children.append([visit(below[1]), visit(below[2])])
        rules.append(grammar.rules.tolist().index([below[0], below[1][0], below[2][0]]))
        return len(leaves) + len(rules) - 1

    visit(tree)
    preterminals, words = np.array(leaves).T
    return (
        words,
        preterminals,
        np.array(rules, int),
        np.array(children, int).reshape(-1, 2),
    )


def heaviest_nested(weights):
    """The largest total of any set of spans that do not cross."""
    return max(
        sum(weights[span] for span in chosen)
        for size in range(len(weights) + 1)
        for chosen in itertools.combinations(weights, size)
        if not any(a < c < b < d for a, b in chosen for c, d in chosen)
    )
