import functools
import itertools
import types

import jax
import numpy as np
import pytest
import scipy.special

import spectral_jax as sj
from spectral_jax.discriminative import decoding, examples, learning, network, packing
from spectral_jax.discriminative.network import Dropout
from tests import lowering

D = 3


def example(random, n):
    """A sentence with a random analysis, whose first features count from 1."""
    features = np.stack([np.arange(1, n + 1), random.integers(1, 9, n)], 1)
    phrases = (random.random((n, n)) < 1 / n) & (np.add.outer(range(n), range(n)) < n)
    return {
        "features": features,
        "vectors": random.normal(size=(n, 2)).astype(np.float16),
        "phrases": phrases,
        "labels": random.integers(2, size=(n, n)),
        "heads": np.array([random.integers(i) if i else 0 for i in range(n)]),
        **{name: random.integers(2, size=n) for name in examples.COLUMNS},
    }


def random_weights(random):
    classes = dict.fromkeys(["labels", *examples.COLUMNS], 2)
    shapes = network.initial(0, D, 1, 9, 2, classes, heads=True)
    return {k: random.normal(size=x.shape).astype("f") for k, x in shapes.items()}


def slow_loss(weights, example):
    """One sentence's loss, a token and a span at a time."""
    inputs = analysis = types.SimpleNamespace(**example)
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
    weights, some = random_weights(random), {n: example(random, n) for n in (1, 4, 6)}
    row = next(packing.rows(list(some.values()), random))
    lengths = np.bincount(row["sentence"][row["sentence"] >= 0])
    assert set(lengths) == {1, 4, 6}
    expected = sum(slow_loss(weights, some[n]) for n in lengths)
    with jax.default_matmul_precision("highest"):
        batch = {name: x[None] for name, x in row.items()}
        found = learning.loss(weights, None, batch, Dropout(0, 0, 0))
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
            for first, width in np.argwhere(long["phrases"])
            if start <= first and first + width < start + 64
        }
        for i, head in enumerate(long["heads"][start : start + 64]):
            assert row["heads"][i] == max(head - start, -1)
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
    names = examples.vocabularies([gold])
    assert names["wrapper"] == wrapper
    found = examples.phrases(examples.annotation(gold, names), names)
    assert found == gold.tree[len(wrapper) :]


def test_recombined_trees_are_those_that_the_gold_rules_generate():
    gold = sj.loads(
        "(S (NP (D a) (N b)) (VP (V c) (NP (N d))))\n"
        "(S (NP (NP (N e)) (PP (P f) (NP (D g) (N h)))) (VP (V i)))"
    )
    names, letters = examples.vocabularies(gold), "abcdefghi"

    def rules(words, tags, tree):
        """Each phrase's label with its children: phrases, and tagged words."""
        stack = [(i, i + 1, pair) for i, pair in enumerate(zip(words, tags))]
        for label, start, end, _ in sorted(tree, key=lambda p: p.end - p.start):
            inside = sorted(x for x in stack if start <= x[0] < end)
            assert (inside[0][0], inside[-1][1]) == (start, end)
            stack = [x for x in stack if x not in inside] + [(start, end, label)]
            yield label, *(x[2] for x in inside)

    def numbered(each):
        numbers = np.array([[letters.index(word)] for word in each.words])
        inputs = {"features": numbers, "vectors": -numbers}
        return inputs | examples.annotation(each, names)

    known = {rule for each in gold for rule in rules(each.words, each.tags, each.tree)}
    endless = examples.recombined(list(map(numbered, gold)), np.random.default_rng(0))
    texts = set()
    for each in itertools.islice(endless, 60):
        assert np.array_equal(each["vectors"], -each["features"])
        texts.add(words := "".join(letters[i] for i in each["features"][:, 0]))
        tags = [names["tags"][i] for i in each["tags"]]
        assert set(rules(words, tags, examples.phrases(each, names))) <= known
    assert len(texts) > 20 and {"abcd", "efghi"} < texts


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_learning_and_decoding_lower_for_accelerators_in_single_precision(platform):
    random = np.random.default_rng(0)
    weights, row = (
        random_weights(random),
        next(packing.rows([example(random, 5)], random)),
    )
    batch = {name: x[None] for name, x in row.items()}
    decode = functools.partial(decoding.predict, crossing=platform == "tpu")
    for function, *arguments in [
        (jax.grad(learning.loss), jax.random.key(0), batch, Dropout(0.1, 0.1, 0.1)),
        (decode, batch, np.array([5]), 0.45, True),
    ]:
        text = lowering.lower(
            function, weights, *arguments, platform=platform
        ).as_text()
        assert "f64" not in text and "callback" not in text


def test_a_tree_crosses_if_two_of_its_arcs_do():
    trees = 0
    for heads in itertools.product(range(-1, 4), repeat=4):
        above = list(range(4))
        for _ in heads:
            above = [heads[i] if i >= 0 else i for i in above]
        if heads.count(-1) == 1 and max(above) < 0:
            arcs = [sorted(arc) for arc in enumerate(heads)]
            pairs = itertools.product(arcs, arcs)
            assert examples.crosses(heads) == any(
                a < c < b < d for (a, b), (c, d) in pairs
            )
            trees += 1
    assert trees == 4**3


def test_the_schedule_follows_from_what_there_is_to_learn_from():
    def sources(*sizes):
        rounds = learning.schedule(*sizes, encoder=False)
        return "".join(each.sources[-1][0] for each in rounds)

    assert sources(True, 0, 50_000) == "ttt"
    assert sources(True, 60, 50_000) == "ttgooo"
    assert sources(True, 4000, 50_000) == "ttggooo"
    assert sources(False, 180_000, 0) == "g" * 18
