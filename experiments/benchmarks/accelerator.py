"""Measures a machine: every chart and model on JAX's default device, and on the CPU.

python -m experiments.benchmarks.accelerator [--quick] [--jobs=REGEX]

It needs no corpus or network. Each job runs twice, and the second run is timed, so the
times leave out compilation. The difference is the largest between the two devices'
numbers for a chart or a fit, and the share of phrases that differ for a parse. Where
the default device is the CPU, its column has the charts' plain form, which an
accelerator runs, and the models simply run again.
"""

import concurrent.futures
import functools
import itertools
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np
from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax import models
from spectral_jax.charts import (
    dense,
    dependencies,
    factored,
    headed,
    spanning_trees,
    spans,
    tensors,
)
from spectral_jax.corpus import sample
from spectral_jax.tables import Table
from spectral_jax.tree_metric import minimal_tree

_QUICK = flags.DEFINE_bool("quick", False, "Tiny sizes, to check that all of it runs.")
_JOBS = flags.DEFINE_string("jobs", "", "Only the jobs whose names match this.")


class Sizes(NamedTuple):
    """The charts' batch, words and states; the models' sentences and settings."""

    batch: int
    words: int
    states: int
    sentences: int
    longest: int
    settings: dict[str, dict[str, Any]]


_FEWER_ROUNDS = {
    "distilled": {"epochs": 3, "students": 4},
    "loglinear-ccm": {"iterations": 3},
    "neural-parser": {"teachers": "rule", "steps": 40},
    "neural-pcfg": {"epochs": 2},
    "pcfg": {"steps": 40, "iterations": 2},
}
_TINY = {
    **{name: {"iterations": 2} for name in ("ccm", "dmv", "dmv-ccm", "loglinear-ccm")},
    "distilled": {"epochs": 1, "students": 1, "teachers": (), "states": 4},
    "lpcfg": {"m": 2},
    "neural-parser": {"teachers": "rule", "steps": 2, "width": 8},
    "neural-pcfg": {"epochs": 1, "states": 4, "preterminals": 8, "rank": 8},
    "pcfg": {"states": 4, "preterminals": 4, "restarts": 1, "steps": 2},
    "spectral": {"m": 2},
}
FULL = Sizes(256, 40, 256, 2000, 30, _FEWER_ROUNDS)
QUICK = Sizes(4, 6, 4, 100, 9, _TINY)


class Result(NamedTuple):
    """The seconds of a job's first run and of its second, and what it returned."""

    first: float
    seconds: float
    value: Any


