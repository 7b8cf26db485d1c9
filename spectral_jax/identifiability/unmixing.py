"""From sentences to an estimate that is either trustworthy or says why it is not."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from spectral_jax.errors import InputError
from spectral_jax.identifiability import (
    estimators,
    expectations,
    families,
    limits,
    observations,
    refinement,
    simplices,
)
from spectral_jax.identifiability.observations import Tally
from spectral_jax.identifiability.simplices import Params
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence

NEEDED_LENGTHS = {"pcfg-ie": (3,), "dep-ies": (2, 3)}
MOST_WORDS = {"pcfg-ie": 100, "dep-ies": 50}
LONGEST = 12

DOUBTFUL_ERROR, USELESS_ERROR = 0.05, 0.2
"""Standard errors past which an estimate draws a warning, and is refused."""

_RESAMPLES = 50
_MISFIT = 1e-3


@dataclasses.dataclass(frozen=True)
class Diagnostics:
    """Whether to trust an estimate. See `Unmixed` for the closed form's own signs.

    Attributes:
      sentences: How many of each length were used.
      noise: For pcfg-ie, what sampling alone could make of `singular_value`.
      refinement_shift: The largest change from the closed form to the estimate.
      standard_error: The largest of any entry.
      fit_p_value: A bound on the chance that the model would produce a sentence count
        as surprising as the most surprising one seen.
      warnings: The reasons for doubt, in words.
    """

    sentences: Mapping[int, int]
    singular_value: float
    noise: float | None
    eigenvalue_gap: float
    imaginary: float
    projection: float
    refinement_steps: int
    refinement_shift: float
    standard_error: float
    fit_p_value: float
    warnings: tuple[str, ...]


class Estimate(NamedTuple):
    """Refined and closed-form parameters; `words` names their word axes, in order."""

    words: tuple[str, ...]
    params: Params
    standard_errors: Params
    unmixed: Params
    diagnostics: Diagnostics


def unmix(
    family: str,
    sentences: Iterable[Sentence | Sequence[str]],
    *,
    states: int | None = None,
    max_length: int = 6,
    seed: int = 0,
    on_step: OnStep | None = None,
) -> Estimate:
    """An estimate from the shortest sentences, refined on all up to `max_length`.

    By default pcfg-ie gets as many states as stand out from the sampling noise.
    Raises `InputError`, naming the cause, if the data do not determine the model.
    """
    _check_settings(family, states, max_length)
    words, seen = _count(family, sentences, max_length, Run(on_step))
    totals = np.bincount(observations.lengths(seen.patterns), seen.counts)
    triples, noise = observations.table(seen, 3, len(words)), None
    if family == "pcfg-ie":
        states, noise = _visible_states(triples, states, np.random.default_rng(seed))
        unmixed = estimators.pcfg_ie(triples, states, seed)
        commonest = np.argsort(-unmixed.params["pi"])
        unmixed = unmixed._replace(params=simplices.reorder(unmixed.params, commonest))
    else:
        unmixed = estimators.dep_ies(observations.table(seen, 2, len(words)), triples)
    refined = refinement.refine(family, unmixed.params, seen, on_step=on_step)
    error, entry = _least_certain(refined.standard_errors, words)
    p_value = _fit_p_value(family, refined.params, seen, totals, len(words))
    if not error < USELESS_ERROR:
        fewer = "states" if family == "pcfg-ie" else "word types"
        remedy = f"use more sentences or fewer {fewer}"
        raise InputError(
            f"ill-conditioned: {totals.sum():,.0f} sentences leave {entry} "
            f"undetermined (standard error {error:.2g}); "
            + (f"they do not follow {family}" if p_value < _MISFIT else remedy)
        )
    misfit = f"the sentences do not follow {family} (p ≤ {max(p_value, 1e-99):.0e})"
    doubts = {
        f"{misfit}, so this is only the nearest model found": p_value < _MISFIT,
        f"{entry} has a standard error of {error:.2g}": error > DOUBTFUL_ERROR,
        f"refinement did not converge in {refined.steps} steps": not refined.converged,
    }
    diagnostics = Diagnostics(
        sentences={n: int(total) for n, total in enumerate(totals) if total},
        singular_value=unmixed.singular_value,
        noise=noise,
        eigenvalue_gap=unmixed.eigenvalue_gap,
        imaginary=unmixed.imaginary,
        projection=unmixed.projection,
        refinement_steps=refined.steps,
        refinement_shift=simplices.distance(refined.params, unmixed.params),
        standard_error=error,
        fit_p_value=p_value,
        warnings=tuple(message for message, applies in doubts.items() if applies),
    )
    return Estimate(
        words, refined.params, refined.standard_errors, unmixed.params, diagnostics
    )


def _check_settings(family: str, states: int | None, max_length: int) -> None:
    if family not in NEEDED_LENGTHS:
        raise InputError(
            f"no unmixing estimator for {family!r}; choose pcfg-ie or dep-ies"
        )
    if not 3 <= max_length <= LONGEST:
        raise InputError(f"max_length must be from 3 to {LONGEST}, got {max_length}")
    if states is not None and family == "dep-ies":
        raise InputError("states has no effect on dep-ies; leave it out")
    if states is not None and states < 2:
        raise InputError(f"states must be at least 2, got {states}")


def _count(
    family: str, sentences: Iterable[Any], max_length: int, run: Run
) -> tuple[tuple[str, ...], Tally]:
    """The word types, and the count of each distinct sentence."""
    counts: collections.Counter[tuple[str, ...]] = collections.Counter()
    types: set[str] = set()
    too_long = 0
    for number, each in enumerate(sentences, 1):
        if isinstance(each, str):
            raise InputError(f"sentence {number} is a string; split it into words")
        tokens = each.words if isinstance(each, Sentence) else tuple(each)
        too_long += len(tokens) > max_length
        if 0 < len(tokens) <= max_length:
            counts[tokens] += 1
            types.update(tokens)
        if len(types) > MOST_WORDS[family]:
            raise InputError(
                f"{getattr(each, 'place', f'sentence {number}')}: too many word types; "
                f"the limit for {family} is {MOST_WORDS[family]}, so replace words by "
                "tags or classes"
            )
    _check_coverage(family, counts, types)
    run.note(f"Sentences longer than max_length={max_length}, not used", too_long)
    numbers = {word: number for number, word in enumerate(sorted(types))}
    patterns = np.full((len(counts), max(map(len, counts))), observations.PAD)
    distinct = sorted(counts)
    for pattern, tokens in zip(patterns, distinct):
        pattern[: len(tokens)] = [numbers[word] for word in tokens]
    times = np.array([counts[tokens] for tokens in distinct], float)
    return tuple(numbers), Tally(patterns, times)


def _check_coverage(
    family: str, distinct: Iterable[tuple[str, ...]], types: set[str]
) -> None:
    needed = NEEDED_LENGTHS[family]
    short = [tokens for tokens in distinct if len(tokens) in needed]
    wanted = " and ".join(map(str, needed))
    if missing := sorted(set(needed) - set(map(len, short))):
        raise InputError(
            f"no sentences of length {' or '.join(map(str, missing))}; unmixing "
            f"{family} needs sentences of {wanted} words"
        )
    if len(types) < 2:
        raise InputError("too few words: unmixing needs at least 2 word types, got 1")
    if family == "dep-ies" and (absent := types.difference(*short)):
        raise InputError(
            f"{min(absent)!r} occurs in no sentence of length 2 or 3; add some that "
            "have it, or set max_length=3"
        )


def _visible_states(
    triples: np.ndarray, states: int | None, rng: np.random.Generator
) -> tuple[int, float]:
    """The number of states, checked or chosen, and the noise in its singular value.

    With one state fewer, singular value k of the unmixed matrix would be the norm of
    the sampling error outside the first k - 1 directions, which resampling measures.
    """
    words, total = len(triples), int(triples.sum())
    if states is not None and states > words:
        raise InputError(
            f"too few words: {states} states need at least {states} word types, and "
            f"there are {words}; use fewer states"
        )
    free = simplices.dimension(families.named("pcfg-ie").shapes(states or 2, words))
    limits.check(free, "free parameters to estimate", "word types or states")
    x = estimators.psi2(triples / total, np.ones(words))
    left, singular_values, right = np.linalg.svd(x)
    cells, resampled, errors = triples > 0, np.zeros_like(triples), []
    for _ in range(_RESAMPLES):
        resampled[cells] = rng.multinomial(total, triples[cells] / total) / total
        error = estimators.psi2(resampled, np.ones(words)) - x
        errors.append(left.T @ error @ right.T)

    def noise(k: int) -> float:
        norms = np.linalg.norm(np.array(errors)[:, k - 1 :, k - 1 :], 2, axis=(1, 2))
        return float(max(norms.mean() + 4 * norms.std(), 1 / total))

    if states is None:
        hidden = (k for k in range(3, words + 1) if singular_values[k - 1] <= noise(k))
        states = next(hidden, words + 1) - 1
    if singular_values[states - 1] <= noise(states):
        remedy = "more sentences or fewer states" if states > 2 else "more sentences"
        raise InputError(
            f"ill-conditioned: {total:,} sentences of length 3 do not show {states} "
            f"distinct states (singular value {singular_values[states - 1]:.2g}, "
            f"sampling noise {noise(states):.2g}); use {remedy}"
        )
    return states, noise(states)


def _least_certain(errors: Params, words: Sequence[str]) -> tuple[float, str]:
    name = max(errors, key=lambda each: errors[each].max())
    place = np.unravel_index(errors[name].argmax(), errors[name].shape)
    word_axes = {"A": 2, "O": 1}.get(name, 0)
    labels = [repr(words[int(i)]) for i in place[:word_axes]] + list(place[word_axes:])
    return float(errors[name].max()), name + "".join(f"[{each}]" for each in labels)


def _fit_p_value(
    family: str, params: Params, seen: Tally, totals: np.ndarray, words: int
) -> float:
    """The least binomial tail of any count, times the number of possible sentences."""
    probes = observations.probe_table(words)
    chances = expectations.values(families.named(family), params, seen.patterns, probes)
    counts, chances = seen.counts.astype(int), chances.clip(0, 1)
    trials = totals[observations.lengths(seen.patterns)].astype(int)
    at_most = scipy.special.bdtr(counts, trials, chances)
    at_least = scipy.special.bdtrc(counts - 1, trials, chances)
    possible = (float(words) ** np.flatnonzero(totals)).sum()
    return float(min(1, 2 * possible * min(at_most.min(), at_least.min())))
