"""Kernels that compute on a CPU what the plain charts define, several times as fast.

They loop over small blocks that stay in cache, and skip the spans and splits that the
plain form masks. JAX cannot reverse such loops, so each has its outside pass written
out. `schedules` attaches that as the first derivative, and takes higher ones from the
plain form, against which the kernels are tested.

Here a span's *extent* is its width less one.
"""
