import itertools

import jax
import numpy as np
import pytest
import scipy.special

import spectral_jax as sj
from spectral_jax.discriminative import analyses, learning, network, packing
from spectral_jax.discriminative.analyses import Analysis
from spectral_jax.discriminative.network import Dropout, Inputs

D = 3


def example(random, n):
    """A sentence with a random analysis, whose first features count from 1."""
    features = np.stack([np.arange(1, n + 1), random.integers(1, 9, n)], 1)
    phrases = (random.random((n, n)) < 1 / n) & (np.add.outer(range(n), range(n)) < n)
    heads = np.array([random.integers(i) if i else -1 for i in range(n)])
    classes = random.integers(2, size=(3, n))
    analysis = Analysis(phrases, random.integers(2, size=(n, n)), heads, *classes)
    return Inputs(features, random.normal(size=(n, 2)).astype(np.float16)), analysis


def slow_loss(weights, inputs, analysis):
    """One sentence's loss, a token and a span at a time."""
    n, sigmoid = len(inputs.features), scipy.special.expit

    def dense(name, x):
        return x @ weights[name] + weights[f"{name} bias"]

    def lstm(name, tokens):
        state = cell = np.zeros(D)
        for x in tokens:
            gates = dense(name, x) + state @ weights[f"{name} state"]
            write, forget, read, new = gates.reshape(4, D)
            cell = sigmoid(forget) * cell + sigmoid(write) * np.tanh(new)
            state = sigmoid(read) * np.tanh(cell)
            yield state

    def surprise(logits, right):
        return scipy.special.logsumexp(logits) - logits[right]

    x = weights["features"][inputs.features].sum(1) + dense("vectors", inputs.vectors)
    forward, backward = lstm("forward 0", x), list(lstm("backward 0", x[::-1]))[::-1]
    states = np.hstack([list(forward), backward])
    around = [np.zeros(2 * D), *states, np.zeros(2 * D)]
    gaps = [dense("span", np.append(a, b)) for a, b in itertools.pairwise(around)]
    total = 0
    for start, end in itertools.combinations(range(n + 1), 2):
        cell = start, end - start - 1
        span = gaps[start][:D] + gaps[end][D:] + weights["widths"][cell[1]]
        span = ((span - span.mean()) / np.sqrt(span.var() + 1e-5)).clip(0)
        total += surprise([0, *dense("phrase", span)], int(analysis.phrases[cell]))
        if analysis.phrases[cell]:
            total += 2 * surprise(dense("labels", span), analysis.labels[cell])
    arcs, relations = dense("arc", states).clip(0), dense("relation", states)
    for i, head in enumerate(analysis.heads):
        head = i if head < 0 else head
        logits = [
            dense("biaffine", arcs[i, :D]) @ arcs[j, D:] / D**0.5
            + dense("distance", arcs[i, :D])[2 * abs(j - i) + (j > i)]
            for j in range(n)
        ]
        arc = (relations[i, :D] + relations[head, D:]).clip(0)
        word = dense("word", states[i]).clip(0)
        total += surprise(logits, head) + surprise(
            dense("edges", arc), analysis.edges[i]
        )
        total += surprise(dense("tags", word), analysis.tags[i]) / 2
        total += surprise(dense("universal", word), analysis.universal[i]) / 2
    return total


def test_the_loss_of_a_packed_row_is_that_of_its_sentences_one_by_one():
    random = np.random.default_rng(0)
    classes = dict.fromkeys(["labels", *analyses.COLUMNS], 2)
    shapes = network.initial(0, D, 1, 9, 2, classes, heads=True)
    weights = {k: random.normal(size=x.shape).astype("f") for k, x in shapes.items()}
    examples = {n: example(random, n) for n in (1, 4, 6)}
    row = next(packing.rows(list(examples.values()), random))
    lengths = np.bincount(row["sentence"][row["sentence"] >= 0])
    assert set(lengths) == {1, 4, 6}
    expected = sum(slow_loss(weights, *examples[n]) for n in lengths)
    with jax.default_matmul_precision("highest"):
        found = learning.loss(weights, None, packing.stacked([row]), Dropout(0, 0, 0))
    assert found * packing.TOKENS == pytest.approx(expected, rel=1e-4)


def test_a_long_sentence_is_cropped_and_its_sampled_spans_stand_for_all():
    random = np.random.default_rng(0)
    long, starts = example(random, 90), set()
    for row in itertools.islice(packing.rows([long], random), 5):
        starts.add(start := row["features"][0, 0] - 1)
        assert row["weight"].sum() == pytest.approx(64 * 65 / 2)
        cells = zip(row["first"] + start, row["last"] - row["first"], row["phrases"])
        assert {(first, width) for first, width, is_one in cells if is_one} == {
            (first, width)
            for first, width in np.argwhere(long[1].phrases)
            if start <= first and first + width < start + 64
        }
        for i, head in enumerate(long[1].heads[start : start + 64]):
            assert row["heads"][i] == (i if head < 0 else max(head - start, -1))
    assert len(starts) > 1


@pytest.mark.parametrize(
    ("tree", "wrapper"),
    [
        ("(S (VP (VB Feed) (NP (NNS owls))))", ()),
        ("(VROOT (A+B (X a) (X b) (X c)) (C (X d)))", ("VROOT",)),
        ("( (NP (NP (NN owl))))", ("",)),
    ],
)
def test_a_tree_survives_being_numbered(tree, wrapper):
    (gold,) = sj.loads(tree)
    names = analyses.vocabularies([gold])
    assert names["wrapper"] == wrapper
    found = analyses.phrases(analyses.of_gold(gold, names), names)
    assert found == gold.tree[len(wrapper) :]


def test_a_tree_crosses_if_two_of_its_arcs_do():
    trees = 0
    for heads in itertools.product(range(-1, 4), repeat=4):
        above = list(range(4))
        for _ in heads:
            above = [heads[i] if i >= 0 else i for i in above]
        if heads.count(-1) == 1 and max(above) < 0:
            arcs = [sorted(arc) for arc in enumerate(heads)]
            pairs = itertools.product(arcs, arcs)
            assert analyses.crosses(heads) == any(
                a < c < b < d for (a, b), (c, d) in pairs
            )
            trees += 1
    assert trees == 4**3


def test_the_schedule_follows_from_what_there_is_to_learn_from():
    def sources(*sizes):
        rounds = learning.schedule(*sizes, encoder=False)
        assert {sum(each[:3]) for each in rounds} == {8}
        return "".join("t" if r.teachers else "s" if r.own else "g" for r in rounds)

    assert sources(True, 0, 50_000) == "ttt"
    assert sources(True, 60, 50_000) == "ttgss"
    assert sources(True, 4000, 50_000) == "ttggss"
    assert sources(False, 180_000, 0) == "g" * 18
