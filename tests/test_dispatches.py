import jax
import numpy as np

from spectral_jax import batching, parallel
from tests import dispatches


def test_the_counter_sees_every_call_and_transfer_on_any_thread():
    add = jax.jit(lambda x: x + 1)
    with dispatches.counted() as counts:
        results = list(parallel.imap(add, np.arange(7, dtype=np.float32)))
        float(results[0]), np.asarray(results[1]), jax.device_get(results[2])
    assert counts == dispatches.Counts(dispatches=7, transfers=3)


def test_batches_are_larger_on_an_accelerator():
    size = batching.fitting(1 << 12, 2, at_most=32)
    assert [size(n) for n in (4, 32, 600)] == [32, 4, 1]
    with dispatches.as_accelerator():
        assert [size(n) for n in (4, 32, 600)] == [512, 64, 1]
