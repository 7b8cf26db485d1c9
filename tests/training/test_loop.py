import numpy as np
import pytest

from spectral_jax import training
from spectral_jax.errors import InputError
from spectral_jax.progress import Run, Step


def climb(state):
    """Halves the way to a summit; the state knows the summit's height."""
    place, height = state["place"], state["height"]
    return float(height - place**2), {"place": place / 2, "height": height}


def starts(*heights):
    return [{"place": np.array(8.0), "height": np.array(each)} for each in heights]


def test_the_likeliest_start_is_kept():
    result = training.train(climb, starts(-30.0, -10.0, -20.0), iterations=3)
    assert (result.restart, result.curve.tolist()) == (1, [-74, -26, -14])
    assert result.state["place"] == 1


def test_training_stops_at_convergence_and_reports_each_round():
    steps = []
    result = training.train(
        climb, starts(-100.0), iterations=50, tolerance=0.01, run=Run(steps.append)
    )
    assert result.curve.tolist() == [-164, -116, -104, -101, -100.25]
    assert steps == [Step("Training", i + 1, 50, x) for i, x in enumerate(result.curve)]


def test_no_iterations_leave_the_first_start():
    result = training.train(climb, starts(-1.0, 0.0), iterations=0)
    assert result.state == starts(-1.0)[0] and not len(result.curve)


def test_an_objective_that_is_not_a_number_is_an_error():
    with pytest.raises(FloatingPointError):
        training.train(climb, starts(np.nan), iterations=2)


def test_a_checkpoint_resumes_without_repeating_a_step(tmp_path):
    calls, run = [], Run(checkpoint=tmp_path / "state")

    def step(state):
        calls.append(state)
        return climb(state)

    training.train(step, starts(-3.0, -2.0), iterations=2, run=run)
    resumed = training.train(step, starts(-3.0, -2.0), iterations=5, run=run)
    whole = training.train(climb, starts(-3.0, -2.0), iterations=5)
    assert len(calls) == 10 and resumed.state == whole.state
    assert resumed.curve.tolist() == whole.curve.tolist()


def test_a_foreign_or_broken_checkpoint_is_refused_and_kept(tmp_path):
    run = Run(checkpoint=tmp_path / "state")
    other = Run(checkpoint=run.checkpoint, identity=lambda: "other")
    training.train(climb, starts(0.0), iterations=1, run=run)
    content = run.checkpoint.read_bytes()
    with pytest.raises(InputError, match="other settings or sentences"):
        training.train(climb, starts(0.0), iterations=2, run=other)
    assert run.checkpoint.read_bytes() == content
    run.checkpoint.write_bytes(content[:-3])
    with pytest.raises(InputError, match="not a readable checkpoint"):
        training.train(climb, starts(0.0), iterations=2, run=run)
