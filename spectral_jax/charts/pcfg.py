"""Inside-outside for a sparse PCFG, such as a treebank's with its thousands of rules.

`log_partition` is the sum over trees, to differentiate. `inside_outside` is the fast
way to the posteriors on a CPU. Its chart is `[symbol, cell]`. Cells are ordered by
width, then start, then sentence, so the left children of a run of cells are themselves
a run, and so are their right children, parents and siblings. The passes visit one
`TILE` of cells at a time, and their loop bounds and rules are data: one compilation
serves every length, batch size and binarisation.

Each cell holds values of at most 1 and a log scale, so long sentences stay in range.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from spectral_jax import parallel
from spectral_jax.charts import forests, schedules, tensors
from spectral_jax.charts.tensors import EMPTY

TILE = 64
_PAIRS, _RULES = 128, 256
"""The most that a chunk of `Terms` holds, whose sums then stay in cache."""


class Rules(NamedTuple):
    """Rules `parent -> left right`."""

    parent: Int[Array | np.ndarray, " r"]
    left: Int[Array | np.ndarray, " r"]
    right: Int[Array | np.ndarray, " r"]
    probability: Float[Array | np.ndarray, " r"]


class Terms(NamedTuple):
    """The terms of `target += probability · Σ_k first(k) · second(k)`, in chunks.

    Rules with the same `pair` of symbols share its sum over `k`. The chunks of kind `i`
    run from `bounds[i]` to the next bound.
    """

    first: Int[Array | np.ndarray, "chunks pairs"]
    second: Int[Array | np.ndarray, "chunks pairs"]
    pair: Int[Array | np.ndarray, "chunks rules"]
    target: Int[Array | np.ndarray, "chunks rules"]
    probability: Float[Array | np.ndarray, "chunks rules"]
    bounds: Int[Array | np.ndarray, " kinds"]


class Groups(NamedTuple):
    """The rules as each pass needs them."""

    inside: Terms
    outside: Terms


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
        """Undoes `cell`: the width, start and sentence of some columns."""
        width = np.searchsorted(self.cell(np.arange(1, self.n + 1)), cells, "right")
        start, sentence = np.divmod(cells - self.cell(width), self.b)
        return width, start, sentence


class Chart(NamedTuple):
    """The inside probability of a symbol in a cell is `inside * exp(log_scale)`."""

    inside: Float[Array, "s c"]
    log_scale: Float[Array, " c"]
    posterior: Float[Array, "s c"]


@jax.jit
def log_partition(
    rules: Rules,
    root: Float[Array, " s"],
    words: Float[Array, "b n s"],
    lengths: Int[Array, " b"],
) -> Float[Array, " b"]:
    """The log probability of each sentence: `-inf` without a tree, NaN for bad input.

    `words` has each word's probability under each symbol. This is `tensors` with one
    state, so it has derivatives of every order, and takes n² · rules of memory.

    >>> rules = Rules(*np.array([[0, 0, 0], [0, 1, 1]]).T, np.array([0.2, 0.8]))
    >>> words = jnp.zeros((1, 4, 2)).at[..., 1].set(1)  # S -> S S | A A; A -> a
    >>> total = log_partition(rules, jnp.array([1.0, 0.0]), words, jnp.array([4]))
    >>> print(f"{jnp.exp(total[0]):.3f}")
    0.128
    """
    schedules.check_shapes(lengths, words=(words, (words.shape[1], len(root))))
    symbols, binary = jnp.stack(rules[:3], 1), rules.probability[:, None, None, None]

    def one(words: Array, length: Array) -> Array:
        positions = jnp.arange(len(words))
        lexical = jnp.where(positions[:, None] < length, words, 0)[..., None]
        grammar = tensors.Grammar(symbols, binary, lexical, root[:, None])
        total = tensors.log_partition(grammar, positions, length)
        return tensors.guarded(_are_probabilities(binary, lexical, root), total)

    return jax.vmap(one)(words, lengths)


def group(rules: Rules, preterminal: Bool[np.ndarray, " s"]) -> Groups:
    """Sorts rules by kind. Most have a preterminal child, and so only one split.

    A kind's bits say whether the right child is a preterminal and whether the left is;
    for the outside pass, whether the sibling is, whether the target is, and its side.
    """
    parent, left, right, probability = map(np.asarray, rules)
    kind = 2 * preterminal[left] + preterminal[right]
    mirrored = 4 + 2 * preterminal[right] + preterminal[left]
    to_left = kind, parent, right, left, probability
    to_right = mirrored, parent, left, right, probability
    return Groups(
        _terms(4, kind, left, right, parent, probability),
        _terms(8, *map(np.append, to_left, to_right)),
    )


@parallel.jit
def inside_outside(
    groups: Groups,
    root: Float[Array, " s"],
    words: Float[Array, "s w"],
    whole: Bool[Array, " c"],
    layout: Layout,
) -> Chart:
    """The posterior of every labelled span; zeros for a sentence with no derivation.

    All are NaN if a probability is, or if the layout does not fit the chart.

    Args:
      groups: The binary rules, from `group`.
      root: Each symbol's probability of being the root.
      words: A chart, or its first columns, that is zero but for each word's probability
        under each preterminal, in the cells of width 1.
      whole: The cells that span a whole sentence.
      layout: The batch's dimensions.
    """
    valid = _are_probabilities(groups.inside.probability, root, words)
    valid &= (layout.size() <= len(whole)) & (layout.cell(2) <= words.shape[1])
    layout = Layout(jnp.where(valid, layout.n, 0).astype(int), layout.b.astype(int))
    spare = 0, len(whole) - words.shape[1]
    words, sizes = _rescale(words, jnp.zeros_like(words[0]))
    start = (
        jnp.pad(words, ((0, 0), spare)),
        jnp.pad(sizes, spare, constant_values=EMPTY),
    )
    inside, log_scale = _inside(groups.inside, start, layout)
    total = jnp.matmul(root, inside, precision="highest")
    seed = (root[:, None] * jnp.where(whole & (total > 0), 1 / total, 0)).astype(
        words.dtype
    )
    outside = _outside(groups.outside, inside, log_scale, seed, layout)
    return Chart(
        inside, *(tensors.guarded(valid, x) for x in (log_scale, inside * outside))
    )


def _inside(terms: Terms, start: Any, layout: Layout) -> tuple[Array, Array]:
    def fill(width: Array, offset: Array, state: Any) -> Any:
        chart, log_scale = state

        def children(split: Array) -> tuple[Array, Array, Array]:
            left = layout.cell(split) + offset
            right = layout.cell(width - split, split) + offset
            return left, right, _window(log_scale, left) + _window(log_scale, right)

        def factors(_: Array, split: Array) -> tuple[Array, Array]:
            left, right, size = children(split)
            return _window(chart, left) * jnp.exp(size - top), _window(chart, right)

        def splits(kind: Array) -> tuple[Array, Array]:
            first, last = _widths(kind & 2, width - 1)
            shortest, longest = _widths(kind & 1, width - 1)
            first = jnp.maximum(first, width - longest)
            return first, jnp.minimum(last, width - shortest)

        top = jax.lax.fori_loop(
            1,
            width,
            lambda split, top: jnp.maximum(top, children(split)[2]),
            jnp.full(TILE, EMPTY, chart.dtype),
        )
        total = _add(jnp.zeros_like(chart[:, :TILE]), terms, factors, splits)
        live = offset + jnp.arange(TILE) < layout.count(width)
        values, size = _rescale(jnp.where(live, total, 0), top)
        here = layout.cell(width) + offset
        return _put(chart, values, here), _put(log_scale, size, here)

    return jax.lax.fori_loop(
        2, layout.n + 1, lambda w, state: _each_tile(layout, w, fill, state), start
    )


def _outside(
    terms: Terms, inside: Array, log_scale: Array, seed: Array, layout: Layout
) -> Array:
    """Outside probabilities times `exp(log_scale)`, over the sentence's probability."""

    def fill(width: Array, offset: Array, chart: Array) -> Array:
        here = layout.cell(width) + offset
        start = (offset + jnp.arange(TILE)) // layout.b
        room = layout.n - width - start

        def factors(kind: Array, other: Array) -> tuple[Array, Array]:
            """The cell is one child, and its sibling is `other` words wide."""
            on_left = kind < 4
            parent = layout.cell(width + other, jnp.where(on_left, 0, -other))
            sibling = layout.cell(other, jnp.where(on_left, width, -other)) + offset
            above = _window(log_scale, parent + offset)
            size = _window(log_scale, here) + _window(log_scale, sibling) - above
            fits = (other <= jnp.where(on_left, room, start)) & (above > EMPTY)
            weight = jnp.where(fits, jnp.exp(size), 0)
            return _window(chart, parent + offset) * weight, _window(inside, sibling)

        def siblings(kind: Array) -> tuple[Array, Array]:
            most = jnp.where(
                kind < 4, room[0], jnp.minimum(start[-1], layout.n - width)
            )
            return _widths(kind & 1, most * ((width == 1) == (kind & 2 > 0)))

        total = _add(_window(chart, here), terms, factors, siblings)
        return _put(chart, jnp.where(room >= 0, total, _window(chart, here)), here)

    return jax.lax.fori_loop(
        1,
        layout.n,
        lambda i, chart: _each_tile(layout, layout.n - i, fill, chart),
        seed,
    )


