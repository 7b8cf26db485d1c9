"""EVALB's parameter files."""

import collections
import dataclasses
import itertools
from typing import Any

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Strings
from spectral_jax.corpus import lines
from spectral_jax.errors import InputError

Pairs = frozenset[tuple[str, ...]]


@dataclasses.dataclass(frozen=True)
class Parameters:
    """One field for each keyword, with the defaults that EVALB has without a file."""

    debug: int = 0
    max_error: int = 10
    cutoff_len: int = 40
    labeled: int = 1
    delete_label: frozenset[str] = frozenset()
    delete_label_for_length: frozenset[str] = frozenset()
    quote_label: frozenset[str] = frozenset()
    eq_label: Pairs = frozenset()
    eq_word: Pairs = frozenset()


COLLINS = Parameters(
    delete_label=frozenset({"TOP", "-NONE-", ",", ":", "``", "''", "."}),
    delete_label_for_length=frozenset({"-NONE-"}),
    eq_label=frozenset({("ADVP", "PRT")}),
)


def read(path: str) -> Parameters:
    """The parameters in a file of keywords and values; `#` begins a comment line."""
    fields: dict[str, Any] = {}
    sets: dict[str, set] = collections.defaultdict(set)
    for place, line in lines.read(path):
        keyword, *values = lines.split(line) or ["#"]
        match keyword, values:
            case ("DEBUG" | "MAX_ERROR" | "CUTOFF_LEN" | "LABELED", [n]) if (
                n.isdecimal()
            ):
                fields[keyword.lower()] = int(n)
            case ("DELETE_LABEL" | "DELETE_LABEL_FOR_LENGTH" | "QUOTE_LABEL", [label]):
                sets[keyword.lower()].add(label)
            case ("EQ_LABEL" | "EQ_WORD", [first, second]):
                sets[keyword.lower()].add((first, second))
            case _ if not keyword.startswith("#"):
                raise InputError(
                    f"{place}: not an EVALB setting; expected a line such as "
                    "`CUTOFF_LEN 40`, `DELETE_LABEL TOP` or `EQ_LABEL ADVP PRT`"
                )
    fields.update({key: frozenset(each) for key, each in sets.items()})
    return Parameters(**fields)


def equivalents(label: str, pairs: Pairs) -> set[str]:
    """A label and those paired with it. As in EVALB, this is not transitive."""
    return {label}.union(*(pair for pair in pairs if label in pair))


def equal(first: Strings, second: Strings, pairs: Pairs) -> np.ndarray:
    """Where two columns are equal or equivalent."""
    both = columns.join([first, second, columns.intern(itertools.chain(*pairs))])
    size, n = np.int64(len(both.table)), len(first.ids)
    left, right = both.ids[:n], both.ids[n : 2 * n]
    a, b = both.ids[2 * n :].reshape(-1, 2).T
    listed = np.isin(left * size + right, np.r_[a * size + b, b * size + a])
    return (left == right) | listed
