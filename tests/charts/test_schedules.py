import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from spectral_jax.charts import schedules
from spectral_jax.errors import InputError
from tests import lowering


def cubes(x, times):
    return (x**3).sum(1) * times


def looped_cubes(x, times):
    """A traced bound, which reverse mode cannot go through."""
    return lax.fori_loop(0, times, lambda _, y: y + (x**3).sum(1), jnp.zeros(len(x)))


def test_a_hand_written_gradient_gets_every_derivative():
    both = schedules.with_derivatives(
        lambda x, times: (looped_cubes(x, times), 3 * times * x**2),
        lambda x, times: (cubes(x, times), 3 * times * x**2),
    )
    total = jax.jit(schedules.with_gradient(looped_cubes, both))
    x = jnp.arange(4.0).reshape(2, 2)
    twice = lambda f: jax.jacrev(jax.jacrev(f))  # noqa: E731
    for derivative in (jax.jacfwd, jax.jacrev, jax.hessian, twice):
        np.testing.assert_allclose(derivative(total)(x, 2), derivative(cubes)(x, 2))


def test_only_a_cpu_is_given_the_cpu_schedule():
    once = jax.jit(lambda x: lax.fori_loop(0, 3, lambda _, y: 2 * y, x))

    def chosen(x, schedule="auto"):
        nested = lambda x: lax.fori_loop(0, 3, lambda _, y: once(y), x)  # noqa: E731
        return schedules.choose(schedule, nested, once, x)

    assert [chosen(1.0, each) for each in ("auto", "cpu", "wide")] == [512, 512, 8]
    assert lowering.loop_depth(chosen, 1.0, platform="cpu") == 2
    lowering.assert_no_nested_loops(chosen, 1.0)
    with pytest.raises(InputError, match="auto, cpu or wide"):
        chosen(1.0, "gpu")
