"""Parameter error against sample size, for unmixing, its refinement and EM.

python -m experiments.unmixing --models=200 --starts=0 --sizes=1e4,1e5,1e6
python -m experiments.unmixing --models=40 --longer --sizes=1e4,1e5,1e6
python -m experiments.unmixing --plot=docs/images/unmixing.png
"""

import collections
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from absl import flags

from experiments import harness
from spectral_jax import devices
from spectral_jax import identifiability as ident
from spectral_jax.cli import console
from spectral_jax.errors import InputError
from spectral_jax.plots import figures
from spectral_jax.tables import Table

MODELS = flags.DEFINE_integer("models", 20, "Random separated models a setting.", 1)
SIZES = flags.DEFINE_list("sizes", "1e3,1e4,1e5,1e6", "Sentences of each length.")
STARTS = flags.DEFINE_integer("starts", 5, "Random starts of EM; 0 for no EM.", 0)
ITERATIONS = flags.DEFINE_integer("iterations", 20_000, "Most iterations of EM.", 1)
LONGER = flags.DEFINE_bool("longer", False, "Refine on more lengths, without EM.")
SEED = flags.DEFINE_integer("seed", 0, "Seed of the models and the samples.")
PLOT = flags.DEFINE_string("plot", None, "Where to save a picture of the medians.")

STATES, WORDS = 3, 5


class Setting(NamedTuple):
    """EM fits `em_family`: with π tied to A, dep-ies has no closed-form M-step."""

    family: str
    em_family: str
    lengths: tuple[int, ...]


SETTINGS = [Setting("pcfg-ie", "pcfg-ie", (3,)), Setting("dep-ies", "dep-ie", (2, 3))]
LONGER_SETTINGS = [Setting("pcfg-ie", "", (3, 4, 5)), Setting("dep-ies", "", (2, 3, 4))]


def three_word_joint(params):
    """pcfg-ie at length 3, written out: EM evaluates it millions of times."""
    child = params["O"] @ params["T"]
    sisters = (child[:, None] * child) @ params["T"]
    left_branching = (sisters * params["pi"]) @ child.T
    return (left_branching + left_branching.T) / 2


@functools.partial(jax.jit, static_argnums=0)
def em(family, start, probes, lengths, counts, iterations):
    """Runs EM until an iteration gains under 1e-5 nats on the whole sample."""

    def log_likelihood(params):
        if family == "pcfg-ie":
            return counts @ jnp.log(three_word_joint(params).ravel())
        inside = jax.vmap(ident.FAMILIES[family].inside, (None, 0, 0))
        return counts @ jnp.log(inside(params, probes, lengths))

    def iterate(state):
        params, last, _, done = state
        value, slope = jax.value_and_grad(log_likelihood)(params)
        expected = jax.tree.map(lambda p, s: p * s + 1e-100, params, slope)
        params = jax.tree.map(lambda table: table / table.sum(0), expected)
        return params, value, value - last, done + 1

    def unfinished(state):
        return (state[2] > 1e-5) & (state[3] < iterations)

    return jax.lax.while_loop(unfinished, iterate, (start, -jnp.inf, jnp.inf, 0))


def run_em(setting, start, tables):
    """EM's estimate, its log-likelihood and the iterations it took."""
    # Every possible sentence is listed, so that each setting compiles once.
    patterns = ident.tally_tables([table + 1 for table in tables]).patterns
    counts = np.concatenate([table.ravel() for table in tables]).astype(float)
    data = np.eye(WORDS)[patterns.clip(0)], (patterns >= 0).sum(1), counts
    with devices.float64_on_cpu():
        params, value, _, done = em(setting.em_family, start, *data, ITERATIONS.value)
    return jax.tree.map(np.asarray, params), float(value), int(done)


def uniform(shapes):
    return {name: np.full(shape, 1 / shape[0]) for name, shape in shapes.items()}


def closed_form(family, tables):
    """The unmixed estimate; a sample that is refused scores as a uniform guess."""
    try:
        if family == "pcfg-ie":
            return ident.pcfg_ie(tables[0], STATES).params
        return ident.dep_ies(*tables[:2]).params
    except InputError:
        return uniform(ident.FAMILIES[family].shapes(STATES, WORDS))


