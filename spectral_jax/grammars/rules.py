"""A PCFG as a list of rules, and the ways from it to a chart's tables and back."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from spectral_jax import batching
from spectral_jax.charts import dense, factored

NONE = -1
"""The right child of a rule that has only one."""

_MOST_RULES = 4_000_000


class Rules(NamedTuple):
    """Rules `parent -> left right`, as arrays. Terminals are numbered after symbols.

    A terminal is always an only child.
    """

    parent: Any
    left: Any
    right: Any
    probability: Any


class PCFG(NamedTuple):
    """A binarised grammar. Symbol 0 is the start; those that binarising adds are ""."""

    symbols: tuple[str, ...]
    terminals: tuple[str, ...]
    rules: Rules

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each symbol, the sum of some values over its rules."""
        return np.bincount(self.rules.parent, values, len(self.symbols))

    def normalised(self, counts: np.ndarray) -> "PCFG":
        """The grammar of these counts of its rules, without those that have none."""
        shares = counts / self.sums(counts).clip(1e-300)[self.rules.parent]
        kept = (each[counts > 0] for each in (*self.rules[:3], shares))
        return self._replace(rules=Rules(*kept))


class Tables(NamedTuple):
    """A grammar as a chart takes it, and each terminal's probability as a sentence."""

    grammar: Any
    single: Any


class Layout(NamedTuple):
    """What shapes a grammar's tables. A symbol may be both a state and a preterminal.

    Attributes:
      states: The symbols that have rules with two children.
      preterminals: Those that have rules with a word.
      doublings: Chains of unary rules are followed to a length of 2 to this power.
    """

    states: tuple[int, ...]
    preterminals: tuple[int, ...]
    symbols: int
    terminals: int
    doublings: int


@dataclasses.dataclass(frozen=True)
class Terminal:
    """A word in a rule, as distinct from a symbol of the same spelling."""

    word: str


def label(state: int) -> str:
    """The name of a learned grammar's state."""
    return f"NT-{state}"


def binarise(rules: Mapping[tuple, float], start: str) -> PCFG:
    """The grammar of some rules `(parent, *children)`, with their probabilities.

    `A -> B 'c' D` becomes `A -> B X`, `X -> Y D` and `Y -> 'c'`. The new symbols stand
    for the tuples of children that they yield, and have one rule each.
    """
    short: dict[tuple, float] = {}

    def symbol(children: tuple) -> Any:
        if len(children) == 1 and isinstance(children[0], str):
            return children[0]
        short[children, *pair(children)] = 1
        return children

    def pair(children: tuple) -> tuple:
        if len(children) == 1:
            return children[0], None
        return symbol(children[:1]), symbol(children[1:])

    for rule, probability in rules.items():
        short[rule[0], *pair(rule[1:])] = probability
    symbols = dict.fromkeys([start, *(rule[0] for rule in short)])
    words = dict.fromkeys(rule[1] for rule in short if isinstance(rule[1], Terminal))
    number = {each: i for i, each in enumerate([*symbols, *words])} | {None: NONE}
    numbered = np.array([[number[each] for each in rule] for rule in short], np.int32)
    return PCFG(
        tuple(each if isinstance(each, str) else "" for each in symbols),
        tuple(each.word for each in words),
        Rules._make([*numbered.T.copy(), np.array(list(short.values()), float)]),
    )


def productive(pcfg: PCFG) -> np.ndarray:
    """For each rule, whether a derivation from it can end in words."""
    (_, left, right, probability), s = pcfg.rules, len(pcfg.symbols)
    ends = np.arange(s + len(pcfg.terminals) + 1) >= s  # The last is `NONE`.
    for _ in range(s + 1):
        found = ends[left] & ends[right] & (probability > 0)
        if np.array_equal(ends[:s], now := pcfg.sums(found) > 0):
            break
        ends[:s] = now
    return found


