"""Trees for the LaTeX packages `forest` and `tikz-dependency`; words stay text."""

from spectral_jax.evaluation import markup
from spectral_jax.plots import layout
from spectral_jax.sentence import Sentence


def forest(sentence: Sentence) -> str:
    """A `forest` environment, with the words on one line."""
    made: dict[int, str] = {}
    for node in layout.nodes(sentence):
        below = "".join(f" {made.pop(id(child))}" for child in node.children)
        made[id(node)] = (
            f"[{{{markup.latex_text(node.label)}}}{below or ', tier=word'}]"
        )
    roots = " ".join(made.values())
    lines = [r"% Needs \usepackage[linguistics]{forest}", r"\begin{forest}"]
    return "\n".join(
        [*lines, f"[ {roots}]" if len(made) > 1 else roots, "\\end{forest}\n"]
    )


def dependency(sentence: Sentence) -> str:
    """A `dependency` environment."""
    lines = [r"% Needs \usepackage{tikz-dependency}", r"\begin{dependency}"]
    lines.append(r"\begin{deptext}[column sep=0.8em]")
    for row in filter(None, [sentence.words, sentence.tags]):
        # Here `\&` ends a cell.
        cells = (markup.latex_text(x).replace(r"\&", r"\char38{}") for x in row)
        lines.append(r" \& ".join(f"{{{cell}}}" for cell in cells) + r" \\")
    lines.append(r"\end{deptext}")
    for head, word, label, level in layout.arcs(sentence):
        text = markup.latex_text(label).replace(r"\&", r"\char38{}")
        style = f"[edge height={3 * level}ex{', hide label' * (not label)}]"
        start = rf"\deproot{style}" if head < 0 else rf"\depedge{style}{{{head + 1}}}"
        lines.append(f"{start}{{{word + 1}}}{{{text}}}")
    return "\n".join([*lines, "\\end{dependency}\n"])
