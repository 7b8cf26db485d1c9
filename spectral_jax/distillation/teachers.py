"""Weak parsers that make different mistakes, and their weighted vote on each span."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float

from spectral_jax import batching, parallel
from spectral_jax.charts import spans
from spectral_jax.distillation import prior
from spectral_jax.models import dmv_ccm, inference, spectral
from spectral_jax.progress import Run
from spectral_jax.text import priors
from spectral_jax.text.texts import Preparation, Text

Charts = list[np.ndarray]
"""For each text, a `[start, width - 1]` array of span probabilities."""

_EM_ITERATIONS = 8
_OUTVOTED = 0.4
"""A teacher is dropped below this share of the best one's agreement."""


class Material(NamedTuple):
    """Teachers may learn from all of `texts`, and give their opinion on `lessons`."""

    preparation: Preparation
    texts: Sequence[Text]
    lessons: Sequence[Text]
    tags: Sequence[str]
    edges: Float[np.ndarray, "t 2"]


def rule(material: Material, run: Run) -> Charts:
    """The most right-branching tree that respects punctuation and the top bracket."""
    return _by_batch(material, lambda cues, _: _rule_tree(cues))


def edges(material: Material, run: Run) -> Charts:
    """Prefers spans whose first and last tags are common after and before marks."""
    return _by_batch(material, functools.partial(_edge_marginals, material.edges))


def tree_metric(material: Material, run: Run) -> Charts:
    """The spectral parser, small and smooth enough for fine tags."""
    config = spectral.Config(
        m=2, gamma=0.8, dimension=20, max_gap=20, decoder="cubic", punctuation=True
    )
    quiet = Run()
    (model,) = spectral.fit_texts([config], material.preparation, material.texts, quiet)
    tags = (text.tags for text in material.lessons)
    rows = batching.encode(model.vocabularies["tags"], tags)
    return spectral.best_spans(model, material.lessons, rows, quiet)


def headed(material: Material, run: Run, with_ccm: bool) -> Charts:
    """DMV with its dependents in any order, alone or times CCM, under the prior."""
    return dmv_ccm.span_marginals(
        material.lessons,
        lambda batch: _from_punctuation(priors.cues(material.lessons, batch)),
        with_ccm=with_ccm,
        iterations=_EM_ITERATIONS,
        run=run,
    )


TEACHERS: dict[str, Callable[[Material, Run], Charts]] = {
    "rule": rule,
    "edges": edges,
    "spectral": tree_metric,
    "dmv": functools.partial(headed, with_ccm=False),
    "dmv-ccm": functools.partial(headed, with_ccm=True),
}


def weights_by_agreement(opinions: Sequence[Charts]) -> np.ndarray:
    """Weighs each teacher by how many spans it expects to share with the others.

    Teachers that err independently agree where they are right. Words and whole
    sentences are in every tree, and do not count.
    """
    inner = np.array(
        [
            np.concatenate([chart[:, 1:-1].ravel() for chart in each])
            for each in opinions
        ],
        np.float32,
    )
    shared = (inner @ inner.T).astype(float)
    agreement = shared.sum(1) - shared.diagonal() + 1e-9
    kept = agreement * (agreement >= _OUTVOTED * agreement.max())
    return kept / kept.sum()


def vote(opinions: Sequence[Charts], weights: np.ndarray) -> Charts:
    """The weighted mean of the teachers' charts."""
    return [
        np.tensordot(weights, charts, 1).astype(np.float32) for charts in zip(*opinions)
    ]


def _by_batch(material: Material, function: Callable) -> Charts:
    texts = material.lessons
    rows = batching.encode(material.tags, (text.tags for text in texts))
    batches = batching.batches(list(map(len, rows)), lambda _: 128, (20, 40, 100))
    found = inference.decode(
        lambda batch: function(priors.cues(texts, batch), batch.pad(rows)),
        batches,
        batches,
        Run(),
    )
    return inference.trimmed(found, rows)


_from_punctuation = parallel.jit(prior.from_punctuation)


@parallel.jit
def _rule_tree(cues: priors.Cues) -> Array:
    between_marks = (
        priors.starts_at_edge(cues)
        & priors.ends_at_edge(cues)
        & ~priors.holds_mark(cues)
    )
    scores = (
        0.125 * between_marks
        - 0.25 * priors.cuts_compound(cues)
        - 1.0 * (priors.broken(cues) | priors.crosses_enclosure(cues))
        - 5.0 * priors.crosses_top(cues)
    )
    return spans.best(scores, cues.lengths)


@parallel.jit
def _edge_marginals(table: Array, cues: priors.Cues, tags: Array) -> Array:
    scores = prior.from_punctuation(cues) + prior.edge_scores(table, tags)
    return spans.marginals(scores, cues.lengths)