def layout(pcfg: PCFG) -> Layout:
    """The sizes and axes of a grammar's tables."""
    (parent, left, right, _), s = pcfg.rules, len(pcfg.symbols)
    unary = (right == NONE) & (left < s)
    return Layout(
        tuple(np.unique(parent[right != NONE]).tolist()) or (0,),
        tuple(np.unique(parent[left >= s]).tolist()),
        s,
        # Unknown words get a row of zeros, and similar grammars compile once.
        batching.rounded_up(len(pcfg.terminals) + 1),
        30 if np.isin(left[unary], parent[unary]).any() else 1,
    )


@jax.jit(static_argnames="layout")
def to_tables(rules: Rules, layout: Layout) -> Tables:
    """The tables for `charts.dense`, with unary rules folded into the others."""
    (parent, left, right, probability), (*_, s, v, doublings) = rules, layout
    states, preterminals = np.array(layout.states), np.array(layout.preterminals)
    k, is_binary = len(states), right != NONE
    cell = jnp.searchsorted(states, parent), left, right
    binary = jnp.zeros((k, s, s)).at[cell].add(probability * is_binary, mode="drop")
    unary = jnp.zeros((s, s + v)).at[parent, left].add(probability * ~is_binary)

    # Chains of unary rules sum to I + U + U² + … = (I + U)(I + U²)(I + U⁴)…. Unlike an
    # inverse, the product is exactly 0 where there is no chain.
    def double(both: tuple, _: None) -> tuple:
        chains, power = both
        return (chains + chains @ power, power @ power), None

    with jax.default_matmul_precision("highest"):
        start = jnp.eye(s), unary[:, :s]
        (chains, _), _ = jax.lax.scan(double, start, length=doublings)
        down = chains[:, np.concatenate([states, preterminals])]
        emissions = unary[preterminals, s:].T
        grammar = dense.Grammar(down[0, :k], down.T @ binary @ down, emissions)
        return Tables(grammar, emissions @ down[0, k:])


def of_tables(tables: Tables, terminals: Sequence[str]) -> PCFG:
    """The rules of a chart's tables. Of many millions, the least likely are missing.

    The states are NT-0, NT-1… and the preterminals T-0, T-1…. A factored grammar has
    none, so L-7 and R-7 stand for the words that are NT-7's left and right children.
    """
    root, rules, emissions = map(np.asarray, tables.grammar)
    k, v = len(root), len(terminals)
    if isinstance(tables.grammar, factored.Grammar):
        names = [f"{side}-{i}" for side in "LR" for i in range(k)]
        binary = _multiplied_out(rules, emissions.sum(0))
        emissions = (emissions / emissions.sum(0).clip(1e-30)).reshape(-1, 2 * k)
    else:
        names = [f"T-{i}" for i in range(emissions.shape[1])]
        binary = *(1 + np.indices(rules.shape)), rules
    symbols = ("ROOT", *map(label, range(k)), *names)
    s, words = len(symbols), np.argsort(-emissions[:v], 0)[: _MOST_RULES // len(names)]
    parts = [
        (0, 1 + np.arange(k), NONE, root),
        (0, s + np.arange(v), NONE, tables.single[:v]),
        binary,
        (np.arange(k + 1, s), s + words, NONE, np.take_along_axis(emissions, words, 0)),
    ]
    columns = zip(*(np.broadcast_arrays(*part) for part in parts))
    found = Rules(*(np.concatenate(each, axis=None) for each in columns))
    return PCFG(symbols, tuple(terminals), found)


def _multiplied_out(phrases: np.ndarray, words: np.ndarray) -> tuple:
    """A factored grammar's binary rules, given each side's probability of a word."""
    k = len(phrases)
    sides = np.concatenate([phrases, words[None]])  # [child, side, parent]
    best = np.argsort(-sides, 0)[: math.isqrt(_MOST_RULES // k)]
    odds = np.take_along_axis(sides, best, 0)
    child = 1 + np.where(best < k, best, k + np.arange(2 * k).reshape(2, k))
    probability = odds[:, None, 0] * odds[:, 1]
    return 1 + np.arange(k), child[:, None, 0], child[:, 1], probability
