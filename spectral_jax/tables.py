"""Results as rows of text, which the library returns and the command prints."""

import html
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")
"""Control characters, surrogates and noncharacters."""


class Table(NamedTuple):
    """A titled table whose cells are already formatted; `str` lines them up."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""

    def figures(self) -> list[bool]:
        """Which columns hold only figures, and so are set flush right."""
        return [all(map(_is_figure, c[1:])) for c in zip(self.header, *self.rows)]

    def __str__(self) -> str:
        columns = []
        for cells, right in zip(zip(self.header, *self.rows), self.figures()):
            name, *body = map(printable, cells)
            size = max(map(width, [name, *body]))
            columns.append([_align(c, size, right) for c in [name, "-" * size, *body]])
        lines = ["  ".join(row).rstrip() for row in zip(*columns)]
        caption = map(printable, self.caption.splitlines())
        return "\n".join([printable(self.title), *lines, *caption])

    def _repr_html_(self) -> str:
        sides = ["right" if figures else "left" for figures in self.figures()]

        def line(tag: str, cells: Sequence[str]) -> str:
            made = (
                f'<{tag} style="text-align: {side}">{_html(cell)}</{tag}>'
                for side, cell in zip(sides, cells)
            )
            return f"<tr>{''.join(made)}</tr>"

        parts = [
            # Notebooks would otherwise typeset whatever lies between two dollar signs.
            '<div class="tex2jax_ignore mathjax_ignore"><table>',
            f"<caption>{_html(self.title)}</caption>",
            f"<thead>{line('th', self.header)}</thead><tbody>",
            *(line("td", row) for row in self.rows),
            "</tbody></table>",
            *(f"<p>{_html(each)}</p>" for each in self.caption.splitlines()),
            "</div>",
        ]
        return "\n".join(parts)


class Tables(list[Table]):
    """A list of tables, which `print` and notebooks show one below the other."""

    def __str__(self) -> str:
        return "\n\n".join(map(str, self))

    def _repr_html_(self) -> str:
        return "\n".join(each._repr_html_() for each in self)


def printable(text: str) -> str:
    """The text with escapes for what would drive a terminal or break XML."""

    def escape(match: re.Match) -> str:
        code = ord(match[0])
        return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"

    return _UNPRINTABLE.sub(escape, text)


def width(text: str) -> int:
    """How many columns of a terminal some text takes."""
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if not unicodedata.combining(character)
    )


def _html(text: str) -> str:
    return html.escape(printable(text))


def _align(cell: str, size: int, right: bool) -> str:
    padding = " " * (size - width(cell))
    return padding + cell if right else cell + padding


def _is_figure(cell: str) -> bool:
    return not cell.strip("-+") or cell.lstrip("-+.")[:1].isdigit()
