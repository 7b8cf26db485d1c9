"""Trees and dependencies in box-drawing characters."""

import shutil

from spectral_jax import tables
from spectral_jax.plots import layout
from spectral_jax.sentence import Sentence


def tree(sentence: Sentence) -> str:
    """The tree as text: words on the last line or, if too wide, one to a line.

    >>> from spectral_jax import Phrase
    >>> print(tree(Sentence(("owls", "hunt"), tree=(Phrase("S", 0, 2),))))
         S
      ┌──┴──┐
    owls  hunt
    """
    nodes = layout.nodes(sentence)
    rows: list[dict[int, str]] = [
        {} for _ in range(2 * max(n.level for n in nodes) + 1)
    ]
    for node in nodes:
        label = tables.printable(node.label) or "│"
        rows[2 * node.level][max(0, node.column - tables.width(label) // 2)] = label
        if node.children:
            rows[2 * node.level - 1] |= _fork(node)
        for child in node.children:
            for row in rows[2 * child.level + 1 : 2 * node.level - 1]:
                row[child.column] = "│"
    lines = list(map(_line, reversed(rows)))
    if max(map(tables.width, lines)) > shutil.get_terminal_size((120, 0)).columns:
        lines = _outline(nodes)
    return "\n".join(lines)


def dependencies(sentence: Sentence) -> str:
    """The dependencies as text: a word to a line, with the arcs on the left.

    >>> print(dependencies(Sentence(("barn", "owls", "hunt"), heads=(1, 2, -1))))
      ┌>barn
      ├>owls
    ──┴>hunt
    """
    placed = layout.arcs(sentence)
    # Each cell says which ways lines leave it: 1 up, 2 down, 4 left, 8 right.
    grid = [[0] * 2 * placed[-1].level for _ in sentence.words]
    for head, word, _, level in placed:
        top, bottom = sorted((head, word)) if head >= 0 else (word, word)
        for row in {top, bottom}:
            grid[row][-2 * level] |= 8 if head >= 0 else 12
            for column in range(1 - 2 * level, 0):
                grid[row][column] |= 12
        for row in range(top, bottom):
            grid[row][-2 * level] |= 2
            grid[row + 1][-2 * level] |= 1
    labels = {arc.word: arc.label for arc in placed}
    tags = sentence.tags or [""] * len(grid)
    return "\n".join(
        "".join(" │││─┘┐┤─└┌├─┴┬┼"[cell] for cell in row[:-1])
        + ">"
        + tables.printable("  ".join(filter(None, [word, tag, labels[i]])))
        for i, (row, word, tag) in enumerate(zip(grid, sentence.words, tags))
    )


def _outline(nodes: list[layout.Node]) -> list[str]:
    inner = {id(child) for node in nodes for child in node.children}
    roots = sorted((n for n in nodes if id(n) not in inner), key=lambda n: n.span)
    lines, agenda = [], [(root, "", "") for root in reversed(roots)]
    while agenda:
        node, branch, indent = agenda.pop()
        chain = [node.label]
        while len(node.children) == 1:
            chain.append((node := node.children[0]).label)
        lines.append(branch + tables.printable(" ".join(chain)))
        for i, child in enumerate(reversed(node.children)):
            agenda.append(
                (child, indent + "└├"[i > 0] + " ", indent + " │"[i > 0] + " ")
            )
    return lines


def _fork(node: layout.Node) -> dict[int, str]:
    first, *_, last = columns = [child.column for child in node.children] * 2
    if first == last:
        return {first: "│"}
    cells = dict.fromkeys(range(first, last), "─") | dict.fromkeys(columns, "┬")
    stem = "┼" if node.column in columns else "┴"
    return cells | {first: "┌", last: "┐", node.column: stem}


def _line(cells: dict[int, str]) -> str:
    line, used = "", 0
    for column, text in sorted(cells.items()):
        gap = max(0, column - used)
        line, used = line + " " * gap + text, used + gap + tables.width(text)
    return line
