"""What the values of properties mean, in the standard's spelling and in the servers'."""

import functools
import re
import string
import unicodedata

import numpy as np

from jaxgo.go.rules import BLACK, EMPTY, WHITE, Rules
from jaxgo.sgf.errors import excerpt

OFF_BOARD = -1
PROGRAM = "jaxgo:2"  # our AP
MOVERS = {"B": BLACK, "W": WHITE}
STONES = {"AE": EMPTY, "AB": BLACK, "AW": WHITE}

_LETTERS = string.ascii_lowercase + string.ascii_uppercase
_UNKNOWN = ("", "?", "-", "n/a", "none", "null", "unknown")
_NUMBER = r"[0-9]{1,9}(?:[.,][0-9]{0,20})?|[.,][0-9]{1,20}"
# 6.5, 6,5, 6 1/2, 6目半, 3又3/4子 (Chinese counts in stones, each worth two points)
_AMOUNT = re.compile(
    rf"(?:(?P<whole>{_NUMBER})(?![0-9]*/))?[ 又]?(?:(?P<top>[0-9]{{1,2}})/(?P<bottom>[1-9][0-9]?))?"
    r" ?(?P<unit>子|[目집点點]|points?|pts?|moku)? ?(?P<half>[半반])?[目집]?"
)
# Fox counts in hundredths: of a point, or under Chinese rules of a stone.
_FOX_KOMI = {275: 5.5, 325: 6.5, 350: 7.0, 375: 7.5, 550: 5.5, 650: 6.5, 700: 7.0, 750: 7.5}

_COLOURS = {"b": BLACK, "black": BLACK, "1": BLACK, "w": WHITE, "white": WHITE, "2": WHITE}
_DRAWS = ("0", "draw", "jigo", "tie", "持碁", "ジゴ", "和棋", "和局", "무승부")
_WESTERN_WIN = re.compile(r"(b|w|black|white)(?: ?\+ ?| (?:wins|won)(?: by| on)? ?|$)(.*)")
_WESTERN_LOSS = re.compile(r"(b|w|black|white) (?:resign|forfeit|lost|loses)")
_EASTERN_WIN = re.compile(r"([黑黒흑白백])[棋方番]? ?([^黑黒흑白백]*[胜勝승][^黑黒흑白백]*)$")


@functools.lru_cache(maxsize=16)
def move_table(size: tuple[int, int]) -> dict[str, int]:
    """The move for each standard spelling. A point is its column's letter, then its row's."""
    rows, cols = size
    table = {point_text(size, move): move for move in range(rows * cols + 1)}
    return {"tt": rows * cols} | table if max(size) <= 19 else table


def point_text(size: tuple[int, int], move: int) -> str:
    row, col = divmod(move, size[1])
    return _LETTERS[col] + _LETTERS[row] if row < size[0] else ""


def odd_move(size: tuple[int, int], text: str) -> int:
    """A move that `move_table` lacks: `OFF_BOARD`, or one spelled in another way."""
    text = "".join(text.split())
    if text.lower() == "pass":
        return size[0] * size[1]
    if text and not re.fullmatch("[a-zA-Z]{2}", text):
        raise ValueError("a move is two letters, or none for a pass")
    return move_table(size).get(text.lower() if max(size) <= 26 else text, OFF_BOARD)


def point_mask(size: tuple[int, int], listed: tuple[str, ...]) -> np.ndarray:
    """bool[rows, cols], from points such as "aa" and rectangles such as "aa:cc"."""
    mask, table = np.zeros(size, bool), move_table(size)
    moves = {text: table.get(text, mask.size) for text in listed}
    mask.flat[[move for move in moves.values() if move < mask.size]] = True
    for text, move in moves.items():
        if move == mask.size:
            mask[_rectangle(size, text)] = True
    return mask


def _rectangle(size: tuple[int, int], text: str) -> tuple[slice, slice]:
    corners = [move_table(size).get(corner, OFF_BOARD) for corner in text.split(":", 2)]
    if len(corners) > 2 or not all(0 <= corner < size[0] * size[1] for corner in corners):
        raise ValueError(f"'{excerpt(text)}' is no point of the {size[0]}x{size[1]} board")
    rows, cols = zip(*(divmod(corner, size[1]) for corner in corners), strict=True)
    return slice(min(rows), max(rows) + 1), slice(min(cols), max(cols) + 1)


