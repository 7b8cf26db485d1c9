"""A tree for every sentence, even one that is too long or has no derivation."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from spectral_jax import parallel
from spectral_jax.columns import Columns, ragged
from spectral_jax.corpus import tokens
from spectral_jax.latent_pcfg import decoding, pruning
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.latent_pcfg.ensemble import Encoded, Ensemble, Posterior
from spectral_jax.latent_pcfg.pruning import Spans
from spectral_jax.progress import Run
from spectral_jax.sentence import WRAPPERS

LONGEST = 200
"""Longer sentences are parsed in pieces: time grows with the cube of the length."""

_SLACK = 1e-4
"""The weight of other tags than the given ones, when those have no derivation."""


@dataclasses.dataclass(frozen=True)
class Parser:
    """An ensemble, and the settings `prune`, `decoder` and `bracket_cost`.

    Without a decoder, it gives every item with its marginal.
    """

    ensemble: Ensemble
    threshold: float
    decoder: str | None
    cost: float

    @property
    def symbols(self) -> list[Symbol]:
        """The grammar's symbols, then the same without wrappers, for use in pieces."""
        own = self.ensemble.symbols
        return own + [
            Symbol(tuple(x for x in s.labels if x not in WRAPPERS)) for s in own
        ]

    def parse(
        self, sentences: Columns, text: Encoded, run: Run
    ) -> tuple[Spans, np.ndarray]:
        """The decoded spans, and each token's tag. Counts the uses of each fallback.

        What cannot be parsed whole is halved, and joined under the commonest root.
        """
        own, tags = self.ensemble, np.zeros(len(text.tag), int)
        sentence = np.flatnonzero(sentences.lengths)
        zeros = np.zeros_like(sentence)
        pieces = Spans(sentence, zeros, sentences.lengths[sentence], zeros, zeros + 1.0)
        found = [pieces.take(zeros[:0])]
        while len(pieces.sentence):
            parsed, rest = self._whole(sentences, text, pieces, tags, run)
            single = rest.end - rest.start == 1
            for token in (sentences.offsets[rest.sentence] + rest.start)[single]:
                tags[token] = own.likeliest_tag(text.types.take(text.word[[token]]))
            rest = rest.take(~single)
            found += [
                *parsed,
                rest._replace(symbol=rest.symbol + own.params.root.argmax()),
            ]
            rest = rest._replace(symbol=np.full_like(rest.symbol, len(own.symbols)))
            cuts = [
                i + _cut(sentences[int(s)].words[i:j]) for s, i, j in zip(*rest[:3])
            ]
            cut = np.array(cuts, int)
            pieces = ragged.concatenate(
                [rest._replace(end=cut), rest._replace(start=cut)]
            )
            run = Run()
        return ragged.concatenate(found), tags

    def _whole(
        self,
        sentences: Columns,
        text: Encoded,
        pieces: Spans,
        tags: np.ndarray,
        run: Run,
    ) -> tuple[list[Spans], Spans]:
        """The spans within pieces, and the pieces that have none. Fills in `tags`.

        A piece's `symbol` is added to those of its spans.
        """
        first = sentences.offsets[pieces.sentence] + pieces.start
        lengths = pieces.end - pieces.start
        long, done, found = lengths > LONGEST, np.zeros(len(lengths), bool), []

        def decode(slack: float, batch: np.ndarray) -> tuple:
            own, sizes = self.ensemble, lengths[batch]
            result = own.posterior(text, first[batch], sizes, self.threshold, slack)
            derived = batch[np.unique(result.items.sentence)]
            return batch, derived, *self._decode(result, sizes)

        for slack in 0.0, _SLACK:
            pending = np.flatnonzero(~done & ~long)
            if slack:
                note = "Sentences that the grammar cannot derive as they are"
                run.note(note, len(pending))
                pending = pending[sentences.has["tags"][pieces.sentence[pending]]]
            batches = (pending[each] for each in pruning.batches(lengths[pending]))
            results = parallel.imap(functools.partial(decode, slack), batches)
            for batch, derived, spans, predicted, notes in results:
                tags[ragged.ranges(first[batch], lengths[batch])[1]] = predicted.clip(0)
                sentence, start, _, symbol, _ = pieces.take(batch[spans.sentence])
                shifted = start + spans.start, start + spans.end, symbol + spans.symbol
                found.append(Spans(sentence, *shifted, spans.value))
                done[derived] = True
                for note, count in notes.items():
                    run.note(note, count)
                run.step("Parsing", int(done.sum()), len(done))
        note = "Sentences parsed in pieces, for"
        run.note(f"{note} having over {LONGEST} tokens", int(long.sum()))
        run.note(f"{note} lack of a derivation", int((~done & ~long).sum()))
        return found, pieces.take(~done)

    def _decode(
        self, found: Posterior, lengths: np.ndarray
    ) -> tuple[Spans, np.ndarray, dict[str, int]]:
        """A batch's spans, its tokens' tags, and how often each fallback was needed."""
        own, spans = self.ensemble, found.items
        unscored = np.isin(np.flatnonzero(~found.sign.any(axis=0)), spans.sentence)
        note = "Sentences parsed by the plain PCFG, because pruning left no tree"
        notes = {note: int(unscored.sum())}
        tags = decoding.tags(spans, own.tag_of, lengths)
        if self.decoder:
            spans = decoding.brackets(spans, own.symbols, lengths, self.cost)
        if self.decoder != "derivation":
            return spans, tags, notes
        strict = decoding.derivations(found.first, lengths)
        lacking = np.setdiff1d(found.items.sentence, strict.sentence)
        note = "Sentences decoded by brackets, because pruning left no derivation"
        loose = spans.take(np.isin(spans.sentence, lacking))
        spans = ragged.concatenate([strict, loose])
        certain = strict._replace(value=strict.value + 1)
        derived = decoding.tags(certain, own.tag_of, lengths)
        return spans, np.where(derived < 0, tags, derived), notes | {note: len(lacking)}


def _cut(words: Sequence[str]) -> int:
    """The gap nearest the middle that follows punctuation, within the middle half."""
    n = len(words)
    gaps = range(n // 4 + 1, n - n // 4)
    marked = [gap for gap in gaps if tokens.is_punctuation(words[gap - 1])]
    return min(marked, key=lambda gap: abs(2 * gap - n), default=n // 2)
