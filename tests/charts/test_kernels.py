"""Each CPU kernel against its plain form, on sentences too long to enumerate."""

import functools

import jax
import numpy as np
import pytest

from spectral_jax.charts import dense, dependencies, factored, headed, spans
from spectral_jax.charts.dependencies import Scores
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.errors import InputError
from tests import lowering

# The longest sentence stops short of the width, and takes several blocks of spans.
N, LENGTHS = 22, np.array([21, 0, 13, 1, 2, 18, 7])


def scores(seed, *shape):
    """Normal scores, of which a few are forbidden."""
    random = np.random.default_rng(seed)
    values = random.standard_normal((len(LENGTHS), *shape), np.float32)
    values[2:, 1:][random.random(values[2:, 1:].shape) < 0.03] = -np.inf
    return values


def weights(*shapes):
    random = np.random.default_rng(0)
    return [random.random(each, np.float32) / each[0] for each in shapes]


SPANS, WORDS = scores(0, N, N), np.random.default_rng(1).integers(5, size=(7, N))
ARCS = Scores(scores(1, N, N), scores(2, N))
PARTS = Scores(*ARCS[:2], scores(3, N, 2, 2), scores(4, N, 2, 2), SPANS)
FACTORED = factored.Grammar(*weights((70,), (70, 2, 70), (5, 2, 70)))
DENSE = dense.Grammar(*weights((3,), (3, 7, 7), (5, 4)))


def gradient(module):
    def of(grammar, words, lengths, scores, **options):
        def total(grammar, scores):
            totals = module.log_partition(grammar, words, lengths, scores, **options)
            return (totals * np.arange(1, len(lengths) + 1)).sum()

        return jax.grad(total, (0, 1))(grammar, scores)

    return jax.jit(of, static_argnames=("schedule", "precision"))


CALLS = {
    "spans": (spans.expectations, SPANS, LENGTHS),
    "best spans": (spans.best, SPANS, LENGTHS),
    "valence": (dependencies.expectations, PARTS, LENGTHS),
    "best heads": (dependencies.best, ARCS, LENGTHS),
    "headed": (
        functools.partial(headed.expectations, order="both", head_choice=True),
        PARTS,
        LENGTHS,
    ),
    "factored": (factored.posterior, FACTORED, WORDS, LENGTHS, SPANS),
    "dense": (gradient(dense), DENSE, WORDS, LENGTHS, SPANS),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_kernel_gives_what_the_plain_form_does(name):
    function, *arguments = CALLS[name]
    found, expected = (
        jax.tree.leaves(function(*arguments, schedule=each)) for each in ("cpu", "wide")
    )
    for actual, wanted in zip(found, expected, strict=True):
        assert np.isfinite(wanted).all() and (wanted[wanted > LOG_ZERO] != 0).any()
        np.testing.assert_allclose(actual, wanted, rtol=2e-4, atol=5e-5)


@pytest.mark.parametrize("schedule", ["cpu", "wide"])
@pytest.mark.parametrize("name", CALLS)
def test_an_empty_batch_gives_empty_results(name, schedule):
    function, *arguments = CALLS[name]
    run = functools.partial(function, schedule=schedule)
    is_batched = lambda x: x.shape[:1] == LENGTHS.shape  # noqa: E731
    empty = jax.tree.map(lambda x: x[:0] if is_batched(x) else x, arguments)
    full = jax.eval_shape(run, *arguments)
    for found, like in zip(*map(jax.tree.leaves, (run(*empty), full)), strict=True):
        assert found.shape == ((0, *like.shape[1:]) if is_batched(like) else like.shape)
        assert not found.any()  # Counts and gradients of no sentences are 0.


@pytest.mark.parametrize(("module", "grammar"), [(factored, FACTORED), (dense, DENSE)])
def test_an_accelerator_multiplies_at_the_precision_asked_for(module, grammar):
    def is_exact(**options):
        def both(*arguments):
            found = module.posterior(*arguments, **options)
            return found, gradient(module)(*arguments, **options)

        text = lowering.lower(both, grammar, WORDS, LENGTHS, SPANS, platform="tpu")
        return {"HIGHEST" in x for x in text.as_text().splitlines() if "dot_gen" in x}

    assert is_exact() == {True} and is_exact(precision="default") == {False}
    with pytest.raises(InputError, match="highest or default"):
        is_exact(precision="half")
