"""spectral-jax score MODEL_FILE FILE... [--per_word]

Prints each sentence's natural log-probability under a grammar and its number of words,
separated by a tab, and then the perplexity on standard error. Unless the model was
fitted with --symbols, punctuation is not scored and rare words are pooled. A sentence
without words scores 0, and one outside the grammar -inf.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np

from spectral_jax import api, storage
from spectral_jax.cli import console, flags, inputs, streaming
from spectral_jax.columns import Columns
from spectral_jax.corpus.punctuation import Words
from spectral_jax.evaluation import markup
from spectral_jax.models import Model
from spectral_jax.settings import setting
from spectral_jax.tables import Table


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to print."""

    per_word: bool = setting(
        False,
        "Print a TSV table of each word's surprisal in nats, and that of each "
        "sentence's end, </s>. Sentences and tokens are counted from 1.",
    )


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (reading, options) = flags.parse(
        arguments, __doc__, inputs.Options, Options, least=2
    )
    model = storage.load(paths[0])
    # This fails now, and not at the first input, if the model cannot score.
    (api.surprisal if options.per_word else api.score)(model, [])
    total, words, ends, impossible, done = 0.0, 0, 0, 0, 0
    with console.progress(bars=False) as on_step:
        for chunk in streaming.chunks(reading.blocks(paths[1:], limited=True)):
            if options.per_word:
                found = api.surprisal(model, chunk, on_step=on_step)
                scores = [(-each.sum(), len(each) - 1) for each in found]
                console.write([_table(model, chunk, found, done)])
            else:
                scores = api.score(model, chunk, on_step=on_step)
                console.write(f"{value:.4f}\t{length}\n" for value, length in scores)
            possible = [each for each in scores if each[0] != -math.inf]
            total += sum(value for value, _ in possible)
            words += sum(length for _, length in possible)
            ends += sum(length > 0 for _, length in possible)
            impossible += len(scores) - len(possible)
            done += len(scores)
    if words:
        console.say(
            f"Perplexity {math.exp(-total / (words + ends)):.2f} over {words:,} words "
            f"and {ends:,} sentence ends" + ", within the grammar" * bool(impossible)
        )


def _table(model: Model, chunk: Columns, found: list[np.ndarray], done: int) -> str:
    """The lines of `--per_word`, for the sentences that follow the first `done`."""
    kept = Words.where(api.word_mask([model], chunk), chunk.offsets)
    words = zip((kept.positions + 1).tolist(), chunk.words.take(kept.indices).tolist())
    rows = []
    for number, (values, n) in enumerate(zip(found, chunk.lengths), done + 1):
        own = [*itertools.islice(words, len(values) - 1), (n + 1, "</s>")]
        for (token, word), value in zip(own, values.tolist()):
            rows.append([str(number), str(token), word, f"{value:.6f}"])
    table = Table("", ["sentence", "token", "word", "surprisal"], rows)
    text = markup.to_csv(table, delimiter="\t")
    return text.partition("\n")[2] if done else text
