"""Times the charts beside torch-struct, SuPar and SynJax, and checks that all agree.

python -m experiments.benchmarks.charts

Prefix `taskset -c 0` for one core. Needs:

    pip install torch==2.13.0 torch-struct==0.5 dill nltk
    pip install --no-deps supar==1.1.4
    pip install git+https://github.com/google-deepmind/synjax

Revisions of SynJax that call `jax.util.unzip2` and `jax.core.symbolic_equal_dim`
need those two replaced, since JAX 0.10 has neither. Without SynJax its column is empty.
"""

import functools
import importlib.util
import time
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import supar.structs
import torch
import torch_struct
from absl import flags, logging

from experiments import harness
from spectral_jax.charts import dependencies, spanning_trees, spans
from spectral_jax.errors import InputError
from spectral_jax.tables import Table

_WORDS = flags.DEFINE_list("words", ["10", "20", "40"], "Sentence lengths.")
_BATCH = flags.DEFINE_integer("batch", 256, "Sentences in a batch.")
_ROUNDS = flags.DEFINE_integer("rounds", 5, "Alternations; the best time counts.")
_CHARTS = flags.DEFINE_list(
    "charts", ["spans", "dependencies"], "Also `labelled` and `spanning`."
)
_OPERATIONS = flags.DEFINE_list(
    "operations",
    ["marginals", "best"],
    "Also `log_partition`, `entropy`, `kl`, `sample` and `k_best`.",
)
_K, _LABELS = 5, 16
_WITH_HEADS = {"dependencies": dependencies, "spanning": spanning_trees}
_NUMBERS = "log_partition", "entropy", "kl", "k_best"


def _ours(chart: str, operation: str, *scores: np.ndarray) -> tuple[Callable, Callable]:
    """The call, and a map from its result to the layout of the scores.

    Those index spans by first and last word, and keep roots on the arcs' diagonal.
    """
    batch, n = scores[0].shape[:2]
    first, other = np.ogrid[:n, :n]
    if chart in _WITH_HEADS:
        module: Any = _WITH_HEADS[chart]
        inputs: list = [module.Scores(x, np.einsum("bii->bi", x)) for x in scores]
    else:
        module, inputs = spans, [x[:, first, (first + other) % n] for x in scores]
    keys = [jax.random.key(0)] if operation == "sample" else []
    inputs = jax.device_put([*keys, *inputs, jnp.full(batch, n)])

    def convert(result: Any) -> np.ndarray:
        result = jax.device_get(result)
        if operation in _NUMBERS:
            return result[0].T if operation == "k_best" else result
        if module is spans:
            return result[:, first, (other - first) % n]
        if operation == "marginals":
            return result.arcs + np.eye(n) * result.roots[:, None]
        return np.eye(n)[np.where(result < 0, np.arange(n), result)].mT

    options = {"k": _K} if operation == "k_best" else {}
    return functools.partial(getattr(module, operation), *inputs, **options), convert


def _torch_struct(chart: str, operation: str, *scores: np.ndarray) -> tuple:
    def distribution(scores: np.ndarray) -> Any:
        if chart == "spanning":  # Its marginals come from an inverse, not a gradient.
            return torch_struct.NonProjectiveDependencyCRF(torch.from_numpy(scores))
        # It writes into its input, which torch forbids for a leaf.
        copy = torch.from_numpy(scores).requires_grad_().clone()
        if chart == "dependencies":
            return torch_struct.DependencyCRF(copy, multiroot=False)
        return torch_struct.TreeCRF(copy if chart == "labelled" else copy[..., None])

    ask = {
        "log_partition": lambda p: p.partition,
        "marginals": lambda p: p.marginals,
        "best": lambda p: p.argmax,
        "entropy": lambda p: p.entropy,
        "kl": lambda p, q: p.kl(q),
        "sample": lambda p: p.sample((1,)),
        "k_best": lambda p: p.topk(_K),
    }[operation]

    def convert(result: Any) -> np.ndarray:
        if operation == "k_best":
            result = result.reshape(_K, len(scores[0]), -1)
            return (result.detach().numpy() * scores[0].reshape(result.shape[1:])).sum(
                2
            )
        return result.detach().numpy().squeeze()

    return lambda: ask(*map(distribution, scores)), convert


def _supar(chart: str, operation: str, *scores: np.ndarray) -> tuple:
    """Its trees are taken as gradients, without its slow conversion to lists."""
    batch, n = scores[0].shape[:2]
    first, last = np.ogrid[:n, :n]
    cells = (first, last + 1)
    if chart in _WITH_HEADS:
        cells = last + 1, np.where(first == last, 0, first + 1)
    inputs = [np.zeros((batch, n + 1, n + 1, *x.shape[3:]), x.dtype) for x in scores]
    for padded, own in zip(inputs, scores):
        padded[:, *cells] = own
    crf = {
        "spans": supar.structs.ConstituencyCRF,
        "dependencies": supar.structs.DependencyCRF,
        "spanning": supar.structs.MatrixTree,
    }[chart]

    def k_best(p: Any) -> Any:
        totals = p.kmax(_K)
        return totals, [p.backward(each) for each in totals.sum(0)]

    ask = {
        "log_partition": lambda p: p.log_partition,
        "marginals": lambda p: p.marginals,
        "best": lambda p: p.argmax if chart == "spanning" else p.backward(p.max.sum()),
        "entropy": lambda p: p.entropy,
        "kl": lambda p, q: p.kl(q),
        "sample": lambda p: p.sample(),
        "k_best": k_best,
    }[operation]

    def convert(result: Any) -> np.ndarray:
        result = (result[0].T if operation == "k_best" else result).detach().numpy()
        if (chart, operation) == ("spanning", "best"):
            result = np.eye(n + 1)[result]
        return result[:, *cells] if result.ndim == 3 else result

    return lambda: ask(*(crf(torch.from_numpy(x)) for x in inputs)), convert


