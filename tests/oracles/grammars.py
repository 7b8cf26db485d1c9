"""A PCFG's strings, by enumeration. A rule is (parent, children, probability)."""

import collections
import itertools
import math

import nltk


def rules_of(text):
    """The rules as NLTK reads them; words are strings, and symbols are not."""
    return [
        (r.lhs(), r.rhs(), r.prob()) for r in nltk.PCFG.fromstring(text).productions()
    ]


def beginnings(rules, n, depth=60):
    """The probability of each string of the first parent, once cut to `n` words."""
    found = collections.defaultdict(dict)
    for _ in range(depth):
        deeper = collections.defaultdict(collections.Counter)
        for parent, children, probability in rules:
            strings = {(): probability}
            for child in children:
                own = {(child,): 1} if isinstance(child, str) else found[child]
                joined = collections.Counter()
                for (a, p), (b, q) in itertools.product(strings.items(), own.items()):
                    joined[(a + b)[:n]] += p * q
                strings = joined
            deeper[parent].update(strings)
        found = deeper
    return found[rules[0][0]]


def surprisals(strings, words):
    """At each word and the end, for a sentence that is shorter than the cut."""
    prefixes = [
        sum(p for each, p in strings.items() if each[:i] == words[:i])
        for i in range(1, len(words) + 1)
    ]
    chain = [1, *prefixes, strings.get(words, 0)]
    return [math.log(a / b) if b else math.inf for a, b in itertools.pairwise(chain)]
