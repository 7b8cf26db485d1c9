"""Trees, span marginals and sentence probabilities from a distilled parser."""

from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np

from spectral_jax import batching
from spectral_jax.batching import Batch
from spectral_jax.columns import Columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import limits
from spectral_jax.distillation import ensemble, terminals
from spectral_jax.distillation.prior import Prior
from spectral_jax.errors import InputError
from spectral_jax.models import Model, distilled, inference, labelling, preparation
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import priors
from spectral_jax.text.texts import Texts

MOST_CELLS = 1024 * 300**2
"""States times the square of a sentence's padded length, which is 740 MB of chart."""

_OWN_TAGS = 0.35
"""The least say of the text's own tags, against induced classes."""
_BATCH_CELLS = 1 << 22
_BUCKETS = batching.single_pass(ensemble.ALL_STUDENTS_LIMIT, 80, 300)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """Gives each sentence the minimum-risk tree under the students' mean marginals."""
    config, views = model.config, _read(model, sentences, run)
    found, mirrored = _decode(model, views, run, config.labels), model.params.head_final
    return labelling.parses(
        config, sentences, views[0].kept, found, config.states, bool(mirrored)
    )


def marginals(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each sentence's mean span marginals under the students and the prior."""
    views = _read(model, sentences, run)
    means = ((batch, found[1]) for batch, found in _decode(model, views, run, False))
    mirrored = bool(model.params.head_final)
    return inference.over_tokens(views[0].kept, means, mirrored=mirrored)


def log_probabilities(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[tuple[float, int]]:
    """Each sentence's log-probability, and its number of words.

    The probability is the mean under the students of the first view. It is that of the
    terminals, without punctuation and without the prior.
    """
    params, (texts, _) = distilled.require(model), inference.read(model, sentences, run)
    texts, (rows,), batches = _encode(model, [texts])
    grammars = jax.device_put(distilled.first_view(params))
    single = np.asarray(params.single)
    totals, alone = np.zeros(len(texts)), texts.lengths == 1
    totals[alone] = np.log(single[rows.values[rows.offsets[:-1][alone]]])

    def function(batch: Batch) -> jax.Array:
        lengths = batch.take(texts.lengths)
        return ensemble.log_probabilities(grammars, batch.pad(rows), lengths)

    for batch, found in inference.results(function, batches, batches, run):
        totals[batch.indices] = found[: len(batch.indices)] + np.log1p(-single.sum())
    return list(zip(totals.tolist(), texts.lengths.tolist()))


def score(
    model: Model, sentences: Iterable[Sentence], *, on_step: OnStep | None = None
) -> list[tuple[float, int]]:
    """`log_probabilities` for any sentences."""
    return log_probabilities(model, limits.checked(sentences), Run(on_step))


def _read(model: Model, sentences: Sequence[Sentence], run: Run) -> list[Texts]:
    views = list(preparation.of(model).views(sentences))
    inference.numbered(model, views[0], run)
    return views


def _decode(
    model: Model, views: Sequence[Texts], run: Run, labels: bool
) -> Iterator[tuple[Batch, tuple]]:
    params, (texts, rows, batches) = model.params, _encode(model, views)
    run.note(
        f"Sentences over {ensemble.ALL_STUDENTS_LIMIT} words, parsed by one student",
        int((texts.lengths > ensemble.ALL_STUDENTS_LIMIT).sum()),
    )
    prior = Prior(
        distilled.views_of(params).roles,
        params.head_final,
        params.clitic_penalty,
        np.float32(model.config.prior),
    )
    weights = jax.device_put((params.grammars, prior))
    shares = np.ones(np.shape(params.grammars.root)[0], np.float32)
    if preparation.of(model).tags != "induced":
        shares[:: len(rows)] = max(1, (len(rows) - 1) * _OWN_TAGS / (1 - _OWN_TAGS))

    marks = model.config.prior and bool(np.size(params.views.tags))

    def function(batch: Batch) -> tuple:
        cues = priors.cues(texts, batch)
        words = np.stack(list(map(batch.pad, rows)))
        return ensemble.decode(
            *weights, words, cues, shares, labels=labels, marks=marks
        )

    return inference.results(function, batches, batches, run)


def _encode(
    model: Model, views: Sequence[Texts]
) -> tuple[Texts, list[Rows], list[Batch]]:
    """The texts as the students read them, each view's terminals, and their batches."""
    views = [each.mirrored() if model.params.head_final else each for each in views]
    k, texts = model.config.states, views[0]
    size = batching.fitting(_BATCH_CELLS // k, 2, at_most=32)
    batches = batching.batches(texts.lengths, size, _BUCKETS, shortest=2)[::-1]
    if batches and k * batches[0].n ** 2 > MOST_CELLS:
        raise InputError(
            f"a sentence of {texts.lengths.max()} words is past the limit of "
            f"{_BUCKETS[-2]} for a model of over {MOST_CELLS // _BUCKETS[-1] ** 2} "
            "states; split it"
        )
    tags, rows = np.asarray(distilled.views_of(model.params).tags), []
    for i, view in enumerate(views):
        own = {n: model.vocabularies[distilled.key(n, i)] for n in ("tags", "words")}
        rows.append(terminals.encode(own, tags[i], view))
    return texts, rows, batches
