"""How a student reads: texts become padded terminals and the prior on their spans."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from spectral_jax import batching, parallel
from spectral_jax.distillation import prior, student, terminals
from spectral_jax.distillation.terminals import Terminals, Vocabularies
from spectral_jax.text import priors
from spectral_jax.text.texts import Text

_prior = parallel.jit(prior.for_student)


class Reader(NamedTuple):
    """All that it takes to turn texts, mirrored if `head_final`, into batches."""

    vocabularies: Vocabularies
    terminals: Terminals
    edges: Float[ArrayLike, "t 2"]
    head_final: Bool[ArrayLike, ""]
    with_prior: bool

    def of(self, texts: Sequence[Text]) -> Callable[[batching.Batch], student.Batch]:
        """A function that makes the batch of any group of these texts."""
        rows = terminals.encode(self.vocabularies, self.terminals, texts)
        by_terminal = np.asarray(self.edges)[np.asarray(self.terminals.tags)]

        def batch(group: batching.Batch) -> student.Batch:
            words, cues = group.pad(rows), priors.cues(texts, group)
            scores = np.asarray(_prior(cues, by_terminal, words, self.head_final))
            return student.Batch(
                words, cues.lengths, scores * np.float32(self.with_prior)
            )

        return batch
