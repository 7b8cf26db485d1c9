"""A grammar for reading: a table of its commonest rules, or a file of nearly all."""

import numpy as np

from spectral_jax.errors import InputError
from spectral_jax.grammars import notation, rules
from spectral_jax.grammars.rules import PCFG
from spectral_jax.tables import Table

_SHOWN = 60
_RAREST = 0.001
"""Rules with fewer uses in a sentence are not shown."""


def table(pcfg: PCFG, caption: str = "") -> Table:
    """A table of the most used rules, with those of each symbol together."""
    parent, _, _, probability = pcfg.rules
    uses = _expected_uses(pcfg) * np.array(pcfg.symbols, bool)[parent]
    most = np.argsort(-uses, kind="stable")[:_SHOWN]
    most = most[uses[most] >= min(_RAREST, uses.max() / 100)]
    most = most[
        np.lexsort((parent[most], -pcfg.sums(uses)[parent[most]], parent[most] > 0))
    ]
    rows = [
        [rule, f"{probability[i]:.3f}", f"{uses[i]:.3g}"]
        for rule, i in zip(notation.spelled(pcfg, most), most)
    ]
    share = f"These are {uses[most].sum() / uses.sum():.0%} of all uses of rules."
    header = ["rule", "probability", "per sentence"]
    return Table("Likeliest rules", header, rows, f"{share} {caption}".strip())


def pruned(pcfg: PCFG, min_probability: float) -> tuple[PCFG, str]:
    """The grammar without unlikely rules, and a line on what went, if anything did.

    Rules also go if they lead only to those, or if NLTK could not quote their word.
    """
    (parent, left, _, probability), s = pcfg.rules, len(pcfg.symbols)
    unquotable = [s + i for i, w in enumerate(pcfg.terminals) if {"'", '"'} <= set(w)]
    kept = probability * (probability >= min_probability) * ~np.isin(left, unquotable)
    kept *= rules.productive(pcfg._replace(rules=pcfg.rules._replace(probability=kept)))
    if not kept[parent == 0].any():
        raise InputError("no sentence would be left; lower --min_probability")
    named = np.array(pcfg.symbols, bool)
    lost, uses = (1 - pcfg.sums(kept)).clip(0), pcfg.sums(_expected_uses(pcfg)) * named
    count = np.sum((kept == 0) & (probability > 0) & named[parent])
    share = 100 * np.average(lost, weights=uses)
    message = (
        f"Pruned {count:,} rules, which had {share:.3g}% of the probability; the rest "
        "are scaled to sum to 1."
    )
    return pcfg.normalised(kept), message if count or lost.max() > 1e-5 else ""


def _expected_uses(pcfg: PCFG) -> np.ndarray:
    """How often each rule occurs in a sentence, over its first hundred levels."""
    (parent, left, right, probability), s = pcfg.rules, len(pcfg.symbols)
    offspring = np.zeros((s, s))
    for child in left, right:
        own = (child != rules.NONE) & (child < s)
        np.add.at(offspring, (parent[own], child[own]), probability[own])
    level, total = np.eye(1, s)[0], np.zeros(s)
    for _ in range(100):
        total, level = total + level, level @ offspring
    return total[parent] * probability
