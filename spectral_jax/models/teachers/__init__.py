"""Teachers for any model: built-in ones, other models, and files of trees.

A model declares the settings `TEACHERS` and `WEIGHTS`, and its `fit` calls `check` and
then `vote`. Nothing else looks a teacher up, so a fitted model needs none of them.
"""

import glob
import itertools
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax import batching, columns, models, storage
from spectral_jax.batching import Batch
from spectral_jax.columns import Columns, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import files
from spectral_jax.disk import archives
from spectral_jax.distillation import prior, voting
from spectral_jax.distillation.voting import Charts
from spectral_jax.errors import InputError
from spectral_jax.models import inference
from spectral_jax.models.teachers import tree_files
from spectral_jax.progress import Run, Step
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.text import priors, roles
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.texts import Preparation, Texts

BUILT_IN = ("rule", "edges", "spectral", "dmv", "dmv-ccm")


def is_file(name: str) -> bool:
    """Whether a teacher is a file. Names come first; `./ccm` is a file."""
    return name not in BUILT_IN and name not in models.registry()


TEACHERS = setting(
    (),
    f"The parsers whose vote guides learning: {', '.join(BUILT_IN)}, any other "
    "unsupervised model, a model file, or another parser's trees for the same text.",
    files=lambda name: files.expand(name) if is_file(name) else [],
)
WEIGHTS = setting(
    (), "One for each teacher; by default, their agreement decides.", above=0
)


def check(names: Sequence[str]) -> None:
    """Raises `InputError` for a teacher that is unknown or supervised."""
    for name in names:
        if is_file(name):
            if not (os.path.exists(name) or glob.glob(name, recursive=True)):
                others = (m for m in models.summaries() if m not in BUILT_IN)
                able = [m for m in others if not models.has(m, "SUPERVISED")]
                raise InputError(
                    f"no teacher {name!r}; teachers must be files of trees, model "
                    f"files, or among {', '.join([*BUILT_IN, *able])}"
                )
        elif name not in BUILT_IN and models.has(name, "SUPERVISED"):
            raise InputError(
                f"{name} is supervised, and teachers see no gold trees; to learn from "
                "its parses, fit it and give its model file in --teachers"
            )


class Votes(NamedTuple):
    """The teachers' weighted mean of each span's probability.

    Attributes:
      chosen: The indices, in ascending order, of the texts that were voted on.
      charts: For each of those, its flattened `[start, width - 1]` chart.
      weights: Each teacher's share.
      fitted: Those of the teachers that are models.
    """

    chosen: np.ndarray
    charts: Rows
    weights: np.ndarray
    fitted: Sequence[models.Model] = ()

    def padded(self, batch: Batch) -> np.ndarray:
        """The `[row, start, width - 1]` votes on a batch of the chosen texts."""
        own = self.charts.take(batch.indices)
        lengths = np.sqrt(own.lengths).astype(int)[own.owners]
        found = np.zeros((batch.size, batch.n, batch.n), np.float32)
        found[own.owners, *np.divmod(ragged.positions(own.offsets), lengths)] = (
            own.values
        )
        return found


class TeacherInputs(NamedTuple):
    """What a teacher may learn from, `sentences` or `texts`, and votes on: `chosen`."""

    sentences: Columns
    preparation: Preparation
    texts: Texts
    chosen: Texts
    mirrored: bool


def vote(
    names: Sequence[str],
    sentences: Sequence[Sentence],
    preparation: Preparation,
    views: Sequence[Texts],
    run: Run,
    *,
    weights: Sequence[float] = (),
    longest: int = 100,
    most: int | None = None,
    mirrored: bool = False,
    syntax: bool = True,
) -> list[Votes]:
    """For each view, the vote of the teachers, which have passed `check`.

    Args:
      names: The teachers. Without any, no text is voted on.
      sentences: The training sentences.
      preparation: What made texts of them.
      views: The texts to learn from, each of two or more words and in any order, under
        one or more sets of tags. Only `rule` and `edges` see those after the first.
      run: Hears of progress. Teachers keep no checkpoint.
      weights: One for each teacher, or none to weigh them by their agreement.
      longest: Longer texts get no vote. The DMV teachers take at most 100 words.
      most: The most texts to vote on: the first, and those in files before others.
      mirrored: Whether the texts, and so the votes, run from right to left.
      syntax: Whether `rule` and `edges` look for verbs and chunks.
    """
    texts, none = views[0], np.zeros(0, int)
    if not names:
        return [Votes(none, Rows(none, np.zeros(1, int)), np.zeros(0))] * len(views)
    given, forward = columns.of(sentences), texts.mirrored() if mirrored else texts
    paths = [name for name in names if is_file(name) and not _is_model_file(name)]
    trees = {path: tree_files.read(path, given, forward, run) for path in paths}
    absent = np.zeros(len(texts))
    for phrases in trees.values():
        absent += np.diff(phrases.offsets) == 0
    order = np.argsort(absent, kind="stable")
    chosen = np.sort(order[texts.lengths[order] <= longest][:most])
    inputs = TeacherInputs(given, preparation, texts, texts.take(chosen), mirrored)
    quiet = Run(lambda event: run.step(*event) if isinstance(event, Step) else None)
    shared: dict[str, Charts] = {}
    fitted = []
    for done, name in enumerate(names):
        run.step("Teachers", done, len(names))
        if name in trees:
            shared[name] = _of_trees(trees[name].take(chosen), inputs)
            if not any(map(np.any, shared[name])):
                raise InputError(f"{name}: needs trees of at most {longest} words")
        elif name not in BUILT_IN:
            model, text = _fitted(name, inputs, quiet)
            shared[name] = _of_model(
                name, model, inputs._replace(sentences=text), quiet
            )
            fitted.append(model)
        elif name not in voting.RULE_BASED:
            shared[name] = _built_in(name, inputs, quiet)

    vocabularies = [batching.vocabulary(view.tags) for view in views]
    tagged = preparation.tags != "induced"
    known = roles.find(views, vocabularies, mirrored, syntax, tagged)

    def all_charts(i: int) -> list[Charts]:
        own = inputs.chosen, views[i].encode(vocabularies[i]).take(chosen), known[i]
        return [shared[n] if n in shared else voting.rule_based(n, *own) for n in names]

    first = all_charts(0)
    shares = np.array(weights or voting.weights_by_agreement(first), float)
    for name in np.compress(shares == 0, names):
        run.note(f"The teacher {name} agrees too little to count (see --weights)")
    every = itertools.chain([first], map(all_charts, range(1, len(views))))
    found = [
        Votes(chosen, voting.vote(each, shares), shares / shares.sum(), fitted)
        for each in every
    ]
    run.step("Teachers", len(names), len(names))
    return found