def chart_jobs(sizes: Sizes, schedule: Any) -> dict[str, Callable[[], Any]]:
    """A call of each chart on random scores, by name."""
    random, (b, n, k) = np.random.default_rng(0), sizes[:3]

    def normal(*shape: int) -> jax.Array:
        return jax.device_put(random.normal(size=shape).astype(np.float32))

    def weights(*shape: int, over: int) -> jax.Array:
        return jax.device_put(random.random(shape, np.float32) * np.float32(2 / over))

    def job(function: Callable, *arguments: Any) -> Callable[[], Any]:
        chosen = jax.jit(functools.partial(function, schedule=schedule))
        return functools.partial(chosen, *jax.device_put(arguments))

    scores, lengths = normal(b, n, n), np.full(b, n, np.int32)
    arcs = dependencies.Scores(normal(b, n, n), normal(b, n))
    few = max(1, b // 16)  # For the charts whose spans cost much more.
    words = random.integers(100, size=(few, n), dtype=np.int32)
    text = words, lengths[:few], scores[:few]
    independent = factored.Grammar(
        weights(k, over=k), weights(k, 2, k, over=2 * k), weights(100, 2, k, over=200)
    )
    j = max(2, k // 8)
    full = dense.Grammar(
        weights(j, over=j),
        weights(j, 3 * j, 3 * j, over=9 * j * j),
        weights(100, 2 * j, over=100),
    )
    latent = tensors.Grammar(
        np.argwhere(np.ones((3, 3, 3))).astype(np.int32),
        *(weights(27, 4, 4, 4, over=144), weights(100, 3, 4, over=100)),
        weights(3, 4, over=12),
    )
    distances = np.abs(random.normal(size=(few, n, n))).astype(np.float32)
    metric = (
        distances + distances.mT,
        lengths[:few],
        lengths[:few] // 2,
        0 * scores[:few],
    )
    return {
        "spans.marginals": job(spans.marginals, scores, lengths),
        "spans.best": job(spans.best, scores, lengths),
        "dependencies.marginals": job(dependencies.marginals, arcs, lengths),
        "dependencies.best": job(dependencies.best, arcs, lengths),
        "spanning_trees.marginals": job(spanning_trees.marginals, arcs, lengths),
        "spanning_trees.best": functools.partial(
            spanning_trees.best, arcs, jax.device_put(lengths)
        ),
        "headed.marginals": job(
            headed.marginals, jax.tree.map(lambda x: x[:few], arcs), lengths[:few]
        ),
        "factored.posterior": job(_marginals_of(factored), independent, *text),
        "dense.posterior": job(_marginals_of(dense), full, *text),
        "tensors.span_marginals": functools.partial(
            jax.jit(tensors.span_marginals), latent, words[0]
        ),
        "minimal_tree.quartic": job(minimal_tree.quartic, *metric),
        "minimal_tree.cubic": job(minimal_tree.cubic, *metric),
    }


def _marginals_of(chart: Any) -> Callable:
    return lambda *given, schedule: chart.posterior(*given, schedule=schedule).marginals


def model_jobs(sizes: Sizes) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each model's fit on synthetic sentences, and its parse of others, by name."""
    train, test = (
        [s for s in sample.treebank(count, seed) if len(s.words) <= sizes.longest]
        for seed, count in enumerate([sizes.sentences, sizes.sentences // 2])
    )
    fitted: dict[str, sj.Model] = {}

    def fit(name: str) -> Any:
        config = models.module(name).Config(**sizes.settings.get(name, {}))
        fitted[name] = sj.fit(config, train)
        return fitted[name].params

    def parse(name: str) -> list[sj.Sentence]:
        if name not in fitted:
            fit(name)
        return sj.parse(fitted[name], test)

    for name, job in itertools.product(models.names(), (fit, parse)):
        yield f"{job.__name__} {name}", functools.partial(job, name)


def measure(sizes: Sizes, pattern: str, schedule: str) -> dict[str, Result]:
    """The result of each job whose name matches, on this process's default device."""
    found = {}
    for name, job in [*chart_jobs(sizes, schedule).items(), *model_jobs(sizes)]:
        if re.search(pattern, name):
            (first, _), (seconds, value) = _timed(job), _timed(job)
            found[name] = Result(first, seconds, jax.device_get(value))
    return found


def measure_on_cpu(sizes: Sizes, pattern: str) -> dict[str, Result]:
    """`measure` in a new process that sees no accelerator."""
    context = multiprocessing.get_context("spawn")
    with (
        mock.patch.dict(os.environ, JAX_PLATFORMS="cpu"),
        concurrent.futures.ProcessPoolExecutor(1, context) as pool,
    ):
        return pool.submit(measure, sizes, pattern, "auto").result()


def _timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    value = jax.block_until_ready(job())
    return time.perf_counter() - start, value


def difference(one: Any, other: Any) -> float:
    """The share of phrases in which parses differ, or the largest gap in arrays."""
    if isinstance(one, list):
        a, b = ({(i, p) for i, s in enumerate(x) for p in s.tree} for x in (one, other))
        return len(a ^ b) / (len(a) + len(b))
    gaps = [0.0]
    for a, b in zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True):
        a, b = np.asarray(a, float), np.asarray(b, float)
        if a.shape != b.shape:
            return np.inf
        gaps.append(np.abs(a[a != b] - b[a != b]).max(initial=0))
    return float(np.max(gaps))


def table(sizes: Sizes, pattern: str = "") -> Table:
    """A row for each job: its seconds on each device, and how its results differ."""
    device = jax.devices()[0]
    if device.platform == "cpu":
        ours, cpu = measure(sizes, pattern, "wide"), measure(sizes, pattern, "cpu")
    else:
        ours, cpu = measure(sizes, pattern, "auto"), measure_on_cpu(sizes, pattern)
    rows = [
        [
            name,
            *(f"{x:.4f}" for x in (own.first, own.seconds, cpu[name].seconds)),
            f"{cpu[name].seconds / own.seconds:.2f}",
            f"{difference(own.value, cpu[name].value):.1e}",
        ]
        for name, own in ours.items()
    ]
    header = [
        "job",
        "first run, s",
        "default device, s",
        "CPU, s",
        "ratio",
        "difference",
    ]
    title = f"{jax.device_count()} × {device.device_kind}, JAX {jax.__version__}"
    return Table(title, header, rows)


def experiment() -> None:
    """Prints the table."""
    if _QUICK.value:  # Nearly all its time is compilation.
        os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
    harness.show(table(QUICK if _QUICK.value else FULL, _JOBS.value))


if __name__ == "__main__":
    harness.run(experiment)
