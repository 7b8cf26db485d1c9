"""Tables as CSV, Markdown and LaTeX, in which every cell stays the text that it is."""

import csv
import io
import re
from collections.abc import Sequence

from spectral_jax import tables
from spectral_jax.tables import Table

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?( ± \d+\.\d+)?")
_MARKDOWN = str.maketrans(
    {character: f"\\{character}" for character in "\\`*_[]|#!"}
    | {character: f"&#{ord(character)};" for character in "<>&$~"}
)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After `\\`, which ends a row, these would be read as its options.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "≤": r"$\leq$",
    }
)


def to_csv(table: Table) -> str:
    """The header and rows. A cell that a spreadsheet would run gets a leading `'`."""

    def cell(text: str) -> str:
        runs = text.lstrip().startswith(tuple("=+-@"))
        formula = runs and not _NUMBER.fullmatch(text)
        return "'" * formula + tables.printable(text)

    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    writer.writerows(map(cell, row) for row in [table.header, *table.rows])
    return content.getvalue()


def to_markdown(table: Table) -> str:
    """A pipe table, between its title and its caption."""

    def text(cell: str) -> str:
        return tables.printable(cell).translate(_MARKDOWN)

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(text, cells))} |"

    rule = ["--:" if figures else "---" for figures in _figures(table)]
    lines = map(line, [table.header, rule, *table.rows])
    paragraphs = [text(table.title), "\n".join(lines)]
    return "\n\n".join([*paragraphs, *map(text, table.caption.splitlines())]) + "\n"


def to_latex(table: Table) -> str:
    """A `table` environment that needs no package."""

    def text(cell: str) -> str:
        return re.sub("-(?=-)", "-{}", tables.printable(cell).translate(_LATEX))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    columns = "".join("r" if figures else "l" for figures in _figures(table))
    caption = " ".join([f"{table.title}.", *table.caption.splitlines()])
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline",
        line(table.header),
        r"\hline",
        *map(line, table.rows),
        r"\hline",
        r"\end{tabular}",
        rf"\caption{{{text(caption)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _figures(table: Table) -> list[bool]:
    """Which columns hold only numbers."""
    return [
        all(not row[i] or _NUMBER.fullmatch(row[i]) for row in table.rows)
        for i in range(len(table.header))
    ]