def reflected(charts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Padded `[row, start, width - 1]` charts for the same texts, read backwards."""
    n = charts.shape[1]
    starts = lengths[:, None, None] - np.add.outer(np.arange(n), np.arange(1, n + 1))
    return np.take_along_axis(charts, starts.clip(0), 1) * (starts >= 0)


def _is_model_file(path: str) -> bool:
    try:
        return os.path.isfile(path) and bool(archives.header(path))
    except archives.UnreadableError:
        return path.endswith(".safetensors")


def _fitted(name: str, inputs: TeacherInputs, run: Run) -> tuple[models.Model, Columns]:
    """A model from its file or from a fit at its defaults, and the text for it."""
    sentences = inputs.sentences
    if is_file(name):
        return storage.load(name), sentences
    if inputs.preparation.tags == "induced":
        sentences = sentences.replace(tags=None, universal=None, features=None)
    module = models.module(name)
    symbols = inputs.preparation.symbols and hasattr(module.Config, "symbols")
    own = {"symbols": True} if symbols else {}
    try:
        return module.fit(module.Config(**own), sentences, run), sentences
    except InputError as error:
        raise InputError(
            f"the teacher {name} cannot be fitted at its defaults; fit it alone, which "
            "will say why, and give its model file in --teachers"
        ) from error


def _built_in(name: str, inputs: TeacherInputs, run: Run) -> Charts:
    """The spectral parser's trees, or the marginals of DMV, perhaps with CCM."""
    chosen = inputs.chosen
    if name == "spectral":  # Small and smooth enough for fine tags.
        spectral = models.module("spectral")
        config = spectral.Config(
            m=2, gamma=0.8, dimension=20, max_gap=20, decoder="cubic", punctuation=True
        )
        (model,) = spectral.fit_texts([config], inputs.preparation, inputs.texts, Run())
        rows = chosen.encode(model.vocabularies["tags"])
        return spectral.best_spans(model, chosen, rows, Run())
    return models.module("dmv-ccm").span_marginals(
        chosen,
        lambda batch: prior.from_punctuation(priors.cues(chosen, batch)),
        with_ccm=name == "dmv-ccm",
        iterations=CONSTANTS.teacher_iterations,
        run=run,
    )


def _of_model(
    name: str, model: models.Model, inputs: TeacherInputs, run: Run
) -> Charts:
    """A model's marginals, or else its trees."""
    module = models.module(model.name)
    chosen = inputs.sentences.take(inputs.chosen.origin)
    words = (inputs.chosen.mirrored() if inputs.mirrored else inputs.chosen).kept
    prepared = model.preparation
    if prepared and prepared.tags != "induced" and not chosen.has["tags"].all():
        raise InputError(f"the teacher {name} needs tags; give one fitted on words")
    if models.has(model.name, "marginals"):
        charts = list(map(np.asarray, module.marginals(model, chosen, run)))
        shapes = [(n, n) for n in chosen.lengths.tolist()]
        if [c.shape for c in charts] != shapes or not np.isfinite(
            np.concatenate(charts, axis=None)
        ).all():
            raise InputError(
                f"the teacher {name} must give each sentence finite marginals, as a "
                "[start, width - 1] array over all its tokens"
            )
        return _oriented(lambda b: inference.over_words(charts, words, b), inputs)
    parsed = columns.of(module.parse(model, chosen, run))
    if not (
        np.array_equal(parsed.offsets, chosen.offsets) and parsed.has["tree"].any()
    ):
        raise InputError(
            f"the teacher {name} must give each sentence a tree over all its tokens"
        )
    return _of_trees(words.among(parsed.phrases), inputs)


def _of_trees(phrases: columns.Phrases, inputs: TeacherInputs) -> Charts:
    return _oriented(lambda batch: inference.tree_charts(phrases, batch), inputs)


def _oriented(charts: Callable[[Batch], np.ndarray], inputs: TeacherInputs) -> Charts:
    """Charts that were made from left to right, in the direction of the texts."""

    def mirrored(batch: Batch) -> np.ndarray:
        return reflected(charts(batch), batch.take(inputs.chosen.lengths))

    return voting.by_batch(inputs.chosen, mirrored if inputs.mirrored else charts)
