"""The posteriors of `pcfg` for a treebank's grammar, with its thousands of rules.

The two charts, one of preterminals and one of phrases, are `[symbol, cell]`. Cells are
ordered by width, then start, then sentence, so the left children of a run of cells are
themselves a run, and so are their right children, parents and siblings. The passes
visit one `TILE` of cells at a time, and their loop bounds and rules are data: one
compilation serves every length and binarisation.

Each cell holds values of at most 1 and a log scale, so long sentences stay in range.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.charts import forests, grammars, schedules
from spectral_jax.charts.semirings import LOG_ZERO

TILE = 64
_PAIRS, _RULES, _GROUPS = 128, 256, 32
"""The most that a chunk of rules holds, whose sums then stay in cache."""

_FUSED = 4
"""The rules in a group of `Products`, which are added up before they are stored."""


class Sums(NamedTuple):
    """Rules `target += probability · Σₖ first(k) · second(k)`, in chunks.

    Rules with the same `pair` of symbols share its sum. The chunks of kind `i` run from
    `bounds[i]` to the next bound.
    """

    first: Int[Array | np.ndarray, "chunks pairs"]
    second: Int[Array | np.ndarray, "chunks pairs"]
    pair: Int[Array | np.ndarray, "chunks rules"]
    target: Int[Array | np.ndarray, "chunks rules"]
    probability: Float[Array | np.ndarray, "chunks rules"]
    bounds: Int[Array | np.ndarray, " 3"]


class Products(NamedTuple):
    """Likewise for rules whose `second` symbol is a preterminal, and so has one `k`."""

    first: Int[Array | np.ndarray, "chunks fused groups"]
    second: Int[Array | np.ndarray, "chunks fused groups"]
    probability: Float[Array | np.ndarray, "chunks fused groups"]
    target: Int[Array | np.ndarray, "chunks groups"]
    bounds: Int[Array | np.ndarray, " 3"]


class Groups(NamedTuple):
    """The symbol of each row of the two charts, and the rules as each pass needs them.

    Rules of kind 0 have their `second` symbol on the right, and of kind 1 on the left.
    """

    preterminals: Int[Array | np.ndarray, " t"]
    phrases: Int[Array | np.ndarray, " p"]
    two_words: Products
    upwards: tuple[Sums, Products]
    down_to_phrases: tuple[Sums, Products]
    down_to_words: tuple[Sums, Products]


class Layout(NamedTuple):
    """Where the spans of `b` sentences, each padded to `n` words, lie in a chart."""

    n: Any
    b: Any

    def cell(self, width: Any, start: Any = 0, sentence: Any = 0) -> Any:
        """A span's column. A spare tile at either end lets any window overhang."""
        narrower = (width - 1) * self.n - (width - 1) * (width - 2) // 2
        return TILE + (narrower + start) * self.b + sentence

    def count(self, width: Any) -> Any:
        """How many cells have this width."""
        return (self.n - width + 1) * self.b

    def size(self) -> Any:
        """The fewest columns that a chart needs."""
        return self.cell(self.n + 1) + TILE

    def spans(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The width, start and sentence of some columns: the inverse of `cell`."""
        width = np.searchsorted(self.cell(np.arange(1, self.n + 1)), cells, "right")
        start, sentence = np.divmod(cells - self.cell(width), self.b)
        return width, start, sentence


class Chart(NamedTuple):
    """The inside probability of a symbol in a cell is `inside * exp(log_scale)`."""

    inside: Float[Array, "s c"]
    log_scale: Float[Array, " c"]
    posterior: Float[Array, "s c"]


def group(rules: tuple, preterminal: Bool[np.ndarray, " s"]) -> Groups:
    """The `pcfg.Rules` by kind. Most have a preterminal child, and so one split."""
    parent, left, right, probability = map(np.asarray, rules)
    row = np.where(preterminal, preterminal.cumsum(), (~preterminal).cumsum()) - 1
    # Each rule twice: with its right child as the second symbol, and then its left.
    kind, parent = np.repeat([0, 1], len(parent)), np.tile(row[parent], 2)
    child, sibling = np.append(left, right), np.append(right, left)
    word, beside_word = preterminal[child], preterminal[sibling]
    up = kind, row[child], row[sibling], parent, np.tile(probability, 2)
    down = kind, parent, row[sibling], row[child], np.tile(probability, 2)
    # Spare rows round the charts' heights, so that like grammars compile alike.
    symbols = [np.flatnonzero(each) for each in (preterminal, ~preterminal)]
    spare = [
        np.full(-len(each) % 32 if len(each) else 32, len(row)) for each in symbols
    ]
    return Groups._make(
        [
            *map(np.append, symbols, spare),
            _products(up, word & beside_word & (kind == 0)),
            (
                _sums(up, ~word & ~beside_word & (kind == 0)),
                _products(up, ~word & beside_word),
            ),
            (_sums(down, ~word & ~beside_word), _products(down, ~word & beside_word)),
            (_sums(down, word & ~beside_word), _products(down, word & beside_word)),
        ]
    )


@jax.jit
def inside_outside(
    groups: Groups,
    root: Float[Array, " s"],
    words: Float[Array, "s w"],
    whole: Bool[Array, " c"],
    layout: Layout,
) -> tuple[Chart, Chart]:
    """The posteriors of preterminals and of phrases; zeros without a derivation.

    All are NaN if a probability is, or if the layout does not fit the charts.

    Args:
      groups: The binary rules, from `group`.
      root: Each symbol's probability of being the root.
      words: A chart, or its first columns, that is zero but for each word's probability
        under each preterminal, in the cells of width 1.
      whole: The cells that span a whole sentence.
      layout: The batch's dimensions.
    """
    tables = groups.two_words, *groups.upwards
    valid = grammars.are_weights(root, words, *(each.probability for each in tables))
    valid &= (layout.size() <= len(whole)) & (layout.cell(2) + TILE <= words.shape[1])
    layout = Layout(jnp.where(valid, layout.n, 0).astype(int), layout.b.astype(int))
    words = words.take(groups.preterminals, axis=0, fill_value=0)
    words, sizes = _rescale(words, jnp.zeros_like(words[0]))
    start = (
        jnp.zeros((len(groups.phrases), len(whole)), words.dtype),
        jnp.pad(sizes, (0, len(whole) - len(sizes)), constant_values=LOG_ZERO),
    )
    fill = functools.partial(_inside, groups, words, layout)
    phrases, log_scale = _each_tile(layout, fill, start, lambda i: i + 1)

    def seed(symbols: Any, inside: Array) -> Array:
        own = root.take(symbols, fill_value=0).astype(inside.dtype)
        total = jnp.matmul(own, inside, precision="highest")
        return own[:, None] * jnp.where(whole[: len(total)] & (total > 0), 1 / total, 0)

    down = functools.partial(_outside, words, phrases, log_scale, layout)
    above = _each_tile(
        layout,
        lambda width, at, chart: down(groups.down_to_phrases, chart, width, at, chart),
        seed(groups.phrases, phrases),
        lambda i: layout.n + 1 - i,
    )
    below = jax.lax.fori_loop(
        0,
        (layout.count(1) + TILE - 1) // TILE,
        lambda i, chart: down(groups.down_to_words, above, 1, i * TILE, chart),
        seed(groups.preterminals, words),
    )
    return (
        Chart(words, sizes, schedules.guard(valid, words * below)),
        Chart(phrases, log_scale, schedules.guard(valid, phrases * above)),
    )


def _inside(
    groups: Groups,
    words: Array,
    layout: Layout,
    width: Array,
    offset: Array,
    state: Any,
) -> tuple[Array, Array]:
    """The chart with one more tile: α(a) = Σ p(a → b c) α(b, left) α(c, right)."""
    chart, log_scale = state

    def children(split: Any) -> tuple[Array, Array, Array]:
        left = layout.cell(split) + offset
        right = layout.cell(width - split, split) + offset
        return left, right, _window(log_scale, left) + _window(log_scale, right)

    def factors(one: Array, other: Array, kind: Array, k: Any) -> tuple[Array, Array]:
        """The two children's values, where the second is `k` words wide."""
        left, right, size = children(jnp.where(kind, k, width - k))
        first, second = jnp.where(kind, right, left), jnp.where(kind, left, right)
        return _window(one, first) * jnp.exp(size - top), _window(other, second)

    top = jax.lax.fori_loop(
        1,
        width,
        lambda split, top: jnp.maximum(top, children(split)[2]),
        jnp.full(TILE, LOG_ZERO, chart.dtype),
    )
    total, (sums, products) = jnp.zeros_like(chart[:, :TILE]), groups.upwards
    of = functools.partial(functools.partial, factors)
    total = _add_products(
        total, groups.two_words, of(words, words), lambda _: width == 2
    )
    total = _add_products(total, products, of(chart, words), lambda _: width > 2)
    total = _add_sums(total, sums, of(chart, chart), lambda _: width - 2)
    live = offset + jnp.arange(TILE) < layout.count(width)
    values, size = _rescale(jnp.where(live, total, 0), top)
    here = layout.cell(width) + offset
    return _put(chart, values, here), _put(log_scale, size, here)


def _outside(
    words: Array,
    phrases: Array,
    log_scale: Array,
    layout: Layout,
    rules: tuple[Sums, Products],
    parents: Array,
    width: Any,
    offset: Array,
    chart: Array,
) -> Array:
    """The chart with one more tile: β(b) = Σ p(a → b c) β(a, parent) α(c, sibling).

    Likewise for right children. Each β is kept times `exp(log_scale)`, over the
    sentence's probability.
    """
    here = layout.cell(width) + offset
    start = (offset + jnp.arange(TILE)) // layout.b
    room = layout.n - width - start

    def factors(inside: Array, kind: Array, k: Any) -> tuple[Array, Array]:
        """The parent's and the sibling's values, where that is `k` words wide."""
        parent = layout.cell(width + k, -k * kind) + offset
        sibling = layout.cell(k, jnp.where(kind, -k, width)) + offset
        above = _window(log_scale, parent)
        size = _window(log_scale, here) + _window(log_scale, sibling) - above
        fits = (k <= jnp.where(kind, start, room)) & (above > LOG_ZERO)
        weight = jnp.where(fits, jnp.exp(size), 0)
        return _window(parents, parent) * weight, _window(inside, sibling)

    def widest(kind: Array) -> Array:
        return jnp.where(kind, jnp.minimum(start[-1], layout.n - width), room[0])

    total = _add_sums(
        _window(chart, here), rules[0], functools.partial(factors, phrases), widest
    )
    total = _add_products(total, rules[1], functools.partial(factors, words), widest)
    return _put(chart, jnp.where(room >= 0, total, _window(chart, here)), here)


def _add_sums(total: Array, rules: Sums, factors: Callable, widest: Callable) -> Array:
    """`total` plus the rules, over `factors(kind, k)` from 2 to `widest(kind)`."""

    def add(kind: Array, chunk: list[Array], total: Array) -> Array:
        first, second, pair, target, probability = chunk

        def add_pairs(k: Array, sums: Array) -> Array:
            one, other = factors(kind, k)
            return sums + _rows(one, first) * _rows(other, second)

        sums = jnp.zeros((_PAIRS, TILE), total.dtype)
        found = _rows(jax.lax.fori_loop(2, widest(kind) + 1, add_pairs, sums), pair)
        return total.at[target].add(probability.astype(total.dtype)[:, None] * found)

    return _each_chunk(rules, lambda kind: widest(kind) > 1, add, total)


def _add_products(
    total: Array, rules: Products, factors: Callable, fits: Callable
) -> Array:
    """`total` plus the rules of each kind that `fits`, with `factors(kind, 1)`."""

    def add(kind: Array, chunk: list[Array], total: Array) -> Array:
        one, other = factors(kind, 1)
        terms = (
            probability.astype(total.dtype)[:, None] * _rows(one, b) * _rows(other, c)
            for b, c, probability in zip(*chunk[:3])
        )
        return total.at[chunk[3]].add(functools.reduce(jnp.add, terms))

    return _each_chunk(rules, lambda kind: fits(kind) > 0, add, total)


def _each_chunk(rules: Any, needed: Callable, add: Callable, total: Array) -> Array:
    *columns, bounds = rules

    def step(chunk: Array, total: Array) -> Array:
        kind = (chunk >= bounds[1]).astype(int)
        return add(kind, [column[chunk] for column in columns], total)

    first, last = bounds[1 - needed(jnp.array(0))], bounds[1 + needed(jnp.array(1))]
    return jax.lax.fori_loop(first, last, step, total)


def _each_tile(layout: Layout, fill: Callable, state: Any, widths: Callable) -> Any:
    """The state after `fill(width, offset, state)` for `widths(1)`, `widths(2)`, …"""

    def widen(i: Array, state: Any) -> Any:
        tiles = (layout.count(widths(i)) + TILE - 1) // TILE
        return jax.lax.fori_loop(
            0, tiles, lambda j, s: fill(widths(i), j * TILE, s), state
        )

    return jax.lax.fori_loop(1, layout.n, widen, state)


def _sums(columns: tuple, chosen: np.ndarray) -> Sums:
    """Chunks of some rules, given by kind, two symbols, target and probability."""
    order = np.flatnonzero(chosen)[np.lexsort([x[chosen] for x in columns[2::-1]])]
    kind, first, second, target, probability = (each[order] for each in columns)
    pair = np.cumsum(np.diff([kind, first, second], prepend=-1).any(axis=0))
    cuts = [0]
    while (i := cuts[-1]) < len(kind):
        ends = pair.searchsorted(pair[i] + _PAIRS), kind.searchsorted(kind[i] + 1)
        cuts.append(min(i + _RULES, *ends))
    chunk = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
    begin, chunks = np.array(cuts)[chunk], forests.capacity(len(cuts), 64)
    pair, slot = pair - pair[begin], np.arange(len(kind)) - begin
    pairs = np.zeros((2, chunks, _PAIRS), np.int32)
    rules = np.zeros((2, chunks, _RULES), np.int32)
    weights = np.zeros((chunks, _RULES), probability.dtype)
    pairs[:, chunk, pair], rules[:, chunk, slot] = (first, second), (pair, target)
    weights[chunk, slot] = probability
    bounds = kind[cuts[:-1]].searchsorted([0, 1, 2]).astype(np.int32)
    return Sums(pairs[0], pairs[1], rules[0], rules[1], weights, bounds)


def _products(columns: tuple, chosen: np.ndarray) -> Products:
    """The same rules in groups of one target, and those in chunks of one kind."""
    order = np.flatnonzero(chosen)[np.lexsort([columns[i][chosen] for i in (3, 0)])]
    kind, first, second, target, probability = (each[order] for each in columns)
    key = kind << 32 | target
    slot = (np.arange(len(key)) - key.searchsorted(key)) % _FUSED
    groups = np.bincount(kind[slot == 0], minlength=2)
    bounds = np.cumsum([0, *-(-groups // _GROUPS)], dtype=np.int32)
    group = np.cumsum(slot == 0) - 1 + kind * (-groups[0] % _GROUPS)
    (chunk, group), chunks = (
        np.divmod(group, _GROUPS),
        forests.capacity(int(bounds[2]), 64),
    )
    symbols = np.zeros((3, chunks, _FUSED, _GROUPS), np.int32)
    weights = np.zeros(symbols.shape[1:], probability.dtype)
    symbols[:, chunk, slot, group] = first, second, target
    weights[chunk, slot, group] = probability
    return Products(symbols[0], symbols[1], weights, symbols[2, :, 0], bounds)


def _rescale(values: Array, log_scale: Array) -> tuple[Array, Array]:
    peak = values.max(axis=0)
    derived = (peak > 1e-30) & (log_scale > LOG_ZERO)
    return (
        jnp.where(derived, values / peak, 0),
        jnp.where(derived, log_scale + jnp.log(peak), LOG_ZERO),
    )


def _window(chart: Array, cell: Any) -> Array:
    return jax.lax.dynamic_slice_in_dim(chart, cell, TILE, axis=-1)


def _rows(window: Array, symbols: Array) -> Array:
    return window.at[symbols].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _put(chart: Array, values: Array, cell: Array) -> Array:
    return jax.lax.dynamic_update_slice_in_dim(chart, values, cell, axis=-1)
