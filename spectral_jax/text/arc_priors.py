"""What linguists know of dependencies before any learning, as log weights."""

import numpy as np

from spectral_jax import batching
from spectral_jax.settings import setting
from spectral_jax.text.texts import Texts

_CLASSES = (
    *("NOUN", "PROPN", "PRON", "NUM", "VERB", "AUX", "ADJ", "ADV"),
    *("DET", "ADP", "SCONJ", "CCONJ", "CONJ", "PART", "PRT"),
)
_LEAVES = {
    "none": "",
    "function-words": "DET ADP SCONJ CCONJ CONJ PART PRT AUX",
    "except-adpositions": "DET CCONJ CONJ PART PRT",
}
_LEAF_PENALTY = 30.0
"""Finite, so that a sentence of nothing but function words still has a tree."""

_NOMINALS = "NOUN PROPN PRON"
_RULES = {
    "VERB": f"{_NOMINALS} ADV VERB AUX",
    "NOUN": "ADJ DET NOUN PROPN NUM",
    "PROPN": "ADJ DET NOUN PROPN NUM",
    "ADJ": "ADV",
}


LEAVES = setting(
    "none",
    "Words that take no dependents: all function words, as in Universal "
    "Dependencies, or all but adpositions and auxiliaries.",
    choices=tuple(_LEAVES),
)


RULES = setting(
    0.0,
    "Log weight of an arc that is common in all languages, such as from a noun to "
    "an adjective, and of a verb as the root.",
    at_least=0,
    at_most=50,
)


DISTANCE_PENALTY = setting(
    0.0,
    "Log weight taken from an arc for each word that it passes over.",
    at_least=0,
    at_most=50,
)


def log_weights(
    texts: Texts,
    batch: batching.Batch,
    leaves: str,
    rules: float,
    distance_penalty: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Log weights of `[row, head, dependent]` arcs and `[row, word]` roots."""
    rows = texts.take(batch.indices).encode(_CLASSES, "universal")
    classes = batch._replace(indices=np.arange(len(rows))).pad(rows)
    usual = np.array([_among(_RULES.get(head, "")) for head in (*_CLASSES, "")])
    if leaves == "function-words":
        usual[_among("NOUN PROPN PRON")] |= _among("ADP")
    else:
        usual[_among("ADP")] |= _among(_NOMINALS)
        usual[_among("VERB NOUN PROPN")] |= _among("ADP")
    place = np.arange(batch.n)
    as_head = -_LEAF_PENALTY * _among(_LEAVES[leaves])[classes]
    arcs = (
        rules * usual[classes[:, :, None], classes[:, None, :]]
        + as_head[:, :, None]
        - distance_penalty * (abs(place - place[:, None]) - 1)
    )
    roots = rules * _among("VERB")[classes] + as_head
    return arcs.astype(np.float32), roots.astype(np.float32)


def _among(classes: str) -> np.ndarray:
    return np.isin([*_CLASSES, "any other"], classes.split())