def estimates(setting, tables, rng):
    """Yields each method's name, estimate and iterations on one sample."""
    yield (
        "uniform guess",
        uniform(ident.FAMILIES[setting.family].shapes(STATES, WORDS)),
        0,
    )
    unmixed = closed_form(setting.family, tables)
    yield "unmixing", unmixed, 0
    refined = ident.refine(setting.family, unmixed, ident.tally_tables(tables))
    yield "unmixing, refined", refined.params, refined.steps
    if LONGER.value or not STARTS.value:
        return
    shapes = ident.FAMILIES[setting.em_family].shapes(STATES, WORDS)
    # EM never revives a zero, so the projected estimate is moved off the boundary.
    flat = uniform(shapes)
    start = {name: 0.99 * unmixed[name] + 0.01 * flat[name] for name in unmixed}
    if "A" in start:
        start["pi"] = ident.stationary(start["A"])
    params, _, done = run_em(setting, start, tables)
    yield "EM from unmixing", params, done
    runs = [
        run_em(setting, ident.draw(rng, shapes), tables) for _ in range(STARTS.value)
    ]
    for params, _, done in runs:
        yield "EM from a random start", params, done
    best = max(runs, key=lambda run: run[1])[0]
    yield f"EM, likeliest of {len(runs)} starts", best, sum(run[2] for run in runs)


def measure(setting, sizes):
    """`results[method][size]` lists (error, iterations); also the worst exact error."""
    rng, exact = np.random.default_rng(SEED.value), 0.0
    results = collections.defaultdict(lambda: collections.defaultdict(list))
    for _ in range(MODELS.value):
        truth = ident.separated(setting.family, rng, states=STATES, words=WORDS)
        joints = [
            *ident.moments(setting.family, truth, "all", setting.lengths).values()
        ]
        exact = max(exact, ident.error(closed_form(setting.family, joints), truth))
        for size in sizes:
            tables = [rng.multinomial(size, j.ravel()).reshape(j.shape) for j in joints]
            for method, params, steps in estimates(setting, tables, rng):
                results[method][size].append((ident.error(params, truth), steps))
    return results, exact


def title(setting):
    return f"{setting.family}, length {', '.join(map(str, setting.lengths))}"


def tabulate(setting, sizes, results, exact):
    rows = []
    for method, by_size in results.items():
        errors, steps = np.array([*by_size.values()]).transpose(2, 0, 1)
        cells = np.percentile(errors, [50, 90], axis=1).T
        shown = [f"{median:.4f} / {worse:.4f}" for median, worse in cells]
        rows.append([method, *shown, f"{np.median(steps):.0f}"])
    header = [
        "median / 90th percentile",
        *(f"{size:,}" for size in sizes),
        "iterations",
    ]
    return Table(title(setting), header, rows, f"Worst from exact moments: {exact:.0e}")


def plot(figure, measured, sizes):
    panels = figure.subplots(1, len(measured), sharey=True)
    styles = [":k", "-oC0", "-sC1", "--xC2", "-^C3", "--+C4"]
    for axes, (setting, results) in zip(panels, measured.items()):
        for style, (method, by_size) in zip(styles, results.items()):
            errors = np.array([*by_size.values()])[..., 0]
            low, median, high = np.percentile(errors, [25, 50, 75], axis=1)
            (line,) = axes.loglog(sizes, median, style, label=method, markersize=5)
            axes.fill_between(sizes, low, high, color=line.get_color(), alpha=0.1, lw=0)
        axes.set(title=title(setting), xlabel="sentences of each length")
        axes.xaxis.set_major_formatter(lambda size, _: f"{size:,.0f}")
        axes.yaxis.set_major_formatter(lambda error, _: f"{error:g}")
        axes.tick_params(which="minor", labelleft=False, labelbottom=False)
    panels[0].set_ylabel("largest parameter error")
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside right center",
        frameon=False,
    )


def experiment() -> None:
    sizes, measured = [int(float(size)) for size in SIZES.value], {}
    for setting in LONGER_SETTINGS if LONGER.value else SETTINGS:
        measured[setting], exact = measure(setting, sizes)
        console.show([tabulate(setting, sizes, measured[setting], exact)])
    if PLOT.value:
        with figures.saved(PLOT.value, 9, 3.2) as figure:
            plot(figure, measured, sizes)


if __name__ == "__main__":
    harness.run(experiment)
