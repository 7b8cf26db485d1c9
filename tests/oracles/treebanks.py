"""Random treebanks, damage to them, and a slow reading of what their atoms are."""

import re

WORDS = [
    "owl",
    "hunts",
    "café",
    "名",
    "*",
    "0",
    "#",
    "<s>",
    "//",
    "12\u00a0500",
    "a" * 40,
]
TAGS = ["NN", "SYM", "CD", "$,", "-LRB-"]
NON_WORDS = ["(-NONE- *T*-1)", "(NP-SBJ (-NONE- *))", "(CODE <x>)", "(NP *T*-2)"]
BETWEEN = ["\n", "\n\n", " ", "\n# a comment :)\n", "\n<S ID=1>\n", "\n/* (\n*/\n"]


def tree(draw, leaves, depth=0):
    """A tree's text; its words and tags are added to `leaves`."""
    if depth and draw.random() < 0.1:
        return draw.choice(NON_WORDS)
    if depth > 3 or (depth and draw.random() < 0.6):
        leaves.append((draw.choice(WORDS), draw.choice(TAGS)))
        return "({1} {0})".format(*leaves[-1])
    children = [tree(draw, leaves, depth + 1) for _ in range(draw.randint(1, 3))]
    gap = draw.choice([" ", " ", "\n  ", "\t"])
    return f"({draw.choice(['S', 'NP-SBJ', 'VP'])} {gap.join(children)})"


def treebank(draw, size, between=BETWEEN):
    """A file's text, and the words and tags of each of its trees."""
    leaves = [[] for _ in range(size)]
    return "".join(tree(draw, each) + draw.choice(between) for each in leaves), leaves


def damaged(draw, text, pieces=("(", ")", " ", "\n", "()", " x ", "\\")):
    """The text with a few characters added, lost or repeated."""
    for _ in range(draw.randint(1, 2)):
        at = draw.randrange(len(text) + 1)
        lost = text[at : at + draw.choice([0, 1, 1, 2, 5, 20])]
        new = draw.choice(["", "", lost * 2, draw.choice(pieces)])
        text = text[:at] + new + text[at + len(lost) :]
    return text


def unaccounted(text, sentences):
    """The atoms of a text without comments that the sentences lost or invented.

    An atom is a label if it follows an opening bracket. Any other must be a word,
    unless it is a trace or stands under `-NONE-` or `CODE`.
    """
    words = [
        part for each in sentences for word in each.words for part in word.split(" ")
    ]
    labels, lost, labelling = [], [], False
    for token in re.findall(r"[()]|[^() \t\n]+", text):
        if token in "()":
            labels = [*labels, ""] if token == "(" else labels[:-1]
        elif labelling:
            labels[-1] = token
        elif "CODE" in labels or labels[-1].startswith("-NONE-") or token.isspace():
            if words[:1] == [token] and "CODE" not in labels and token not in WORDS:
                words.pop(0)
        elif words[:1] in ([token], [token.replace("-LRB-", "(")]):
            words.pop(0)
        elif not re.fullmatch(r"\*(T\*)?(-\d+)?", token) or labels[-1] in TAGS:
            lost.append(token)
        labelling = token == "("
    return lost + words