def _add(total: Array, terms: Terms, factors: Callable, limits: Callable) -> Array:
    """Adds the terms of each kind, over `factors(kind, k)` within `limits(kind)`."""

    def add_kind(kind: Array, total: Array) -> Array:
        low, high = limits(kind)

        def add_chunk(chunk: Array, total: Array) -> Array:
            first, second, pair, target, probability = (a[chunk] for a in terms[:5])

            def add_pairs(k: Array, sums: Array) -> Array:
                one, other = factors(kind, k)
                return sums + _rows(one, first) * _rows(other, second)

            sums = jnp.zeros((_PAIRS, TILE), total.dtype)
            sums = jax.lax.fori_loop(low, high + 1, add_pairs, sums)
            found = probability.astype(total.dtype)[:, None] * _rows(sums, pair)
            return total.at[target].add(found)

        begin, end = terms.bounds[kind], terms.bounds[kind + (low <= high)]
        return jax.lax.fori_loop(begin, end, add_chunk, total)

    return jax.lax.fori_loop(0, len(terms.bounds) - 1, add_kind, total)


def _terms(kinds: int, *columns: np.ndarray) -> Terms:
    """Chunks of rules, each given by kind, pair of symbols, target and probability."""
    order = np.lexsort(columns[2::-1])
    kind, first, second, target, probability = (each[order] for each in columns)
    pair = np.cumsum(np.diff([kind, first, second], prepend=-1).any(axis=0))
    cuts = [0]
    while (i := cuts[-1]) < len(kind):
        ends = pair.searchsorted(pair[i] + _PAIRS), kind.searchsorted(kind[i] + 1)
        cuts.append(min(i + _RULES, *ends))
    chunk = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
    begin, chunks = np.array(cuts)[chunk], forests.capacity(len(cuts), 128)
    pair, slot = pair - pair[begin], np.arange(len(kind)) - begin
    pairs = np.zeros((2, chunks, _PAIRS), np.int32)
    rules = np.zeros((2, chunks, _RULES), np.int32)
    weights = np.zeros((chunks, _RULES), probability.dtype)
    pairs[:, chunk, pair], rules[:, chunk, slot] = (first, second), (pair, target)
    weights[chunk, slot] = probability
    bounds = kind[cuts[:-1]].searchsorted(np.arange(kinds + 1)).astype(np.int32)
    return Terms(pairs[0], pairs[1], rules[0], rules[1], weights, bounds)


