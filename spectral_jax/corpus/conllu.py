"""Writes CoNLL-U that UD's validator accepts, if the tags and relations are UD's."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import blocks, conll, lines, tokens
from spectral_jax.errors import InputError

_UNIVERSAL = re.compile(
    "ADJ|ADP|ADV|AUX|CCONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SCONJ|SYM|VERB|X"
)
_COMMENTS = re.compile(r"(?:#.*\n)*+")
_NOT_A_WORD = re.compile(r"\n(?:#|\d++[-.]).*")
_EMPTY_NODE = re.compile(r"^\d+\..*\n", re.MULTILINE)
_MULTIWORD = re.compile(r"^(\d+)-(\d+)\t([^\t]+).*\t(.*)", re.MULTILINE)
_ID = re.compile(r"^#\s*sent_id\s*=", re.MULTILINE)
_TEXT = re.compile(r"^#\s*text\s*=", re.MULTILINE)
_FEW = 2048

_Others = dict[int, dict[int, str]]
"""By sentence and word, the multiword tokens and empty nodes that stand before it."""


def write(given: Columns, first: int = 1) -> str:
    """Blocks that keep whatever each sentence was read with, numbered from `first`.

    A new parse makes the old relations and the enhanced graph meaningless, so they go.
    The format has no empty block, so a comment counts the sentences without words.
    """
    numbers = np.flatnonzero(given.lengths)
    if not len(numbers):
        return f"{conll.NO_WORDS}\n\n" * len(given)
    sentences = given if len(numbers) == len(given) else given.take(numbers)
    column, comments, others = _as_read(sentences)
    fields = _updated(column, sentences)
    offsets = sentences.offsets.tolist()
    forms, notes = fields[0].tolist(), fields[-1].tolist()
    after = (np.diff(numbers, append=len(given)) - 1).tolist()
    for i, number in enumerate(numbers.tolist()):
        header, start, end = comments[i], offsets[i], offsets[i + 1]
        if not _ID.search(comments[i]):
            header += f"# sent_id = {first + number}\n"
        if not _TEXT.search(comments[i]):
            text = _text(forms[start:end], notes[start:end], others.get(i, {}))
            header += f"# text = {text}\n"
        if number and not i:
            header += f"# wordless_before = {number}\n"
        comments[i] = header + (f"# wordless_after = {after[i]}\n" if after[i] else "")
    ids = _numerals(ragged.positions(sentences.offsets) + 1).map("{}\t".format, object)
    pieces = np.stack([ids, columns.objects(forms), *_fused(fields[1:])], axis=1)
    for i, before in others.items():
        for word, text in before.items():
            text = text if sentences.has["edges"][i] else _EMPTY_NODE.sub("", text)
            if (at := offsets[i] + word) < offsets[i + 1]:
                pieces[at, 0] = text + pieces[at, 0]
            else:
                pieces[at - 1, -1] += text
    pieces[offsets[:-1], 0] = columns.objects(comments) + pieces[offsets[:-1], 0]
    pieces[sentences.offsets[1:] - 1, -1] += "\n"
    return "".join(pieces.ravel().tolist())


def write_all(parts: Iterable[Columns]) -> Iterator[str]:
    """`write` for the parts of one file; one without words waits for the next."""
    first, waiting = 1, []
    for part in parts:
        waiting.append(part)
        if part.lengths.any():
            sentences = columns.concatenate(waiting)
            yield write(sentences, first)
            first, waiting = first + len(sentences), []
    yield from map(write, waiting)


def _as_read(sentences: Columns) -> tuple[Callable[[int], Strings], list[str], _Others]:
    """A reader of the words' old columns, each sentence's comments, and other lines."""
    comments, others, rows = [""] * len(sentences), {}, []
    kept, lengths = np.zeros(len(sentences), bool), sentences.lengths.tolist()
    for i, text in enumerate(sentences.conll):
        if not text or not (header := _COMMENTS.match(text)):
            continue
        body = "\n" + text[header.end() :]
        words, found = _NOT_A_WORD.subn("", body)
        if (words.count("\n"), words.count("\t")) == (lengths[i], 9 * lengths[i]):
            kept[i], comments[i] = True, header[0]
            rows.append(words)
            if found:
                others[i] = _other_lines(body)
    block = blocks.Block(("".join(rows) + "\n").encode(), "")
    cuts = np.flatnonzero((block.codes == blocks.TAB) | (block.codes == blocks.NEWLINE))
    at = np.flatnonzero(np.repeat(kept, lengths))
    index = np.full(sentences.offsets[-1], len(at))
    index[at] = np.arange(len(at))

    def column(i: int) -> Strings:
        found = block.strings(cuts[i:-1:10] + 1, cuts[i + 1 :: 10])
        return found if kept.all() else columns.join([found, _blank(1)]).take(index)

    return column, comments, others


def _other_lines(body: str) -> dict[int, str]:
    before: dict[int, str] = {}
    for count, line in enumerate(_NOT_A_WORD.finditer(body)):
        word = body.count("\n", 0, line.start()) - count
        before[word] = before.get(word, "") + line[0][1:] + "\n"
    return before


def _updated(column: Callable[[int], Strings], sentences: Columns) -> list[Strings]:
    """The columns from `FORM` on, with the sentences' own words, tags and analysis."""
    lengths, blank = sentences.lengths, _blank(sentences.offsets[-1])
    has = {name: np.repeat(mask, lengths) for name, mask in sentences.has.items()}

    def own(name: str, i: int) -> Strings:
        new = _fields(getattr(sentences, name))
        return new if has[name].all() else _choose(has[name], new, column(i))

    def tag(name: str, old: Strings, other: Strings) -> Strings:
        # A tag that was only standing in for the other column stays where it was.
        new = _fields(getattr(sentences, name))
        same = np.equal(*np.split(columns.join([new, other]).ids, 2))
        return _choose(has[name] & ~(same & old.map("_".__eq__, bool)), new, old)

    upos = column(conll.UPOS)
    xpos = tag("tags", column(conll.XPOS), upos)
    upos = tag("universal", upos, xpos)
    foreign = ragged.totals(~xpos.map(_UNIVERSAL.fullmatch, bool), sentences.offsets)
    upos = _choose(
        upos.map("_".__eq__, bool) & np.repeat(foreign == 0, lengths), xpos, upos
    )
    head = relation = blank
    if has["heads"].any():
        head, relation = _analysis(sentences, upos, has["heads"])
        relation = _choose(has["edges"], _fields(sentences.edges), relation)
    if (as_read := has["edges"] & ~has["heads"]).any():
        head = _choose(as_read, column(conll.HEAD), head)
        relation = _choose(as_read, column(conll.DEPREL), relation)
    # CoNLL-X ends with a projective head and relation, which CoNLL-U has no place for.
    graph = column(conll.DEPS)
    projective = graph.map(str.isdecimal, bool)
    return [
        _fields(sentences.words),
        column(conll.LEMMA),
        upos,
        xpos,
        own("features", conll.FEATS),
        head,
        relation,
        _choose(has["edges"] & ~projective, graph, blank),
        _choose(projective, blank, column(conll.MISC)),
    ]


