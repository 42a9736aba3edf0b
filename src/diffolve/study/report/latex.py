"""table.tex: ASCII that pdflatex compiles with booktabs alone, and that fits the line."""

import math
import re
import unicodedata

from diffolve.study.report.tables import Table

_LINE = 38.9
"""The text width of `article` at any size. Like all widths here, in ems of the table's font."""
_LEAST_GAP, _USUAL_GAP = 0.6, 1.4
_LINES_IN_ONE_PIECE = 40  # a tabular cannot break across pages
_BREAK = r"\penalty99{}"  # within a word, and so only as a last resort
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_GREEK_CAPITALS = (
    "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P - Sigma T Upsilon Phi X Psi Omega"
)
_MATH = {
    **{chr(code): name for code, name in enumerate(_GREEK.split(), 0x3B1)},
    **{chr(code): name for code, name in enumerate(_GREEK_CAPITALS.split(), 0x391)},
    **dict(
        zip(
            "×±≤≥≠≈∞→·",
            ["times", "pm", "le", "ge", "ne", "approx", "infty", "to", "cdot"],
            strict=True,
        )
    ),
}
_ESCAPES = {
    **{letter: f"$\\{name}$" if len(name) > 1 else name for letter, name in _MATH.items()},
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*`"},  # arguments of \\, or part of a ligature
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "µ": r"$\mu$",
    "²": "$^2$",
    "³": "$^3$",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def typeset(table: Table) -> str:
    columns = zip(table.header, *table.rows, strict=True)
    natural = [max(map(_width, cells)) for cells in columns]
    names, numbers = natural[: table.names], natural[table.names :]
    gaps = len(natural) - 1
    widths = _shared_out(_LINE - sum(numbers) - _LEAST_GAP * gaps, names)
    gap = min((_LINE - sum(widths + numbers)) / gaps, _USUAL_GAP)
    kinds = ["l" if w == n else f"p{{{w:.2f}em}}" for w, n in zip(widths, names, strict=True)]

    def line(cells: list[str]) -> str:
        return " & ".join(map(_cell, cells, widths + numbers)) + r" \\"

    lines = [
        "% Needs the package booktabs.",
        "% A is the share of pairs of runs that the level wins, with ties as halves.",
        "% + / ? / - counts the problems where it is better, inconclusive and worse.",
        rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{gap / 2:.3f}em}}",
    ]
    for rows in _pieces(table.rows, widths):
        lines += [
            rf"\noindent\begin{{tabular}}{{@{{}}{''.join(kinds)}{'r' * len(numbers)}@{{}}}}",
            r"\toprule",
            line(table.header),
            r"\midrule",
            *map(line, rows),
            r"\bottomrule",
            r"\end{tabular}\par",
        ]
    if table.note:
        lines.append(rf"\noindent {_cell(table.note, _LINE)}\par")
    return "\n".join([*lines, r"\endgroup", ""])


def _pieces(rows: list[list[str]], widths: list[float]) -> list[list[list[str]]]:
    pieces: list[list[list[str]]] = [[]]
    height = 0
    for row in rows:
        lines = max(math.ceil(_width(row[i]) / width) for i, width in enumerate(widths))
        if height and height + lines > _LINES_IN_ONE_PIECE:
            pieces.append([])
            height = 0
        pieces[-1].append(row)
        height += lines
    return pieces


def _shared_out(room: float, wanted: list[float]) -> list[float]:
    """Narrow columns get what they want, and the others equal parts of the rest."""
    widths = list(wanted)
    for done, i in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[i] = min(wanted[i], room / (len(wanted) - done))
        room -= widths[i]
    return widths


def _width(text: str) -> float:
    """At least the width in Computer Modern."""
    classes = {
        "il.,:;!'|[]": 0.29,
        " fj-": 0.34,
        "rst()": 0.4,
        "acegoz0123456789/?*": 0.5,
        "bdhknpquvxy_": 0.56,
        "MW∞→": 1.03,
    }
    return sum(
        next((width for letters, width in classes.items() if letter in letters), 0.84)
        for letter in _spelt(text)
    )


def _spelt(text: str) -> str:
    """With its code point for each character that the standard fonts lack."""
    return "".join(
        letter if _letter(letter) else f"[U+{ord(letter):04X}]"
        for letter in unicodedata.normalize("NFC", text)
    )


def _letter(letter: str) -> str | None:
    if letter.isascii() or letter in _ESCAPES:
        return _ESCAPES.get(letter, letter)
    parts = unicodedata.normalize("NFD", letter)
    base, marks = parts[0], parts[1:]
    if base.isascii() and marks in _ACCENTS:
        return f"\\{_ACCENTS[marks]}{{{base}}}"
    return None


def _cell(text: str, width: float) -> str:
    words = [
        (_BREAK if _width(word) > width else "").join(_letter(letter) or "" for letter in word)
        for word in _spelt(text).split(" ")
    ]
    escaped = re.sub("-(?=-)", "-{}", " ".join(words))
    return rf"\raggedright {escaped}" if _width(text) > width else escaped
