"""Attachment accuracy, directed and undirected, as in Klein and Manning (2004)."""

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import heads, tagsets
from spectral_jax.corpus.punctuation import Words
from spectral_jax.errors import InputError
from spectral_jax.evaluation import alignment, counts, projective
from spectral_jax.evaluation.counts import PREDICTED, Counts, Details, Ratio, Tally
from spectral_jax.evaluation.options import Options
from spectral_jax.evaluation.spans import Spans
from spectral_jax.progress import Run

MAX_WORDS = 1500
"""The random baseline and the ceiling take cubic time."""

ROOT = "root"
_ARCS = ROOT, "->", "<-"
"""An arc is stored as the span between its two words, with one of these labels."""


def count(gold: Columns, predicted: Columns, options: Options, run: Run) -> Counts:
    """Each sentence's arcs and matched arcs, with the root's, without punctuation."""
    tag_set = tagsets.recognise(gold, options.tag_map, options.symbols)
    kept = tag_set.word_mask(gold)
    predicted = alignment.align(gold, predicted, run, ~kept, options.symbols)
    rules = _rules(gold, predicted, tag_set, options)
    if options.head_rules and not rules:
        # No error, since `compare` and `sweep` may need the rules for another system.
        run.note("--head_rules has no effect here, since both sides have heads")
    words = Words.where(kept, gold.offsets)
    lengths, offsets = words.lengths, words.offsets
    scored, widest = lengths >= 2, max(options.max_length, default=np.inf)
    within = scored & (lengths <= widest)
    wanted, gold_moved = _heads(gold, kept, np.ones_like(scored), rules)
    for i in np.flatnonzero(within & (lengths > MAX_WORDS)):
        raise InputError(
            f"{gold.places[i]}: {lengths[i]:,} words are past the limit of "
            f"{MAX_WORDS:,}; leave the sentence out with --max_length"
        )
    found, predicted_moved = _heads(predicted, kept, scored, rules)
    if kept.all() and not options.symbols:
        run.note("No token counts as punctuation; if some should, give --tag_map")

    word, n = ragged.positions(offsets), np.repeat(lengths, lengths)
    guesses = {
        PREDICTED: found,
        "next word": np.where(word + 1 < n, word + 1, -1),
        "previous word": word - 1,
    }
    matches = {name: _matches(wanted, each, offsets) for name, each in guesses.items()}
    counted = np.repeat(within, lengths)
    short = wanted[counted], ragged.offsets_of(lengths * within)
    matches["random"] = projective.random_matches(*short)
    matches["projective ceiling"] = projective.best_matches(*short)
    source = f"; {rules} head rules" if rules else ""
    return Counts(
        protocol=options.protocol,
        description=f"One arc a word, the root's included; "
        f"{counts.kept(tag_set)}{source}.",
        gold=gold,
        words=words,
        scored=scored,
        lengths=lengths,
        limits=options.max_length or counts.DEFAULT_LIMITS,
        systems={
            name: {"matched": directed, "either_way": undirected, "arcs": lengths}
            for name, (directed, undirected) in matches.items()
        },
        metrics=_metrics,
        wanted=_arcs(wanted, offsets),
        found=_arcs(found, offsets),
        totals={
            "sentences": len(gold),
            "unscored_for_under_two_words": int((~scored).sum()),
            "punctuation_tokens": int((~kept).sum()),
            "gold_arcs_moved_off_punctuation": gold_moved,
            "predicted_arcs_moved_off_punctuation": predicted_moved,
        },
        details=_by_label(
            _relations(gold).take(words.indices[counted]),
            {name: (each == wanted)[counted] for name, each in guesses.items()},
        ),
    )


def _rules(
    gold: Columns, predicted: Columns, tag_set: tagsets.TagSet, options: Options
) -> str | None:
    """The head rules, if either side has trees in place of heads."""
    trees, guessed = (each.take(_needs_rules(each)) for each in (gold, predicted))
    if guessed and not heads.are_labelled(guessed):
        raise InputError(
            f"{guessed.places[0]}: these trees have neither heads nor a treebank's "
            "labels; parse with a dependency model and --output_format=conllu"
        )
    if not trees and not guessed:
        return None
    if options.head_rules:
        return options.head_rules
    if trees:
        return heads.rules_for(trees, tag_set)
    return heads.rules_for(guessed, tagsets.recognise(guessed))


def _needs_rules(sentences: Columns) -> np.ndarray:
    return (np.diff(sentences.phrases.offsets) > 0) & ~sentences.has["heads"]


def _heads(
    sentences: Columns, kept: np.ndarray, needed: np.ndarray, rules: str | None
) -> tuple[np.ndarray, int]:
    """The heads among the `kept` tokens, and how many moved off punctuation.

    Only the `needed` sentences get any.
    """
    by_rule, needed = _needs_rules(sentences), needed & (sentences.lengths > 0)
    for i in np.flatnonzero(needed & ~by_rule & ~sentences.has["heads"]):
        if sentences.conll[i] is None:
            raise InputError(
                f"{sentences.places[i]}: no heads to score; give CoNLL or bracketed "
                "files"
            )
    found, moved = np.full(np.count_nonzero(kept), -1), 0
    for chosen, its_rules in (needed & by_rule, rules), (needed & ~by_rule, None):
        if chosen.any():
            own, part = np.repeat(chosen, sentences.lengths), sentences.take(chosen)
            words = Words.where(kept[own], part.offsets)
            if its_rules:
                found[own[kept]] = heads.from_trees(part, words, its_rules)
            else:
                found[own[kept]], moved = heads.from_column(part, words)
    return found, moved


def _matches(wanted: np.ndarray, found: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each sentence's directed matches, and its undirected ones."""
    word = ragged.positions(offsets)
    reverse = (wanted >= 0) & (found[np.arange(len(word)) - word + wanted] == word)
    directed = ragged.totals(wanted == found, offsets)
    return np.stack([directed, directed + ragged.totals(reverse, offsets)])


def _arcs(heads: np.ndarray, offsets: np.ndarray) -> Spans:
    word = ragged.positions(offsets)
    head = np.where(heads < 0, word, heads)
    label = Strings((head < word) + 2 * (head > word), columns.objects(_ARCS))
    start, end = np.minimum(word, head), np.maximum(word, head) + 1
    return Spans(ragged.owners(offsets), start, end, label)


def _metrics(tally: Tally) -> dict[str, Ratio]:
    return {
        "directed": Ratio(100 * tally["matched"], tally["arcs"]),
        "undirected": Ratio(100 * tally["either_way"], tally["arcs"]),
    }


def _relations(gold: Columns) -> Strings:
    """Each token's relation to its head or, where gold has trees, its tag."""
    own = np.repeat(gold.has["heads"] & gold.has["edges"], gold.lengths)
    chosen = gold.tags.replaced(own, gold.edges.take(own))
    return chosen.rewrite(lambda label: label or "_")


def _by_label(relations: Strings, right: dict[str, np.ndarray]) -> Details:
    relations = relations.compact()
    words = counts.by_label(relations)
    sums = {name: counts.by_label(relations, each) for name, each in right.items()}
    return {
        label: {"words": total}
        | {f"directed: {name}": 100 * sums[name][label] / total for name in sums}
        for label, total in sorted(words.items(), key=lambda item: -item[1])
    }
