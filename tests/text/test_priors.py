import dataclasses
import itertools

import jax
import numpy as np
import pytest

from spectral_jax import Sentence, batching
from spectral_jax.corpus import tagsets
from spectral_jax.models import preparation
from spectral_jax.text import priors

# Gaps:  0 a 1 b 2 c 3 d 4 e 5 's 6 g 7 h 8
LINE = """a - b c , " d ( e 's ) g " h ."""
MARKS, HYPHENS, PAIRS = {3, 4, 6}, {1}, [(3, 7), (4, 6)]

DEFINITIONS = {
    priors.broken: lambda i, j: any(i < m < j for m in MARKS) and j not in MARKS | {8},
    priors.crosses_top: lambda i, j: i < 5 < j and (i, j) != (0, 8),
    priors.crosses_enclosure: lambda i, j: any(
        i < a < j < b or a < i < b < j for a, b in PAIRS
    ),
    priors.starts_at_clitic: lambda i, j: i == 5 and j > 6,
    priors.cuts_compound: lambda i, j: (
        bool({i, j} & HYPHENS) and not set(range(i + 1, j)) <= HYPHENS
    ),
}


@pytest.mark.parametrize("cue", DEFINITIONS)
def test_each_cue_marks_the_spans_of_its_definition(cue):
    prepared = preparation.Preparation("induced", tagsets.TagSet("", {}), {" ": "C"})
    texts = prepared.texts([Sentence(("x",)), Sentence(tuple(LINE.split()))])
    texts = dataclasses.replace(texts, top=np.array([0, 5]))
    cues = priors.cues(texts, batching.Batch([1], 10, 2))
    found = cue(cues)
    for i, j in itertools.combinations(range(9), 2):
        assert found[0, i, j - i - 1] == DEFINITIONS[cue](i, j), (i, j)
    np.testing.assert_array_equal(jax.jit(cue)(cues), found)