def point_list(size: tuple[int, int], values: tuple[str, ...]) -> tuple[str, ...]:
    """A list of points in the standard's spelling: one to a value, with no spaces."""
    text = re.sub(r" ?: ?", ":", " ".join(" ".join(values).replace(",", " ").split()))
    return tuple((text.lower() if max(size) <= 26 else text).split())


def board_size(text: str) -> tuple[int, int] | None:
    """Rows and columns, from SGF's "19" or "columns:rows"."""
    text = _plain(text)
    if text in _UNKNOWN:
        return None
    match = re.fullmatch(r"([0-9]{1,9})(?:\.0*)?(?: ?([:x*\u00d7]) ?([0-9]{1,9}))?", text)
    if not match or (match[2] not in (None, ":") and match[1] != match[3]):
        raise ValueError("a size is a number, or columns:rows")
    return Rules((int(match[3] or match[1]), int(match[1]))).size


def handicap(text: str) -> int | None:
    text = _plain(text)
    if text in _UNKNOWN:
        return None
    if not (match := re.fullmatch(r"([0-9]{1,4})(?:[.,]0*)? ?(?:stones?|子|점)?", text)):
        raise ValueError("a handicap is a number of stones")
    return int(match[1])


def komi(text: str, program: str, points: int) -> float | None:
    """Komi in points. `program` is the file's AP, and `points` the board's."""
    text = _plain(text)
    if text in _UNKNOWN:
        return None
    text = re.sub("^[黑黒흑]? ?(?:[贴貼덤]|コミ)? ?", "", text) or text
    sign, digits = (-1, text[1:]) if text[0] == "-" else (1, text.removeprefix("+"))
    amount = _amount(digits.strip())
    if amount is None:
        raise ValueError("komi is a number, such as 6.5")
    if program.startswith("jaxgo"):
        return sign * amount
    is_whole = bool(re.fullmatch(r"[0-9]+([.,]0*)?", digits))
    if is_whole and amount in _FOX_KOMI:
        amount = _FOX_KOMI[int(amount)]
    elif is_whole and amount >= (50 if "fox" in program.lower() else max(points, 361) + 1):
        if amount % 50:
            raise ValueError("this komi is scaled in a way that is not known; give it in points")
        amount /= 100
    elif amount in (2.75, 3.25, 3.75):
        amount *= 2
    return sign * amount + 0.0


def is_in_stones(komi: str) -> bool:
    return "子" in komi or komi.replace(".", "").rstrip("0") in ("275", "325", "375")


def number_text(number: float) -> str:
    return f"{number:.6f}".rstrip("0").rstrip(".")


def result_text(lead: float) -> str:
    """Black's lead as a result. GTP's `final_score` is written the same way."""
    return f"{'B' if lead > 0 else 'W'}+{number_text(abs(lead))}" if lead else "0"


def colour(text: str) -> int | None:
    text = _plain(text)
    if text and text not in _COLOURS:
        raise ValueError("a colour is B or W")
    return _COLOURS.get(text)


def result(text: str) -> tuple[int | None, float | None]:
    """The winner (`EMPTY` for a draw) and Black's lead, each None if the text does not say."""
    text = _plain(text).rstrip(".")
    if text in _DRAWS:
        return EMPTY, 0.0
    if match := _WESTERN_LOSS.match(text):
        return -_COLOURS[match[1]], None
    if match := _WESTERN_WIN.match(text):
        winner, lead = _COLOURS[match[1]], _amount(match[2])
    elif match := _EASTERN_WIN.search(text):
        winner = BLACK if match[1] in "黑黒흑" else WHITE
        lead = _amount(re.sub("[胜勝승ち]", "", match[2]).strip())
    else:
        return None, None
    return winner, winner * lead if lead else None


def _amount(text: str) -> float | None:
    match = _AMOUNT.fullmatch(text)
    if not match or not (match["whole"] or match["top"] or match["half"]):
        return None
    amount = float((match["whole"] or "0").replace(",", ".")) + 0.5 * bool(match["half"])
    amount += int(match["top"] or 0) / int(match["bottom"] or 1)
    return amount * (2 if match["unit"] == "子" else 1)


def _plain(text: str) -> str:
    """Short text in lower case, with ordinary digits, signs and spaces."""
    text = text[:200]
    if not text.isascii():
        text = unicodedata.normalize("NFKC", re.sub("[¼½¾]", r" \g<0>", text))
        text = text.replace("\u2212", "-").replace("\u2013", "-").replace("\u2044", "/")
    return " ".join(text.lower().split())
