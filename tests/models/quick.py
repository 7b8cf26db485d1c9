"""A small corpus, and each model fitted on it once."""

import functools

import spectral_jax as sj
from spectral_jax import models
from spectral_jax.corpus import sample

SETTINGS = {
    "iterations": 2,
    "epochs": 2,
    "states": 8,
    "m": 2,
    "preterminals": 16,
    "rank": 16,
}
TRAIN = [each for each in sample.treebank(400) if len(each.words) <= 10]
DEV = [each for each in sample.treebank(40, seed=1) if len(each.words) <= 10]
INCREMENTAL = {"ccl"}
"""Models that learn in the order given, and whose trees need not be binary."""


def settings(name):
    """Those of `SETTINGS` that act on a model."""
    config = models.module(name).Config()
    own = {key: value for key, value in SETTINGS.items() if hasattr(config, key)}
    if name == "lpcfg":
        del own["iterations"]  # Its spectral estimator has none.
    if name == "pcfg":
        own |= {"restarts": 1, "steps": 60}
    if name == "neural-parser":
        own |= {"teachers": "rule", "steps": 16, "width": 8}
    return own


@functools.cache
def fitted(name):
    return sj.fit(models.module(name).Config(**settings(name)), TRAIN)
