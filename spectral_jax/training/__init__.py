"""Training loops and checkpoints, which know no model."""

from spectral_jax.training.loop import Result, converged, train

__all__ = ["Result", "converged", "train"]
