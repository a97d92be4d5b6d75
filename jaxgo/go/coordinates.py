"""Moves by name, as in GTP: a column's letter, with no I, and a row counted from the bottom.

Past Z the columns go on AA, AB and so on.
"""

import re
import unicodedata

from jaxgo.go.rules import Rules

_LETTERS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"


def column_name(col: int) -> str:
    first, second = divmod(col, len(_LETTERS))
    return (_LETTERS[first - 1] if first else "") + _LETTERS[second]


def move_name(rules: Rules, move: int) -> str:
    """A move's name, such as "E5" or "pass"."""
    move = int(move)
    if move == rules.pass_move:
        return "pass"
    if not 0 <= move < rules.pass_move:
        raise ValueError(f"move {move} is off the {rules.rows}x{rules.cols} board")
    row, col = divmod(move, rules.cols)
    return f"{column_name(col)}{rules.rows - row}"


def parse_move(rules: Rules, name: str) -> int:
    """The move with this name, in either case."""
    text = name.strip().upper() if name.isascii() else ""
    if text == "PASS":
        return rules.pass_move
    match = re.fullmatch(r"([A-HJ-Z]{1,2})([0-9]{1,4})", text)
    if not match:
        raise ValueError(f"{name!r} is not a move: expected a name like E5 (no column I), or pass")
    columns = [column_name(col) for col in range(rules.cols)]
    if match[1] not in columns or not 1 <= int(match[2]) <= rules.rows:
        raise ValueError(f"{text} is off the {rules.rows}x{rules.cols} board")
    return (rules.rows - int(match[2])) * rules.cols + columns.index(match[1])


def parse_size(text: str) -> tuple[int, int]:
    """Rows and columns from "9", "5x7" or "9 x 9", in any width of type."""
    typed = unicodedata.normalize("NFKC", text).strip().lower()
    match = re.fullmatch(r"([0-9]{1,6})(?:\s*[x*\u00d7]\s*([0-9]{1,6}))?", typed)
    if not match:
        raise ValueError(f"{text!r} is not a board size: expected one like 9 or 5x7")
    return Rules((int(match[1]), int(match[2] or match[1]))).size


def lead_name(lead: float, tie: str = "a tie") -> str:
    """Black's lead as players say it, such as "W+2.5"."""
    return f"{'B' if lead > 0 else 'W'}+{abs(lead):g}" if lead else tie
