import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from spectral_jax.charts import schedules
from spectral_jax.errors import InputError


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
    slope = lambda found, change: schedules.dot(found[1], change)  # noqa: E731
    total = jax.jit(schedules.with_slope(looped_cubes, both, slope))
    x = jnp.arange(4.0).reshape(2, 2)
    twice = lambda f: jax.jacrev(jax.jacrev(f))  # noqa: E731
    for derivative in (jax.jacfwd, jax.jacrev, jax.hessian, twice):
        np.testing.assert_allclose(derivative(total)(x, 2), derivative(cubes)(x, 2))


def test_auto_traces_only_the_schedule_of_the_default_device():
    traced = []

    def form(name):
        return lambda x: traced.append(name) or x

    @jax.jit
    def chosen(x):
        return schedules.choose("auto", form("cpu"), form("wide"), x)

    for platform in ("cpu", "gpu", "tpu"):
        with jax.default_device(platform):
            chosen.trace(1.0)
    assert traced == ["cpu", "wide", "wide"]


def test_an_unknown_schedule_is_refused():
    with pytest.raises(InputError, match="auto, cpu or wide"):
        schedules.choose("gpu", abs, abs, 1.0)
