import numpy as np
import pytest

from spectral_jax import columns
from spectral_jax.columns import ragged
from spectral_jax.corpus import punctuation, sample
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

MIXED = [
    *sample.treebank(3),
    Sentence(()),
    Sentence(("owls", "hunt"), place="a.txt:2"),
    Sentence(("a", "b"), ("X", "Y"), ("N", "V"), ("_", "F"), None, (1, -1), ("s", "r")),
    Sentence(("a",), conll=("# text = a", "1\ta" + "\t_" * 8)),
]


def test_columns_give_back_the_sentences_and_their_places():
    held = columns.of(MIXED)
    assert list(held) == MIXED
    assert [each.place for each in held] == [each.place for each in MIXED]
    assert columns.of(held) is held
    assert list(columns.of([])) == list(columns.concatenate([])) == []


@pytest.mark.parametrize("index", [0, -2, slice(2, 5), slice(None, None, -2), slice(0)])
def test_columns_are_indexed_as_a_list_is(index):
    assert columns.of(MIXED)[index] == MIXED[index]


def test_taking_and_joining_keep_every_field():
    held = columns.of(MIXED)
    assert held.take([5, 0, 5]) == [MIXED[5], MIXED[0], MIXED[5]]
    assert held.take(held.lengths == 2) == MIXED[4:6]
    assert held[4:] + MIXED[:4] + held[:1] == MIXED[4:] + MIXED[:4] + MIXED[:1]


def test_a_parse_replaces_every_analysis():
    held = columns.of(MIXED)
    assert held.with_parse() == [each.with_parse() for each in MIXED]
    chain = held.with_parse(heads=ragged.positions(held.offsets) - 1)
    assert chain[5] == MIXED[5].with_parse(heads=(-1, 0))


def test_a_compact_table_is_in_order_of_first_use():
    ids, table = columns.intern("abcd").take(np.array([3, 1, 3])).compact()
    assert (ids.tolist(), table.tolist()) == ([0, 1, 0], ["d", "b"])


def test_restoring_heads_appends_no_python_number_to_a_narrow_array(monkeypatch):
    append = np.append

    def strict(array, values):  # From 2.6 on, NumPy warns where these two differ.
        assert append(array, values).dtype == np.result_type(array, values)
        return append(array, values)

    monkeypatch.setattr(np, "append", strict)
    words = punctuation.Words.of_one([0, 2], 4)
    assert words.restore_heads(np.array([1, -1])).tolist() == [2, 0, -1, 2]


def test_other_things_are_not_taken_for_sentences():
    with pytest.raises(InputError, match="sentence 2 is a str"):
        columns.of([MIXED[0], "owls hunt"])
