"""How near `pcfg` comes, at its defaults, to the likelihood of planted grammars.

python -m experiments.planted [--strings=2000] [--seed=0]
"""

import pathlib
import tempfile
import time

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax.tables import Table

_STRINGS = flags.DEFINE_integer("strings", 2000, "How many to draw.", 1)
_SEED = flags.DEFINE_integer("seed", 0, "Of the strings and of the fit.", 0)

GRAMMARS = {
    "English": """
        S -> NP VP [1.0]
        NP -> Det N [0.6] | NP PP [0.15] | 'she' [0.15] | 'he' [0.1]
        VP -> V NP [0.6] | VP PP [0.2] | 'sleeps' [0.2]
        PP -> P NP [1.0]
        Det -> 'the' [0.7] | 'a' [0.3]
        N -> 'owl' [0.4] | 'wren' [0.3] | 'tree' [0.3]
        V -> 'sees' [0.6] | 'feeds' [0.4]
        P -> 'in' [0.5] | 'near' [0.5]
    """,
    "birdsong": """
        S -> I M E [0.7] | I M [0.3]
        I -> 'A' [0.6] | 'A' I [0.4]
        M -> 'a' M 'b' [0.35] | 'c' 'd' [0.35] | M '#' M [0.15] | 'B' T [0.15]
        T -> 'e' 'f' [0.5] | 'e' T 'f' [0.2] | 'g' [0.3]
        E -> 'g' 'g' [0.5] | 'B' [0.5]
    """,
    "brackets": """
        S -> '(' S ')' [0.2] | '[' S ']' [0.15] | S S [0.2]
        S -> '(' ')' [0.25] | '[' ']' [0.2]
    """,
    "arithmetic": """
        E -> E '+' T [0.3] | T [0.7]
        T -> T '*' F [0.25] | F [0.75]
        F -> '(' E ')' [0.15] | 'x' [0.45] | 'y' [0.4]
    """,
    "ambiguous": """
        S -> NP VP [0.8] | S C S [0.2]
        NP -> D N [0.5] | D A N [0.25] | NP R VP [0.1] | NP P NP [0.15]
        VP -> V NP [0.6] | V NP NP [0.2] | W S [0.1] | V [0.1]
        D -> 'a' [0.5] | 'b' [0.5]
        N -> 'c' [0.4] | 'd' [0.4] | 'e' [0.2]
        A -> 'f' [0.7] | 'c' [0.3]
        V -> 'g' [0.5] | 'e' [0.2] | 'h' [0.3]
        W -> 'i' [1.0]
        R -> 'j' [1.0]
        P -> 'k' [1.0]
        C -> 'l' [1.0]
    """,
}


def row(name: str, folder: str) -> list[str]:
    """Both log-likelihoods, the learned one's shortfall, and the seconds of its fit."""
    path = pathlib.Path(folder, "planted.pcfg")
    path.write_text(GRAMMARS[name])
    planted = sj.fit(sj.pcfg.Config(grammar=str(path), iterations=0), [])
    strings = list(sj.sample(planted, _STRINGS.value, _SEED.value))
    start = time.perf_counter()
    learned = sj.fit(sj.pcfg.Config(symbols=True, seed=_SEED.value), strings)
    seconds = time.perf_counter() - start
    true, found = (sum(x for x, _ in sj.score(m, strings)) for m in (planted, learned))
    gap = f"{found / true - 1:.2%}"
    return [name, f"{true:.0f}", f"{found:.0f}", gap, f"{seconds:.1f}"]


def experiment() -> None:
    """Prints the table."""
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(name, folder) for name in GRAMMARS]
    header = ["grammar", "planted", "learned", "shortfall", "seconds"]
    harness.show(Table("Log-likelihood of the strings", header, rows))


if __name__ == "__main__":
    harness.run(experiment)
