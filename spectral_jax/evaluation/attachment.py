"""Attachment accuracy, directed and undirected, as in Klein and Manning (2004)."""

import collections
import sys
from collections.abc import Sequence

import numpy as np

from spectral_jax.corpus import heads, tagsets
from spectral_jax.corpus.heads import Heads
from spectral_jax.errors import InputError
from spectral_jax.evaluation import alignment, projective, report
from spectral_jax.evaluation.options import Options
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence

MAX_WORDS = 1500
"""The random baseline and the ceiling take cubic time."""

_SYSTEMS = (report.PREDICTED, "next word", "previous word")


def evaluate(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], options: Options, run: Run
) -> report.Report:
    """Scores each word's arc, the root's included, without the gold's punctuation."""
    alignment.check(gold, predicted)
    tag_set = tagsets.recognise(gold, options.tag_map)
    rules = _rules(gold, predicted, tag_set, options)
    widest = max(options.max_length, default=sys.maxsize)
    tallies = collections.Counter(
        sentences=len(gold), unscored_for_under_two_words=0, punctuation_tokens=0
    )
    pairs, relations = [], []
    for truth, guess in zip(gold, predicted):
        positions = tag_set.word_positions(truth)
        tallies["punctuation_tokens"] += len(truth.words) - len(positions)
        wanted, moved = _heads(truth, positions, rules)
        tallies["gold_arcs_moved_off_punctuation"] += moved
        if len(positions) < 2:
            tallies["unscored_for_under_two_words"] += 1
            continue
        if MAX_WORDS < len(positions) <= widest:
            raise InputError(
                f"{truth.place}: {len(positions):,} words are past the limit of "
                f"{MAX_WORDS:,}; leave the sentence out with --max_length"
            )
        found, moved = _heads(guess, positions, rules)
        tallies["predicted_arcs_moved_off_punctuation"] += moved
        pairs.append((wanted, found))
        labels = (truth.heads and truth.edges) or truth.tags
        relations.append([labels[i] if labels else "_" for i in positions])
    if not tallies["punctuation_tokens"]:
        run.note("No token counts as punctuation; if some should, give --tag_map")
    lengths = np.array([len(wanted) for wanted, _ in pairs])
    counts = _counts(pairs, widest)
    source = f"; {rules} head rules" if rules else ""
    return report.Report(
        options.protocol,
        "One arc a word, the root's included; no punctuation "
        f"({tag_set.name or 'unknown'} tags){source}.",
        report.summarise(counts, lengths, _metrics, options.max_length, options.seed),
        dict(tallies),
        _by_label(pairs, relations, widest),
    )


def _rules(
    gold: Sequence[Sentence],
    predicted: Sequence[Sentence],
    tag_set: tagsets.TagSet,
    options: Options,
) -> str | None:
    """The head rules, if either side has trees in place of heads."""
    trees = [each for each in gold if each.tree and each.heads is None]
    guessed = [each for each in predicted if each.tree and each.heads is None]
    if guessed and not heads.are_labelled(guessed):
        raise InputError(
            f"{guessed[0].place}: these trees have neither heads nor a treebank's "
            "labels; parse with a dependency model and --output_format=conllu"
        )
    if not trees and not guessed:
        return None
    if options.head_rules:
        return options.head_rules
    if trees:
        return heads.rules_for(trees, tag_set)
    return heads.rules_for(guessed, tagsets.recognise(guessed))


def _heads(
    sentence: Sentence, positions: list[int], rules: str | None
) -> tuple[Heads, int]:
    if not sentence.words:
        return (), 0
    if sentence.heads is None and sentence.tree and rules:
        return heads.from_tree(sentence, positions, rules), 0
    if sentence.heads is None and sentence.conll is None:
        raise InputError(
            f"{sentence.place}: no heads to score; give CoNLL or bracketed files"
        )
    return heads.from_column(sentence, positions)


def _guesses(found: Heads) -> tuple[Heads, ...]:
    """The heads that each of `_SYSTEMS` gives."""
    n = len(found)
    return found, (*range(1, n), -1), tuple(range(-1, n - 1))


def _counts(pairs: list[tuple[Heads, Heads]], widest: int) -> dict[str, np.ndarray]:
    """Each system's directed matches, undirected matches and words, by sentence."""
    within = [len(wanted) for wanted, _ in pairs if len(wanted) <= widest]
    chance = projective.RandomTrees(max(within, default=1))
    systems = [*_SYSTEMS, "random", "projective ceiling"]
    counts = np.zeros((len(systems), len(pairs), 3))
    for i, (wanted, found) in enumerate(pairs):
        if len(wanted) <= widest:
            counts[:, i, :2] = [
                *(_matches(wanted, guess) for guess in _guesses(found)),
                chance.matches(wanted),
                projective.best_matches(wanted),
            ]
            counts[:, i, 2] = len(wanted)
    return dict(zip(systems, counts))


def _matches(wanted: Heads, found: Heads) -> tuple[int, int]:
    directed = sum(head == guess for head, guess in zip(wanted, found))
    reverse = sum(head >= 0 and found[head] == word for word, head in enumerate(wanted))
    return directed, directed + reverse


def _metrics(sums: np.ndarray) -> dict[str, np.ndarray]:
    directed, undirected, words = np.moveaxis(sums, -1, 0)
    return {
        "directed": report.percent(directed, words),
        "undirected": report.percent(undirected, words),
    }


def _by_label(
    pairs: list[tuple[Heads, Heads]], relations: list[list[str]], widest: int
) -> dict[str, dict[str, int | float]]:
    """Directed accuracy by gold relation or, where gold has trees, by tag."""
    words: collections.Counter[str] = collections.Counter()
    right: collections.Counter[tuple[str, str]] = collections.Counter()
    for (wanted, found), labels in zip(pairs, relations):
        if len(wanted) <= widest:
            words.update(labels)
            for system, guess in zip(_SYSTEMS, _guesses(found)):
                arcs = zip(labels, wanted, guess)
                right.update((label, system) for label, a, b in arcs if a == b)
    return {
        label: {"words": count}
        | {f"directed: {name}": 100 * right[label, name] / count for name in _SYSTEMS}
        for label, count in words.most_common()
    }
