"""spectral-jax score MODEL_FILE FILE...

Prints each sentence's natural log-probability under a grammar and its number of words,
separated by a tab, and then the perplexity on standard error. Punctuation is not
scored, and rare words are pooled. A sentence without words scores 0.
"""

import math
from collections.abc import Sequence

from spectral_jax import api, storage
from spectral_jax.cli import console, flags, inputs, streaming


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (reading,) = flags.parse(arguments, __doc__, inputs.Options)
    if len(paths) < 2:
        raise flags.usage_error(__doc__)
    model = storage.load(paths[0])
    api.score(model, [])  # Fails now, and not at the first input, if it cannot score.
    total, words, sentences = 0.0, 0, 0
    with console.progress(bars=False) as on_step:
        for chunk in streaming.chunks(reading.blocks(paths[1:], limited=True)):
            scores = api.score(model, chunk, on_step=on_step)
            console.write(f"{value:.4f}\t{length}\n" for value, length in scores)
            total += sum(value for value, _ in scores)
            words += sum(length for _, length in scores)
            sentences += sum(length > 0 for _, length in scores)
    if words:
        console.say(
            f"Perplexity {math.exp(-total / (words + sentences)):.2f} over {words:,} "
            f"words and {sentences:,} sentence ends"
        )
