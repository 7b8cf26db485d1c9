import numpy as np
import pytest

from spectral_jax import InputError, batching, columns
from spectral_jax.columns.ragged import Rows


def test_a_vocabulary_has_the_commonest_first_and_ties_in_order():
    rows = [["b", "c", "a"], [], ["c", "b", "d", "c", "B"]]
    assert batching.vocabulary(rows) == ("c", "b", "B", "a", "d")
    assert batching.vocabulary(rows, min_count=2) == ("c", "b")
    assert batching.vocabulary(columns.intern("zbab").take(slice(1, None))) == (
        "b",
        "a",
    )
    assert batching.vocabulary([]) == ()


@pytest.mark.parametrize("shortest", [0, 1, 2, 12])
def test_every_row_is_in_one_batch_of_the_smallest_bucket_that_holds_it(shortest):
    lengths = np.random.default_rng(0).integers(21, size=100).tolist()
    found = batching.batches(lengths, lambda n: 40 // n, (5, 10, 15, 20, 41), shortest)
    by_length = sorted(range(100), key=lengths.__getitem__)
    order = [i for batch in found for i in batch.indices]
    assert order == [i for i in by_length if lengths[i] >= shortest]
    for batch in found:
        assert 0 < len(batch.indices) <= batch.size == 40 // batch.n
        assert all(batch.n - 5 < max(1, lengths[i]) <= batch.n for i in batch.indices)


def test_no_rows_make_no_batches_and_a_long_one_is_refused():
    assert batching.batches([], batching.fitting(100, 2)) == []
    with pytest.raises(InputError, match="601 words are past the limit of 600"):
        batching.batches([3, 601], batching.fitting(100, 2))


@pytest.mark.parametrize("kind", [list, Rows.of])
def test_padding_fills_short_and_spare_rows(kind):
    rows, batch = kind([[1, 2], [3], [], [4, 5, 6]]), batching.Batch([3, 2, 0], 3, 4)
    assert batch.pad(rows).tolist() == [[4, 5, 6], [0, 0, 0], [1, 2, 0], [0, 0, 0]]
    assert batch.pad(rows, float, extra=1).shape == (4, 4)
    for lengths in [2, 1, 0, 3], np.array([2, 1, 0, 3]):
        assert batch.take(lengths, fill=1).tolist() == [3, 0, 2, 1]
