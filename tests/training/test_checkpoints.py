import pathlib

import jax
import numpy as np
import optax
import pytest

import spectral_jax as sj
from spectral_jax import training
from spectral_jax.corpus import sample
from spectral_jax.progress import Run

CHECKPOINT = pathlib.Path("m.checkpoint")
FIT = "fit", "ccm", "a.ptb", "--iterations=4", "--out=m"


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """Leaves the checkpoint of `FIT` after one pass, and returns its bytes."""

    def stop(event):
        if CHECKPOINT.exists():
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    sj.write([s for s in sample.treebank(400) if len(s.words) <= 10], "a.ptb")
    config = sj.ccm.Config(iterations=4)
    with pytest.raises(KeyboardInterrupt):
        sj.fit(config, sj.read("a.ptb"), on_step=stop, checkpoint=CHECKPOINT)
    return CHECKPOINT.read_bytes()


def test_only_its_own_fit_uses_or_removes_a_checkpoint(interrupted, cli):
    assert cli("fit", "lpcfg", "a.ptb", "--estimator=counts", "--out=m").status == 0
    assert "other settings" in cli(*FIT, "--seed=1").err
    assert CHECKPOINT.read_bytes() == interrupted
    assert "Resuming" in cli(*FIT, "--decoder=minimum-risk").err
    assert not CHECKPOINT.exists()


def test_damaged_arrays_are_never_resumed_from(interrupted, cli):
    CHECKPOINT.write_bytes(interrupted[:-40] + bytes(40))
    status, _, err = cli(*FIT)
    assert status == 0 and "starts afresh" in err and "Resuming" not in err
    whole = sj.fit(sj.ccm.Config(iterations=4), sj.read("a.ptb"))
    jax.tree.map(np.testing.assert_array_equal, sj.load("m").params, whole.params)


def test_a_checkpoint_that_another_fit_begins_meanwhile_is_left_alone(tmp_path):
    def run(name):
        return Run(checkpoint=tmp_path / "state", identity=lambda: name)

    def step(state):
        training.train(lambda x: (0.0, x + 1), [0], iterations=1, run=run("other"))
        return 0.0, state

    training.train(step, [7], iterations=1, run=run("mine"))
    assert training.train(step, [0], iterations=1, run=run("other")).state == 1


def test_optax_state_and_random_keys_resume_exactly(tmp_path):
    adam, weights = optax.adam(0.1), {"layer": {"w": np.ones(3, np.float32)}}

    @jax.jit
    def update(state):
        weights, memory, key = state
        key, noise = jax.random.split(key)
        gradient = {"layer": {"w": jax.random.normal(noise, (3,))}}
        change, memory = adam.update(gradient, memory)
        return optax.apply_updates(weights, change), memory, key

    def train(iterations, run=None):
        start = weights, adam.init(weights), jax.random.key(0)
        step = lambda state: (0.0, update(state))  # noqa: E731
        return training.train(step, [start], iterations=iterations, run=run).state

    train(2, run := Run(checkpoint=tmp_path / "state"))
    resumed, whole = train(4, run), train(4)
    jax.tree.map(np.testing.assert_array_equal, resumed[:2], whole[:2])
    assert resumed[2] == whole[2]