def _are_probabilities(*arrays: Any) -> Array:
    return jnp.stack([((each >= 0) & (each < jnp.inf)).all() for each in arrays]).all()


def _widths(preterminal: Array, room: Array) -> tuple[Array, Array]:
    """The least and the greatest width of a child."""
    return 2 - jnp.sign(preterminal), jnp.where(preterminal, jnp.minimum(room, 1), room)


def _each_tile(layout: Layout, width: Array, fill: Callable, state: Any) -> Any:
    tiles = (layout.count(width) + TILE - 1) // TILE
    return jax.lax.fori_loop(0, tiles, lambda i, s: fill(width, i * TILE, s), state)


def _rescale(values: Array, log_scale: Array) -> tuple[Array, Array]:
    peak = values.max(axis=0)
    derived = (peak > 1e-30) & (log_scale > EMPTY)
    return (
        jnp.where(derived, values / peak, 0),
        jnp.where(derived, log_scale + jnp.log(peak), EMPTY),
    )


def _window(chart: Array, cell: Array) -> Array:
    return jax.lax.dynamic_slice_in_dim(chart, cell, TILE, axis=-1)


def _rows(window: Array, symbols: Array) -> Array:
    return window.at[symbols].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _put(chart: Array, values: Array, cell: Array) -> Array:
    return jax.lax.dynamic_update_slice_in_dim(chart, values, cell, axis=-1)
