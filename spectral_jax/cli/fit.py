"""spectral-jax fit MODEL FILE... --out=MODEL_FILE

Learns a model from the sentences in some files, folders or patterns. An iterative
model keeps its state in MODEL_FILE.checkpoint until it is done, so the same command
resumes a run that was killed. `fit MODEL --help` lists a model's own flags.
"""

import dataclasses
import os
import pathlib
from collections.abc import Sequence

from spectral_jax import api, models, settings, storage
from spectral_jax.cli import console, flags, hosts, inputs
from spectral_jax.corpus import files
from spectral_jax.errors import InputError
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
        listing = "\n".join(
            f"  {key:15}{text}" for key, text in models.summaries().items()
        )
        flags.parse(arguments, f"{__doc__}\nModels:\n{listing}", *common)
        raise flags.usage_error(__doc__)
    (_, *paths), (options, reading, cluster, config) = flags.parse(
        arguments, __doc__, *common, models.module(name).Config
    )
    if not options.out or (api.needs_text(config) and not paths):
        raise flags.usage_error(__doc__)
    writes = hosts.join(cluster)
    if writes:
        reading.check_output(options.out, paths, *settings.input_files(config))
        # Forgetting the model's name in `--out *.txt` would cost the first text.
        if files.named_format(options.out) and os.path.exists(options.out):
            raise InputError(
                f"--out={options.out} is named like a corpus; choose another name"
            )
    checkpoint = pathlib.Path(f"{options.out}.checkpoint")
    with console.progress() as on_step:
        given = reading.read(paths, on_step, limited=True) if paths else []
        data = api.training_data(name, given, api.needs_text(config))
        with hosts.in_step(cluster, config, data, checkpoint) as state:
            model = api.fit(
                config,
                data,
                on_step=on_step,
                checkpoint=state,
                encoding=reading.encoding,
                format=reading.format,
            )
    if writes:
        storage.save(model, options.out)
        if checkpoint.exists():
            from spectral_jax.training import checkpoints  # Imports JAX.

            if (checkpoints.owner(checkpoint) or "").startswith(
                api.identity(config, data)
            ):
                checkpoint.unlink()
