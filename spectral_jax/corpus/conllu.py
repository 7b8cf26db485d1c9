"""Writes CoNLL-U that passes level 2 of UD's validator.

The validator wants a universal tag and a head for every word. Text that lacks them gets
placeholders, and a comment from which `conll.read` knows to ignore them. A parse gets
no placeholder heads, since they could be scored as its own.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence

from spectral_jax.corpus import conll, lines, tokens
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

_UNIVERSAL = frozenset(
    lines.split(
        "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"
    )
)
_RELATION = re.compile(
    "(acl|advcl|advmod|amod|appos|aux|case|cc|ccomp|clf|compound|conj|cop|csubj|dep|det"
    "|discourse|dislocated|expl|fixed|flat|goeswith|iobj|list|mark|nmod|nsubj|nummod"
    "|obj|obl|orphan|parataxis|punct|reparandum|vocative|xcomp)(:[a-z]+)?"
)

Column = Sequence[str]


def write(sentences: Iterable[Sentence], first: int = 1) -> str:
    """The sentences as CoNLL-U, numbered from `first`, with all they were read with.

    The format has no empty sentence, so a neighbour's comment counts those.
    """
    given = list(sentences)
    filled = [i for i, each in enumerate(given) if each.words]
    return "".join(
        _block(given[i], first + i, i if i == filled[0] else 0, following - i - 1)
        for i, following in zip(filled, [*filled[1:], len(given)])
    )


def write_all(parts: Iterable[Iterable[Sentence]], prompt: bool) -> Iterator[str]:
    """Yields the text of each part of one file.

    Unless `prompt`, each part's last sentence waits, to count empty ones after it.
    """
    first, waiting = 1, list[Sentence]()
    try:
        for part in parts:
            waiting += part
            filled = [i for i, each in enumerate(waiting) if each.words]
            if len(filled) >= (1 if prompt else 2):
                ready = len(waiting) if prompt else filled[-1]
                yield write(waiting[:ready], first)
                first, waiting = first + ready, waiting[ready:]
    except InputError:
        yield write(waiting, first)
        raise
    yield write(waiting, first)


def _block(sentence: Sentence, number: int, before: int, after: int) -> str:
    """One sentence's comments and rows; `before` and `after` count empty neighbours."""
    n, read = len(sentence.words), sentence.conll or ()
    comments = [x for x in read if x[:1] == "#" and not conll.PLACEHOLDERS.match(x)]
    rows = [line.split("\t") for line in read if line[:1] != "#"]
    own = [row for row in rows if row[0].isdecimal()]
    if was_read := len(own) == n and set(map(len, rows)) == {10}:
        table: list[Column] = list(zip(*own))
    else:
        comments, rows = [], []
        table = [list(map(str, range(1, n + 1))), *[("_",) * n] * 9]
    table[conll.FORM] = sentence.words
    table[conll.FEATS] = sentence.features or table[conll.FEATS]
    invented = _fill_tags(table, sentence) + _fill_analysis(table, sentence, was_read)
    if not "".join(map("".join, table)).isprintable():
        table = [list(map(lines.in_one_field, column)) for column in table]
    words: Iterator[Sequence[str]] = zip(*table)
    # Multiword tokens stay. Empty nodes belong to the analysis that was read.
    kept = (row for row in rows if sentence.edges or "." not in row[0])
    body = [next(words) if row[0].isdecimal() else row for row in kept] or list(words)
    present = {line[1:].partition("=")[0].strip() for line in comments}
    added = {
        "sent_id": number,
        "text": "text" not in present and _text(body),
        "wordless_before": before,
        "wordless_after": after,
        "placeholders": " ".join(invented),
    }
    comments += [f"# {k} = {v}" for k, v in added.items() if v and k not in present]
    return "\n".join([*comments, *map("\t".join, body), "\n"])


def _fill_tags(table: list[Column], sentence: Sentence) -> list[str]:
    """Sets both columns of tags, and returns the names of those with placeholders."""

    def updated(new: Column | None, old: Column, other: Column) -> Column:
        # A tag that was only standing in for the other column stays where it was.
        if not new or new == old:
            return old
        return [b if b == "_" and a == c else a for a, b, c in zip(new, old, other)]

    upos = table[conll.UPOS]
    if not sentence.universal and conll.PLACEHOLDER_TAGS.issuperset(upos):
        upos = ("_",) * len(upos)
    xpos = updated(sentence.tags, table[conll.XPOS], upos)
    upos = updated(sentence.universal, upos, xpos)
    if _UNIVERSAL.issuperset(xpos):
        upos = [x if u == "_" else u for u, x in zip(upos, xpos)]
    if lacking := set(upos) == {"_"}:
        upos = list(map(_placeholder_tag, sentence.words))
        for head in set(sentence.heads or ()) & set(range(len(upos))):
            upos[head] = "X"  # Punctuation has no dependents.
    table[conll.UPOS], table[conll.XPOS] = upos, xpos
    return ["UPOS"] if lacking else []


def _fill_analysis(
    table: list[Column], sentence: Sentence, was_read: bool
) -> list[str]:
    """Sets the last four columns, and returns the names of those with placeholders."""
    n, edges = len(sentence.words), sentence.edges
    # CoNLL-X ends with a projective head and relation, which CoNLL-U has no place for.
    if any(map(str.isdecimal, table[conll.DEPS])):
        table[conll.DEPS] = table[conll.MISC] = ("_",) * n
    if not edges:  # The analysis that was read is gone.
        table[conll.HEAD] = table[conll.DEPREL] = table[conll.DEPS] = ("_",) * n
    if not sentence.heads and not _is_text(sentence):
        return []
    heads = sentence.heads or (-1, *[0] * (n - 1))
    for head in (head for head in (min(heads), max(heads)) if not -1 <= head < n):
        raise InputError(f"{sentence.place}: the head {head} is not one of the words")
    table[conll.HEAD] = [str(head + 1) for head in heads]
    table[conll.DEPREL] = relations = [
        "root" if head < 0 else "punct" if tag == "PUNCT" else "dep"
        for head, tag in zip(heads, table[conll.UPOS])
    ]
    if not sentence.heads:
        return ["HEAD", "DEPREL"]
    if edges and was_read and set(edges) != {"_"}:
        table[conll.DEPREL] = edges
    elif edges and not was_read:  # Relations that UD lacks, such as spaCy's, move.
        table[conll.MISC] = notes = ["_"] * n
        for i, edge in enumerate(edges):
            if heads[i] >= 0 and _RELATION.fullmatch(edge):
                relations[i] = edge
            elif edge.lower() not in ("root", "_"):
                notes[i] = f"Relation={edge}"
    return []


def _is_text(sentence: Sentence) -> bool:
    """Whether a sentence came without a tree or a column of heads of its own."""
    named = conll.PLACEHOLDERS.findall("\n".join(sentence.conll or ()))
    return not sentence.tree and (not sentence.conll or "HEAD" in "".join(named))


def _text(rows: Sequence[Sequence[str]]) -> str:
    """The words as they were written: multiword tokens whole, spaced as `MISC` says."""
    pieces, covered = list[str](), 0
    for row in rows:
        if "." not in row[0] and (last := int(row[0].rpartition("-")[2])) > covered:
            pieces += row[conll.FORM], "" if "SpaceAfter=No" in row[conll.MISC] else " "
            covered = last
    return "".join(pieces[:-1])


@functools.lru_cache(maxsize=1 << 16)
def _placeholder_tag(word: str) -> str:
    return "PUNCT" if tokens.is_punctuation(word) else "X"
