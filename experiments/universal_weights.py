"""Sets the weights of `universal`'s rules on `dev`, and leaves out each language.

python -m experiments.universal_weights --corpora=DIR [--languages=en,ko]

It prints the weights in the order of `models/universal/rules.py`. They maximise the
likelihood of the gold trees, with more say for the languages that are parsed worst.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.sparse
from absl import flags

import spectral_jax as sj
from experiments import harness
from experiments.dependencies import LONGEST, languages, training_text
from spectral_jax import batching, columns
from spectral_jax.charts import dependencies
from spectral_jax.corpus import heads
from spectral_jax.models import preparation, universal
from spectral_jax.models.universal import rules
from spectral_jax.progress import Run
from spectral_jax.tables import Table

_SAMPLE = flags.DEFINE_integer("sample", 8000, "Words of each language's `dev`.")
_DECAY = 3e-4


class Batch(NamedTuple):
    """Lengths, gold heads, and how far each rule applies to each arc and root."""

    lengths: np.ndarray
    gold: np.ndarray
    features: scipy.sparse.csr_array

    def scores(self, weights: np.ndarray) -> dependencies.Scores:
        table = weights.astype(np.float32) @ self.features
        table = table.reshape(len(self.gold), LONGEST + 1, LONGEST)
        return dependencies.Scores(table[:, :-1], table[:, -1])


def read(language: str) -> tuple[list[Batch], np.ndarray]:
    """A sample of a language's `dev`, and the weights that the rules have now."""
    model = sj.fit(universal.Config(), training_text(language))
    dev = columns.of(harness.read(f"ud-{language}", "dev"))
    texts = preparation.of(model).texts(dev)
    gold = columns.ragged.Rows(heads.from_column(dev, texts.kept)[0], texts.offsets)
    chosen = np.flatnonzero((texts.lengths > 1) & (texts.lengths <= LONGEST))
    chosen = np.random.default_rng(0).permutation(chosen)
    chosen = chosen[texts.lengths[chosen].cumsum() <= _SAMPLE.value]
    texts, gold = texts.take(chosen), gold.take(chosen)
    groups, found = batching.batches(texts.lengths, lambda n: 32, [LONGEST]), []
    for group, cues in zip(groups, universal.padded_cues(model, texts, groups, Run())):
        arcs, roots = (f(cues, model.params) for f in (rules.for_arcs, rules.for_roots))
        table = np.zeros((len(arcs + roots), 32, LONGEST + 1, LONGEST), np.float32)
        for i, (_, applies) in enumerate(arcs + roots):
            table[i, :, slice(-1) if i < len(arcs) else -1] = applies
        lengths = group.take(texts.lengths)
        is_word = np.arange(LONGEST) < lengths[:, None]
        table *= np.insert(is_word, LONGEST, True, 1)[..., None] & is_word[:, None]
        features = scipy.sparse.csr_array(table.reshape(len(table), -1))
        found.append(Batch(lengths, np.where(is_word, group.pad(gold), -2), features))
    return found, np.array([weight for weight, _ in arcs + roots])


def loss(weights: np.ndarray, batches: Sequence[Batch]) -> np.ndarray:
    """The negative log-likelihood of a word's head, followed by its gradient."""
    total = np.zeros(1 + len(weights))
    for batch in batches:
        sums, found = dependencies.expectations(batch.scores(weights), batch.lengths)
        expected = np.concatenate([found.arcs, np.asarray(found.roots)[:, None]], 1)
        is_gold = batch.gold[:, None] == np.r_[:LONGEST, -1][:, None]
        seen = batch.features @ is_gold.ravel().astype(np.float32)
        total[0] += np.sum(np.asarray(sums)) - weights @ seen
        total[1:] += batch.features @ expected.ravel() - seen
    return total / sum(batch.lengths.sum() for batch in batches)


def tuned(data: Sequence[list[Batch]], start: np.ndarray, **options: object) -> tuple:
    """The weights with the least cubic mean of the losses, and the inverse Hessian."""

    def objective(weights: np.ndarray) -> tuple:
        each = np.array([loss(weights, batches) for batches in data])
        mean = np.mean(each[:, 0] ** 3) ** (1 / 3)
        slope = (each[:, 0] / mean) ** 2 @ each[:, 1:] / len(each)
        return mean + _DECAY / 2 * weights @ weights, slope + _DECAY * weights

    options |= {"gtol": 3e-4}
    found = scipy.optimize.minimize(objective, start, jac=True, options=options)
    return found.x, (found.hess_inv + found.hess_inv.T) / 2


def accuracy(weights: np.ndarray, batches: Sequence[Batch]) -> float:
    right = sum(
        np.sum(
            dependencies.minimum_risk(each.scores(weights), each.lengths) == each.gold
        )
        for each in batches
    )
    return 100 * float(right) / sum(each.lengths.sum() for each in batches)


def experiment() -> None:
    data, starts = zip(*map(read, names := languages()))
    weights, curvature = tuned(data, starts[0], hess_inv0=30 * np.eye(len(starts[0])))
    print("Weights:", *weights.round(1), end="\n\n", flush=True)
    found = {}
    for i, name in enumerate(names):
        others, _ = tuned(data[:i] + data[i + 1 :], weights, hess_inv0=curvature)
        found[name] = [accuracy(each, data[i]) for each in (starts[0], weights, others)]
    found["Mean"] = np.mean(list(found.values()), 0)
    rows = [[name, *(f"{x:.1f}" for x in row)] for name, row in found.items()]
    header = ["", "present weights", "tuned on all", "tuned on the others"]
    harness.show(Table("Directed accuracy on a sample of dev", header, rows))


if __name__ == "__main__":
    harness.run(experiment)
