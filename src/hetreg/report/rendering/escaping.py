"""Escaping of user-supplied text for LaTeX, figure labels and file names."""

import re
from hashlib import sha256

LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after the \\ that ends a row, [ and * would be parsed as its options
        "*": "{*}",
        "−": "$-$",
        "±": r"$\pm$",
        "×": r"$\times$",
        "÷": r"$\div$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "∞": r"$\infty$",
        "²": "$^2$",
        "χ": r"$\chi$",
        "ε": r"$\varepsilon$",
        "η": r"$\eta$",
    }
)


def to_single_line(text: object, max_length: int | None = None) -> str:
    """Collapse whitespace and control characters, and elide the middle beyond `max_length`."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    line = " ".join(printable.split())
    if max_length is None or len(line) <= max_length:
        return line
    suffix_length = max_length // 3
    return f"{line[: max_length - suffix_length - 1]}…{line[-suffix_length:]}"


def escape_latex(text: object) -> str:
    return to_single_line(text).translate(LATEX_ESCAPES)


def sanitize_file_name(text: str) -> str:
    """Return a portable file name. If `text` is altered, a hash suffix keeps the name unique."""
    slug = re.sub(r"[^a-z0-9_-]+", "-", text.lower())[:80].strip("-")
    return slug if slug == text else f"{slug}-{sha256(text.encode()).hexdigest()[:6]}".strip("-")
