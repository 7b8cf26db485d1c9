"""spectral-jax fit MODEL FILE... --out=MODEL_FILE

Learns a model from the sentences in some files, folders or patterns. An iterative
model keeps its state in MODEL_FILE.checkpoint until it is done, so the same command
resumes a run that was killed. `fit MODEL --help` lists a model's own flags.
"""

import dataclasses
import os
import pathlib
from collections.abc import Sequence

from spectral_jax import api, models, storage
from spectral_jax.cli import console, flags, hosts, inputs
from spectral_jax.corpus import files
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Where the model goes."""

    out: str | None = setting(None, "The model file to write.")


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    common = Options, inputs.Options, hosts.Options
    name = flags.first_argument(arguments, *common)
    if name is None:
        listing = "\n".join(f"  {key:15}{text}" for key, text in models.MODELS.items())
        flags.parse(arguments, f"{__doc__}\nModels:\n{listing}", *common)
        raise flags.usage_error(__doc__)
    (_, *paths), (options, reading, cluster, config) = flags.parse(
        arguments, __doc__, *common, models.module(name).Config
    )
    if not paths or not options.out:
        raise flags.usage_error(__doc__)
    writes = hosts.join(cluster)
    if writes:
        named = [each for each in vars(config).values() if isinstance(each, str)]
        read = [*files.expand(paths, reading.format), *filter(os.path.isfile, named)]
        files.check_output(options.out, read)
    checkpoint = pathlib.Path(f"{options.out}.checkpoint")
    with console.progress() as on_step:
        sentences = console.counting(reading.stream(paths), on_step)
        with hosts.in_step(cluster, config, sentences, checkpoint) as (same, state):
            model = api.fit(config, same, on_step=on_step, checkpoint=state)
    if writes:
        storage.save(model, options.out)
        checkpoint.unlink(missing_ok=True)
