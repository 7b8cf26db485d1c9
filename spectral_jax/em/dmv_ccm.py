"""The product of DMV and CCM (Klein and Manning 2004, section 5).

A bracketing with heads scores its probability under one model times that under the
other. A head takes its dependents in any order, and the scores are weights and not
probabilities. The paper tried, and left out, a factor for the choice of head: one over
the width of each sealed phrase. `head_choice` puts it in.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from spectral_jax.charts.dependencies import Scores
from spectral_jax.em import ccm, decoding, dmv


class Params(NamedTuple):
    """Each factor's parameters, or its expected counts."""

    dmv: dmv.Params
    ccm: ccm.Params


class Batch(NamedTuple):
    """The same sentences as each factor sees them."""

    dmv: dmv.Batch
    ccm: ccm.Batch


class Smoothing(NamedTuple):
    """Each factor's added counts."""

    dmv: float | int = 0
    ccm: tuple = ccm.SMOOTHING


_UNSMOOTHED_DMV = Smoothing()


def init(
    start: str,
    batches: Sequence[Batch],
    yields: int,
    tags: int,
    smoothing: Smoothing = _UNSMOOTHED_DMV,
    key: Array | None = None,
) -> Params:
    """Each factor's own starting parameters; `harmonic` goes with CCM's `split`."""
    keys = (None, None) if key is None else jax.random.split(key)
    of_dmv, of_ccm = zip(*batches)
    ccm_start = "split" if start == "harmonic" else start
    return Params(
        dmv.init(start, of_dmv, tags, smoothing.dmv, keys[0]),
        ccm.init(ccm_start, of_ccm, yields, tags, smoothing.ccm, keys[1]),
    )


def e_step(
    params: Params, *batches: Batch, head_choice: bool = False
) -> tuple[Float[Array, ""], Params]:
    """The log weight of some batches, and both factors' expected counts."""
    found = ccm.zeros((np.zeros(()), params))
    chart = decoding.chart("free", head_choice=head_choice)
    for batch in batches:
        shared, parts = scores(params, batch)
        found = _add(found, batch, shared, *chart(parts, batch.dmv.lengths))
    return found


@jax.jit
def m_step(counts: Params, smoothing: Smoothing = _UNSMOOTHED_DMV) -> Params:
    """Each factor's smoothed relative frequencies."""
    return Params(
        dmv.m_step(counts.dmv, smoothing.dmv), ccm.m_step(counts.ccm, smoothing.ccm)
    )


@jax.jit
def log_prior(
    params: Params, smoothing: Smoothing = _UNSMOOTHED_DMV
) -> Float[Array, ""]:
    """The log prior that smoothing implies; EM raises it plus the log weight."""
    of_dmv = dmv.log_prior(params.dmv, smoothing.dmv)
    return of_dmv + ccm.log_prior(params.ccm, smoothing.ccm)


@jax.jit
def scores(params: Params, batch: Batch) -> tuple[Float[Array, " b"], Scores]:
    """The log weight that all of a sentence's trees share, and that of each part."""
    parts = dmv.scores(params.dmv, batch.dmv)
    shared, spans = ccm.scores(params.ccm, batch.ccm)
    return shared, parts._replace(
        spans=spans if parts.spans is None else spans + parts.spans
    )


@functools.partial(jax.jit, donate_argnames="found")
def _add(
    found: tuple, batch: Batch, shared: Array, totals: Array, marginals: Scores
) -> tuple[Array, Params]:
    log_weight, counts = found
    return log_weight + (shared + totals).sum(), Params(
        dmv.accumulate(counts.dmv, batch.dmv, marginals),
        ccm.accumulate(counts.ccm, batch.ccm, marginals.spans),
    )
