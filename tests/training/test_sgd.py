import jax
import numpy as np
import optax
import pytest

from spectral_jax.progress import Run
from spectral_jax.training import sgd
from tests import dispatches

ADAM = optax.adam(0.1)


def loss(x, key, targets):
    return ((x - targets + 0.1 * jax.random.normal(key)) ** 2).mean()


def batches(epoch):
    return [(np.full(1 + (i > 9), 8.0),) for i in range(11)]


def train(start, held_out=lambda x: -abs(float(x) - 3), **options):
    return sgd.train(loss, ADAM, start, batches, held_out, epochs=20, **options)


def test_the_best_epoch_is_kept_and_patience_ends_training():
    start = jax.numpy.zeros(())
    best, curve = train(start, patience=2)
    assert (len(curve), np.argmax(curve), float(start)) == (5, 2, 0)
    assert curve[2] == -abs(float(best) - 3)
    # Adam's steps are about as long as its rate, so the padding took none.
    assert curve[0] == pytest.approx(11 * 0.1 - 3, abs=0.02)


@pytest.mark.parametrize("last", [1, 4, 5])
def test_a_killed_run_resumes_to_the_same_result(last, tmp_path):
    def kill(step):
        if step.done == last:
            raise KeyboardInterrupt

    start, path = jax.numpy.zeros(()), tmp_path / "state"
    with pytest.raises(KeyboardInterrupt):
        train(start, patience=2, run=Run(kill, path))
    events = []
    resumed = train(start, patience=2, run=Run(events.append, path))
    np.testing.assert_equal(resumed, train(start, patience=2))
    assert len(events) == 1 + 5 - last


def test_steps_share_calls_and_the_host_waits_only_between_epochs(monkeypatch):
    def many(epoch):
        return batches(epoch)[:1] * 400

    monkeypatch.delattr(jax, "block_until_ready")
    with dispatches.counted() as counts:
        sgd.train(loss, ADAM, np.float32(0), many, float, epochs=2)
    assert 100 <= counts.dispatches <= 104
    assert counts.transfers <= 4
