"""Sums and maxima over all trees of a sentence.

Each public module opens with its recurrence for one sentence, in plain JAX, and then
offers it on padded batches. Read `spans` first, with `widths.fill`, the loop that they
all use.

- `spans`: binary bracketings (CKY).
- `dependencies`: projective dependency trees (Eisner).
- `headed`: bracketings whose phrases have head words.
- `factored`, `dense`: PCFGs whose rules are matrices, or one tensor.
- `tensors`, `pcfg`, `forests`: PCFGs with sparse rules and latent states.

A span array is indexed `[sentence, start, width - 1]`. Heads count from 0 and the
root's head is -1. In every chart, a sentence has no tree if and only if its log
partition is `semirings.LOG_ZERO` or less.
"""
