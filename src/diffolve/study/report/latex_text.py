"""Any text as ASCII that pdflatex typesets in its standard fonts."""

import re
import unicodedata

_SEPARATORS = "=,.:/_(-"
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
    "−": "$-$",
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


def _spelt(text: str) -> str:
    """The text with a code point in place of each character that the standard fonts lack."""
    return "".join(
        letter if _letter(letter) else f"[U+{ord(letter):04X}]"
        for letter in unicodedata.normalize("NFC", text)
    )


def _letter(letter: str) -> str:
    """One character as LaTeX source, or "" if the standard fonts lack it."""
    if letter.isascii() or letter in _ESCAPES:
        return _ESCAPES.get(letter, letter)
    parts = unicodedata.normalize("NFD", letter)
    base, marks = parts[0], parts[1:]
    if base.isascii() and marks in _ACCENTS:
        return f"\\{_ACCENTS[marks]}{{{base}}}"
    return ""


def escaped(text: str, longest_word: float = 8) -> str:
    """Text as LaTeX source. A line may end within a longer word, at best after a separator."""
    words = [
        "".join(map(_breakable if len(word) > longest_word else _letter, word))
        for word in _spelt(text).split(" ")
    ]
    return re.sub("-(?=-)", "-{}", " ".join(words))


def _breakable(letter: str) -> str:
    return rf"{_letter(letter)}\penalty{99 if letter in _SEPARATORS else 999}{{}}"