def _synjax(chart: str, operation: str, *scores: np.ndarray) -> tuple:
    """Compiled, and without its default checkpoints, which trade time for memory."""
    import synjax

    synjax.set_config(checkpoint_loops=False, checkpoint_semiring_einsum=False)
    batch, n = scores[0].shape[:2]
    if chart == "dependencies":
        head, word = np.ogrid[:n, :n]
        cells = np.where(head == word, 0, head + 1), word + 1
        inputs = np.zeros((len(scores), batch, n + 1, n + 1), scores[0].dtype)
        inputs[..., *cells] = scores
        crf = functools.partial(
            synjax.SpanningTreeCRF,
            directed=True,
            projective=True,
            single_root_edge=True,
        )
    else:
        crf, inputs = synjax.TreeCRF, [x.reshape(batch, n, n, -1) for x in scores]

    ask = {
        "log_partition": lambda _, p: p.log_partition(),
        "marginals": lambda _, p: p.marginals(),
        "best": lambda _, p: p.argmax(),
        "entropy": lambda _, p: p.entropy(),
        "kl": lambda _, p, q: p.kl_divergence(q),
        "sample": lambda key, p: p.sample(key),
        "k_best": lambda _, p: p.top_k(_K),
    }[operation]

    def convert(result: Any) -> np.ndarray:
        result = jax.device_get(result)
        if operation in _NUMBERS:
            return result[1] if operation == "k_best" else result
        if chart == "dependencies":
            return result[:, *cells]
        return result.reshape(scores[0].shape)

    call = jax.jit(lambda key, *inputs: ask(key, *map(crf, inputs)))
    arguments = jax.device_put([jax.random.key(0), *inputs])
    return functools.partial(call, *arguments), convert


def _without_ties(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """SynJax's best trees, with ours standing in for the few that are not trees.

    It blends analyses that tie exactly, as float32 sums do in about one sentence in
    256 at 40 words. More than 2% of a batch are left to fail the check.
    """
    own, parts = (x.reshape(len(x), -1) for x in (ours, theirs))
    blended = ~np.isin(parts, (0, 1)).all(1) | (parts.sum(1) != own.sum(1))
    if not 0 < blended.sum() <= max(1, len(parts) // 50):
        return theirs
    logging.warning("Not compared, as SynJax gave no tree: %d", blended.sum())
    return np.where(blended[:, None], own, parts).reshape(theirs.shape)


def _milliseconds(function: Callable, tries: int) -> float:
    """The best of some calls, which stop once they have taken a second."""
    times: list[float] = []
    while len(times) < tries and sum(times) < 1:
        start = time.perf_counter()
        jax.block_until_ready(function())
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def _row(chart: str, operation: str, n: int) -> list[str]:
    labels = [_LABELS] if chart == "labelled" else []
    shape = 1 + (operation == "kl"), _BATCH.value, n, n, *labels
    scores = np.random.default_rng(0).standard_normal(shape, np.float32)
    # SuPar's sampler fails under this torch, and torch-struct has no KL for arcs.
    spanning = chart == "spanning"
    if spanning and not hasattr(spanning_trees, operation):
        raise InputError(f"spanning trees have no {operation}")
    able = {
        _torch_struct: (chart, operation) != ("dependencies", "kl")
        and not (spanning and operation in ("best", "entropy")),
        _supar: not labels and operation != "sample",
        _synjax: not spanning and bool(importlib.util.find_spec("synjax")),
    }
    peers = [peer for peer in able if able[peer]]
    calls, converts = zip(
        *(each(chart, operation, *scores) for each in (_ours, *peers))
    )
    results = [convert(call()) for call, convert in zip(calls, converts)]
    if operation == "best" and able[_synjax]:
        at = 1 + peers.index(_synjax)
        results[at] = _without_ties(results[0], results[at])
    gap = (
        max(abs(results[0] - 1.0 * each).max() for each in results[1:])
        if operation != "sample"
        else 0
    )
    if not gap < 1e-4 * max(1, abs(results[0]).max()):
        raise AssertionError(f"{chart} {operation} differ by {gap} at {n} words")
    tries = [
        3 if spanning or each in (_ours, _synjax) else 1 for each in (_ours, *peers)
    ]
    times = [list(map(_milliseconds, calls, tries)) for _ in range(_ROUNDS.value)]
    own, *others = np.min(times, axis=0)
    taken = dict(zip(peers, others))
    figures = [f"{taken[peer]:.1f}" if able[peer] else "-" for peer in able]
    ratio, agreement = (
        f"{min(others) / own:.1f}",
        "-" if operation == "sample" else f"{gap:.0e}",
    )
    return [chart, operation, str(n), f"{own:.2f}", *figures, ratio, agreement]


def main() -> None:
    warnings.filterwarnings("ignore", module="torch")
    rows = [
        _row(chart, operation, int(n))
        for chart in _CHARTS.value
        for operation in _OPERATIONS.value
        for n in _WORDS.value
    ]
    header = ["Chart", "Operation", "Words", "Ours", "torch-struct", "SuPar", "SynJax"]
    title = f"Milliseconds for {_BATCH.value} sentences"
    harness.show(Table(title, [*header, "Lead", "Largest difference"], rows))


if __name__ == "__main__":
    harness.run(main)
