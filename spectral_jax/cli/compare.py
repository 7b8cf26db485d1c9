"""spectral-jax compare GOLD SYSTEM SYSTEM...

Tests the difference between each two systems, with a paired bootstrap interval and a
paired permutation test, and shows how far they agree. A SYSTEM is a file of
predictions, or one for each seed: `a1.ptb,a2.ptb`, or the quoted pattern 'a*.ptb'.
`NAME=` before it names it.
"""

import os
import re
from collections.abc import Sequence

from spectral_jax.cli import console, evaluate, flags, inputs
from spectral_jax.corpus import files
from spectral_jax.evaluation import comparison
from spectral_jax.evaluation import options as scoring
from spectral_jax.progress import Run

_NAMED = re.compile(r"([^=/,*?\[]+)=(.+)")


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (chosen, reading, options) = flags.parse(
        arguments, __doc__, scoring.Options, inputs.Options, evaluate.Options, least=3
    )
    systems: dict[str, comparison.Runs] = {}
    for number, (name, seeds) in enumerate(map(_system, paths[1:]), 1):
        runs = (options.read(path, reading, chosen.protocol) for path in seeds)
        systems[f"{name} ({number})" if name in systems else name] = runs
    gold = files.read_columns(paths[0], reading.format, reading.encoding)
    with console.progress(bars=False) as on_step:
        result = comparison.of(gold, systems, chosen, Run(on_step))
    options.show(result.tables(), result.to_json())


def _system(argument: str) -> tuple[str, list[str]]:
    """A system's name, and the file or folder of each of its runs."""
    named = None if os.path.exists(argument) else _NAMED.fullmatch(argument)
    name, listed = named.groups() if named else (argument, argument)
    parts = [listed] if os.path.exists(listed) else listed.strip(",").split(",")
    return name, [
        path
        for part in map(os.path.expanduser, parts)
        for path in ([part] if os.path.exists(part) else files.expand(part))
    ]
