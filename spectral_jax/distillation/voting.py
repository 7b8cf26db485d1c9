"""The teachers that need no model, and the weighted vote of any teachers on spans."""

from collections.abc import Callable, Sequence

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from spectral_jax import batching, parallel
from spectral_jax.charts import spans
from spectral_jax.columns import ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.distillation import prior
from spectral_jax.text import priors
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.roles import Roles
from spectral_jax.text.texts import Texts

Charts = list[np.ndarray]
"""Each text's `[start, width - 1]` span probabilities; all 0 if a teacher abstains."""


def rule_based(name: str, texts: Texts, tags: Rows, roles: Roles) -> Charts:
    """The charts of a teacher in `RULE_BASED`, given the roles of the tags."""
    # Padding gets tag -1, the unknown one, which is no verb.
    shifted = Rows(tags.values + 1, tags.offsets)

    def charts(batch: batching.Batch) -> Array:
        words = roles.take(batch.pad(shifted) - 1)
        return RULE_BASED[name](priors.cues(texts, batch), words)

    return by_batch(texts, charts)


def by_batch(texts: Texts, function: Callable[[batching.Batch], ArrayLike]) -> Charts:
    """Each text's chart, from a function that gives the padded charts of a batch."""
    size = batching.fitting(1 << 18, 2, at_most=128)
    batches = batching.batches(texts.lengths, size, batching.single_pass(100), 0)
    charts = parallel.imap(function, batches)
    return batching.unpadded(zip(batches, charts), texts.lengths)


def weights_by_agreement(teachers: Sequence[Charts]) -> Float[np.ndarray, " teachers"]:
    """Each teacher's weight, by how many spans it expects to share with the others.

    Teachers that err independently agree where they are right. Words and whole
    sentences are in every tree, and do not count. A pair of teachers is compared on
    the texts where neither abstains.
    """
    inner = np.stack([_flat([c[:, 1:-1] for c in charts]) for charts in teachers])
    words = _voting(teachers) * np.sqrt([len(chart) for chart in teachers[0]])
    shared = (inner @ inner.T).astype(float) / np.maximum(words @ words.T, 1)
    agreement = shared.sum(1) - shared.diagonal() + 1e-9
    kept = agreement * (agreement >= CONSTANTS.least_agreement * agreement.max())
    return kept / kept.sum()


def vote(teachers: Sequence[Charts], weights: ArrayLike) -> Rows:
    """Each text's flattened chart: the weighted mean of those that do not abstain."""
    cells = [chart.size for chart in teachers[0]]
    shares = _voting(teachers) * np.asarray(weights, np.float32)[:, None]
    shares /= np.maximum(shares.sum(0), 1e-30)
    mean = sum(np.repeat(s, cells) * _flat(each) for s, each in zip(shares, teachers))
    return Rows(np.asarray(mean), ragged.offsets_of(cells))


def _flat(charts: Charts) -> np.ndarray:
    return np.concatenate(charts, axis=None, dtype=np.float32)


def _voting(teachers: Sequence[Charts]) -> np.ndarray:
    return np.array([[chart.any() for chart in charts] for charts in teachers])


@jax.jit
def _rule(cues: priors.Cues, words: Roles) -> Array:
    """The most right-branching tree that respects punctuation, subjects and chunks."""
    unlikely = (
        priors.broken(cues)
        | priors.crosses_enclosure(cues)
        | priors.starts_at_clitic(cues)
    )
    scores = (
        CONSTANTS.rule_segment_bonus * priors.is_segment(cues)
        - CONSTANTS.rule_compound_penalty * priors.cuts_compound(cues)
        - CONSTANTS.rule_chunk_penalty * sum(priors.cuts_chunk(cues, words))
        - CONSTANTS.rule_subject_penalty * priors.splits_subject(cues, words)
        - CONSTANTS.rule_punctuation_penalty * unlikely
        - CONSTANTS.rule_top_penalty * priors.crosses_top(cues)
    )
    return spans.best(scores, cues.lengths)


@jax.jit
def _edges(cues: priors.Cues, words: Roles) -> Array:
    """Marginals that favour first and last tags which are common beside marks."""
    scores = (
        prior.from_punctuation(cues)
        + prior.boundary_scores(words.edges)
        - CONSTANTS.clause_penalty * priors.cuts_clause(cues, words)
        - CONSTANTS.edges_chunk_penalty * sum(priors.cuts_chunk(cues, words))
    )
    return spans.marginals(scores, cues.lengths)


RULE_BASED = {"rule": _rule, "edges": _edges}
