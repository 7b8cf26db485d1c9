"""Tables as CSV, Markdown and LaTeX, in which every cell stays the text that it is."""

import csv
import dataclasses
import io
import re
from collections.abc import Sequence
from typing import Any

from spectral_jax import tables
from spectral_jax.tables import Table

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?( ± \d+\.\d+)?")
_MINUS = re.compile(r"(?<!\S)-(?=\d)")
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


def to_csv(table: Table, delimiter: str = ",") -> str:
    """The table as CSV. A cell that a spreadsheet would run gets a leading `'`."""

    def cell(text: str) -> str:
        runs = text.lstrip().startswith(tuple("=+-@"))
        formula = runs and text not in ("+", "-") and not _NUMBER.fullmatch(text)
        return "'" * formula + tables.printable(text)

    content = io.StringIO()
    writer = csv.writer(content, delimiter=delimiter, lineterminator="\n")
    writer.writerows(map(cell, row) for row in [table.header, *table.rows])
    return content.getvalue()


def to_markdown(table: Table) -> str:
    """A pipe table, between its title and its caption."""

    def text(cell: str) -> str:
        return tables.printable(cell).translate(_MARKDOWN)

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(text, cells))} |"

    rule = ["--:" if figures else "---" for figures in table.figures()]
    lines = map(line, [table.header, rule, *table.rows])
    paragraphs = [text(table.title), "\n".join(lines)]
    return "\n\n".join([*paragraphs, *map(text, table.caption.splitlines())]) + "\n"


def latex_text(text: str) -> str:
    """The text escaped for LaTeX, with `--` and `,,` kept from becoming ligatures."""
    return re.sub(r"([-,])(?=\1)", r"\1{}", tables.printable(text).translate(_LATEX))


def to_latex(table: Table, booktabs: bool = False) -> str:
    """A `table` environment, which needs no package unless `booktabs` is set."""
    rules = [r"\toprule", r"\midrule", r"\bottomrule"] if booktabs else [r"\hline"] * 3
    figures = table.figures()

    def line(cells: Sequence[str]) -> str:
        made = (
            _MINUS.sub("$-$", latex_text(cell)) if is_figure else latex_text(cell)
            for cell, is_figure in zip(cells, figures)
        )
        return " & ".join(made) + r" \\"

    columns = "".join("r" if is_figure else "l" for is_figure in figures)
    caption = " ".join([f"{table.title}.", *table.caption.splitlines()])
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{{columns}}}",
        rules[0],
        line(table.header),
        rules[1],
        *map(line, table.rows),
        rules[2],
        r"\end{tabular}",
        rf"\caption{{{latex_text(caption)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_text(result: Any) -> str:
    """A result's `tables()` as plain text."""
    return "\n\n".join(map(str, result.tables()))


def as_html(result: Any) -> str:
    """A result's `tables()` for a notebook."""
    return "\n".join(table._repr_html_() for table in result.tables())


def as_booktabs(result: Any) -> str:
    """A result's `tables()` as LaTeX, for the `booktabs` package."""
    return "\n".join(to_latex(table, booktabs=True) for table in result.tables())


def as_json(result: Any) -> Any:
    """A result as plain dictionaries and lists, with the fields that it prints."""
    if dataclasses.is_dataclass(result):
        names = [field.name for field in dataclasses.fields(result) if field.repr]
        return {name: as_json(getattr(result, name)) for name in names}
    return [row._asdict() for row in result] if isinstance(result, list) else result
