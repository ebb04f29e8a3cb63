"""Any text as LaTeX that pdflatex compiles without packages for fonts or scripts."""

import re
import textwrap
import unicodedata

from anyascii import anyascii
from pylatexenc.latexencode import unicode_to_latex

from .names import Name, in_unicode

SYMBOLS = {
    **{special: "\\" + special for special in "#$%&_{}"},
    **{bracket: f"{{{bracket}}}" for bracket in "[]*"},  # which \\ would take for its options
    **{sign: rf"\ensuremath{{{sign}}}" for sign in "<>|"},
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "∞": r"\ensuremath{\infty}",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "–": "--",
    "−": r"\ensuremath{-}",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
}
# What the default fonts have: most accents on Latin letters, and Greek letters in maths.
ACCENTED = re.compile(r"\{?\\([`'^\"~=.]\{?|[uvHc]\{)\\?[A-Za-z]\}?\}?")
GREEK = re.compile(r"\\ensuremath\{\\[A-Za-z]+\}")
LONGEST_UNBROKEN = 24  # letters
# Widths in points, at 9 points.
NARROW, USUAL, WIDE = 3.3, 4.9, 7.6


def escape(text: str) -> str:
    """Other scripts are written in Latin letters."""
    return "".join(map(_character, unicodedata.normalize("NFC", re.sub(r"\s+", " ", text))))


def paragraph(text: str) -> str:
    """Running text, in which even a very long name can be broken across lines."""
    words = (textwrap.wrap(word, LONGEST_UNBROKEN, break_on_hyphens=False) for word in text.split())
    return " ".join(r"\hspace{0pt plus 1fil}".join(map(escape, pieces)) for pieces in words)


def lines_of(name: Name, room: float) -> list[str]:
    """A name as lines of LaTeX that are at most `room` points wide. One with maths is broken only
    at its spaces."""
    if len(name.parts) > 1:
        return _lines_with_maths(name, room)
    text = _in_known_letters(str(name))
    for letters in range(len(text), 0, -1):
        lines = textwrap.wrap(text, letters)
        if max(map(width, lines), default=0) <= room:
            return [escape(line) for line in lines]
    return [escape(text)]


def width(text: str) -> float:
    """Roughly, in points at 9 points."""
    return sum(map(_width, _in_known_letters(text)))


def _width(character: str) -> float:
    if character in "fijlrt.,:;()[]'- ":
        return NARROW
    is_usual = character.isdigit() or (character.islower() and character not in "mw")
    return USUAL if is_usual else WIDE


def _lines_with_maths(name: Name, room: float) -> list[str]:
    words = [["", ""]]  # each as LaTeX and as plain text
    for number, part in enumerate(name.parts):
        is_maths = number % 2 == 1
        for position, piece in enumerate([part] if is_maths else part.split(" ")):
            if position:
                words.append(["", ""])
            words[-1][0] += f"${piece}$" if is_maths and piece else escape(piece)
            words[-1][1] += in_unicode(piece) if is_maths else piece
    lines, used = [""], 0.0
    for latex, text in words:
        if lines[-1] and used + width(text) > room:
            lines, used = [*lines, ""], 0.0
        lines[-1], used = f"{lines[-1]} {latex}".strip(), used + width(f"{text} ")
    return lines


def _in_known_letters(text: str) -> str:
    letters = unicodedata.normalize("NFC", text)
    return "".join(c if c.isascii() or _known(c) else anyascii(c) or "?" for c in letters)


def _known(character: str) -> str:
    if character in SYMBOLS:
        return SYMBOLS[character]
    latex = unicode_to_latex(character, unknown_char_warning=False)
    is_greek = "α" <= character.lower() <= "ω" and GREEK.fullmatch(latex)
    return latex if is_greek or ACCENTED.fullmatch(latex) else ""


def _character(character: str) -> str:
    if character.isascii():
        return SYMBOLS.get(character, character if character.isprintable() else "")
    return _known(character) or escape(anyascii(character) or "?")