def _analysis(
    sentences: Columns, upos: Strings, has: np.ndarray
) -> tuple[Strings, Strings]:
    """Heads, and the relations that any parse has: `root`, `punct` and `dep`."""
    heads = np.where(has, sentences.heads, -1)
    wrong = (heads < -1) | (heads >= np.repeat(sentences.lengths, sentences.lengths))
    if wrong.any():
        place = sentences.places[ragged.owners(sentences.offsets)[wrong.argmax()]]
        raise InputError(f"{place}: the head {heads[wrong][0]} is not one of the words")
    mark, untagged = upos.map("PUNCT".__eq__, bool), upos.map("_".__eq__, bool)
    mark[untagged] = sentences.words.take(untagged).map(tokens.is_punctuation, bool)
    relations = columns.intern(["_", "dep", "punct", "root"])
    return (
        _choose(has, _numerals(heads + 1), _blank(len(has))),
        relations.take(np.where(heads < 0, 3, 1 + mark) * has),
    )


def _fused(fields: list[Strings]) -> Iterator[np.ndarray]:
    """The rest of each line, in few pieces: columns of few values are joined first."""
    ids, table = np.zeros_like(fields[0].ids), columns.objects(["\t"])
    for field, ending in zip(fields, "\t" * (len(fields) - 1) + "\n"):
        if len(table) > 1 < len(field.table) and len(table) * len(field.table) > _FEW:
            yield table[ids]
            ids, table = field.ids, field.table + ending
        else:
            ids = ids * len(field.table) + field.ids
            table = np.add.outer(table, field.table + ending).ravel()
    yield table[ids]


def _text(forms: list[str], notes: list[str], others: dict[int, str]) -> str:
    """The words as they were written: multiword tokens whole, spaced as `MISC` says."""
    for word, text in reversed(others.items()):
        if token := _MULTIWORD.search(text):
            last = word + int(token[2]) - int(token[1]) + 1
            forms[word:last], notes[word:last] = [token[3]], [token[4]]
    if "SpaceAfter=No" not in "".join(notes):
        return " ".join(forms)
    gaps = ("" if "SpaceAfter=No" in note else " " for note in notes)
    return "".join(map(str.__add__, forms, gaps)).rstrip(" ")


def _choose(mask: np.ndarray, chosen: Strings, otherwise: Strings) -> Strings:
    if mask.all() or not mask.any():
        return chosen if mask[0] else otherwise
    both = columns.join([chosen, otherwise])
    return Strings(np.where(mask, *np.split(both.ids, 2)), both.table)


def _fields(strings: Strings) -> Strings:
    strings = strings.compact()
    if "".join(strings.table).isprintable():
        return strings
    return strings.rewrite(lines.in_one_field)


def _numerals(numbers: np.ndarray) -> Strings:
    return columns.intern(map(str, range(numbers.max() + 1))).take(numbers)


_blank = functools.partial(columns.constant, "_")
