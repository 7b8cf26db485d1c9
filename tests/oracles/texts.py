"""Texts and restored parses, one sentence at a time, for a few known tokens."""

import random

from spectral_jax import Phrase, Sentence

WORDS = {
    "Owls/NNS": "NOUN",
    "hen/NN": "NOUN",
    "hen/JJ": "ADJ",
    "hunt/VBP": "VERB",
    "seen/VBN": "VERB",
    "'s/POS": "PRT",
}
MARKS = [",/,", "./.", "(/-LRB-", ")/-RRB-"]
HYPHEN = "-/HYPH"


def sentences(seed, count):
    """Random tagged sentences, some short, repeated, empty or without words."""
    draw = random.Random(seed)
    tokens = [*WORDS, *WORDS, *MARKS, HYPHEN]
    rows = [draw.choices(tokens, k=draw.randrange(14)) for _ in range(count - 2)]
    return [
        Sentence(*(tuple(token.split("/")[i] for token in row) for i in (0, 1)))
        for row in [[], *rows, MARKS]
    ]


def text(sentence):
    """The fields of the sentence's `Text`."""
    words, tags, coarse, positions = [], [], [], []
    marks, hyphens, commas, unclosed, enclosed = set(), set(), [], [], []
    for i, (word, tag) in enumerate(zip(sentence.words, sentence.tags)):
        token, gap = f"{word}/{tag}", len(words)
        if token in WORDS:
            words.append(word.lower())
            tags.append(tag)
            coarse.append(WORDS[token])
            positions.append(i)
            continue
        (hyphens if token == HYPHEN else marks).add(gap)
        if word == ",":
            commas.append(gap)
        elif word == "(":
            unclosed.append(gap)
        elif word == ")" and unclosed:
            enclosed.append((unclosed.pop(), gap))
    clauses = [
        gap
        for gap in commas
        for noun in range(gap, len(words))
        if "VERB" in coarse[:gap] and coarse[noun] == "NOUN" and "VERB" in coarse[noun:]
    ]
    verb = max(1, tags.index("VBP")) if "VBP" in tags else None
    return (
        words,
        tags,
        coarse,
        positions,
        sorted(marks),
        max(clauses, default=verb),
        sorted(hyphens - marks - {0, len(words)}),
        [(start, end) for start, end in enclosed if end > start],
        [i for i, word in enumerate(words) if i and word == "'s"],
    )


def mirrored(text):
    """The fields of a `Text` read from right to left."""
    n = len(text.words)
    marks, hyphens = (sorted(n - gap for gap in g) for g in (text.marks, text.hyphens))
    enclosed = [(n - end, n - start) for start, end in text.enclosed]
    return (*(field[::-1] for field in text[:4]), marks, None, hyphens, enclosed, [])


def tree(phrases, positions, n):
    """A tree over `n` tokens, from phrases over the words at `positions`."""
    top, inner = Phrase("X", 0, n), []
    for phrase in phrases:
        if phrase.end - phrase.start == len(positions):
            top = phrase._replace(start=0, end=n)
        else:
            start, end = positions[phrase.start], positions[phrase.end - 1] + 1
            inner.append(phrase._replace(start=start, end=end))
    inner.sort(key=lambda phrase: (phrase.start, -phrase.end))
    return (Phrase("ROOT", 0, n), top, *inner) if n else (Phrase("ROOT", 0, 0),)


def heads(own, positions):
    """The heads, among the tokens, of the words at `positions`."""
    return [positions[head] if head >= 0 else -1 for head in own]
