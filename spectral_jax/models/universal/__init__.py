"""UD trees from universal tags, by rules and the word order that a text shows."""

import dataclasses
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from spectral_jax import batching, columns, settings
from spectral_jax.batching import Batch
from spectral_jax.charts import dependencies
from spectral_jax.columns import Columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import tagsets
from spectral_jax.em import decoding
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, preparation
from spectral_jax.models.universal import rules, word_order
from spectral_jax.models.universal.word_order import TAGS
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.tables import Table
from spectral_jax.text.texts import Preparation, Texts

HEADS = True
Params = word_order.WordOrder

_OLDER_NAMES = {"CONJ": "CCONJ", "PRT": "PART"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Which text the word order is counted in; nothing is drawn at random."""

    tag_map: str | None = preparation.tag_map_setting()
    max_length: int | None = preparation.max_length_setting(None)
    seed: int = settings.seed()

    def __post_init__(self) -> None:
        settings.check(self)


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The word order of the sentences, and which of their words are common."""
    given = _tagged(sentences)
    prepared = Preparation("fine", tagsets.recognise(given, config.tag_map))
    texts = preparation.select(prepared.texts(given), config, run)
    tags, unknown = _tags(texts, run)
    if unknown > len(tags) / 5:
        raise InputError(
            "universal needs UD's tags, or a set that maps to them: give a --tag_map "
            "to NOUN, VERB, ADP and so on, or fit the model distilled"
        )
    common = batching.vocabulary(texts.words, min_count=len(tags) // 1000)
    return Model(config, {"common": common}, word_order.estimate(tags, texts), prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """The sentences with the most correct heads in expectation, and binary trees."""
    texts = preparation.of(model).texts(_tagged(sentences))
    size = batching.fitting(cells=60_000, power=2)
    batches = batching.batches(texts.lengths, size, batching.single_pass())
    order = "left-first" if model.params.phrases > 0 else "right-first"

    def decode(task: tuple[Batch, rules.Cues]) -> inference.Decoded:
        batch, words = task
        arcs, roots = jax.device_put(
            [
                sum(np.float32(weight) * x for weight, x in each(words, model.params))
                for each in (rules.for_arcs, rules.for_roots)
            ]
        )
        lengths, scores = batch.take(texts.lengths), dependencies.Scores(arcs, roots)
        _, heads = decoding.heads(scores, lengths, order=None, hard=False)
        trees = decoding.projections(heads, lengths, order, [""] * len(batch.indices))
        return inference.Decoded(trees, heads)

    tasks = zip(batches, padded_cues(model, texts, batches, run))
    found = inference.results(decode, batches, tasks, run)
    return inference.parses(sentences, texts.kept, found, heads=True)


def padded_cues(
    model: Model, texts: Texts, batches: Sequence[Batch], run: Run
) -> Iterator[rules.Cues]:
    """For each batch of the texts, what the rules ask about its words."""
    common = model.vocabularies["common"]
    rare = texts.encode(common, "words").values == len(common)
    cues = rules.cues(_tags(texts, run)[0], rare, texts, model.params)
    for batch in batches:
        yield {k: batch.pad(Rows(x, texts.offsets), x.dtype) for k, x in cues.items()}


def describe(model: Model) -> list[Table]:
    """The word order that was found."""
    order = model.params
    shown = "ADP", "ADJ", "DET", "NUM", "AUX", "SCONJ", "CCONJ", "PART", "PRON", "ADV"
    found = [
        ("A verb's nouns", order.arguments),
        ("Modifying phrases and clauses", order.phrases),
        ("Modifying nouns", order.nouns),
        *((tag, order.tags[TAGS.index(tag)]) for tag in shown),
    ]
    rows = [
        [name, "before" if x > 0.4 else "after" if x < -0.4 else "either", f"{x:+.2f}"]
        for name, x in found
    ]
    return [Table("Word order", ["dependent", "side of its head", "-1 to 1"], rows)]


def _tagged(sentences: Sequence[Sentence]) -> Columns:
    """The sentences as columns; raises `InputError` if one has no tags."""
    given = columns.of(sentences)
    for place in given.places[~given.has["tags"] & (given.lengths > 0)]:
        raise InputError(
            f"{place}: no tags here, and universal needs them; give CoNLL-U or tagged "
            "text (--format=tagged), or fit the model distilled, which needs only words"
        )
    return given


def _tags(texts: Texts, run: Run) -> tuple[np.ndarray, int]:
    """Each word's number in `TAGS`, and how many lack a universal tag and get `X`."""
    # In `word/TAG` text, UD's tags are the corpus's own; their coarse forms say less.
    finer = texts.tags.map({"PROPN", "AUX", "SCONJ"}.__contains__, bool)
    names = texts.universal.replaced(finer, texts.tags.take(finer))
    numbers = {
        tag: TAGS.index(_OLDER_NAMES.get(tag, tag)) for tag in (*TAGS, *_OLDER_NAMES)
    }
    tags = names.map(lambda tag: numbers.get(tag, -1), int)
    run.note("Words without a universal tag, read as X", unknown := int(sum(tags < 0)))
    return tags % len(TAGS), unknown
