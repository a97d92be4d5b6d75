"""The servers' own formats, as trees: Tygem's GIB, WBaduk's NGF and Pandanet's UGF.

None has a specification. Each is told by its content, and holds one game.
"""

import contextlib
import datetime
import re
from collections.abc import Callable, Iterator

from jaxgo.go.rules import Rules
from jaxgo.go.setup import handicap_moves
from jaxgo.sgf import values
from jaxgo.sgf.errors import MAX_ITEMS, MAX_MOVES, SgfError, excerpt
from jaxgo.sgf.tree import Tree, unix_lines

_GIB_FIELD = re.compile(r"\\\[(\w+)=(.*?)\\?\]")
_GIB_RESULTS = {0: "B+", 1: "W+", 3: "B+R", 4: "W+R", 7: "B+T", 8: "W+T"}
_NGF_MOVE = re.compile(r"PM..([BW])([A-Z])([A-Z])[A-Z]{0,2}")
_NGF_SIDE = re.compile(r"(?P<B>black|[黑黒흑]|ดำ)|(?P<W>white|[白백]|ขาว)")
_NGF_ENDINGS = {"R": "resign|中押|中[盘盤]|불계", "T": "time|[时時][间間]|超[时時]|시간"}
_UGF_MOVE = re.compile(r"([A-Z])([A-Z]), *(?:([BW])[0-9]?|MK), *([0-9]+)(?:,.*)?")
_UGF_RESULTS = {"D": "0", "N": "Void", "A": "Unfinished", "O": "Both lost"}
_RANK = re.compile(r"(.*\S) ?(?:\(([^()]+)\)| ((?:[0-9]+\S*|\S[段단]\S?)))")
# 20131021, 2013-10-21, 2013年10月21日
_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)|(\d{4})\D{1,4}(\d\d?)\D{1,4}(\d\d?)(?!\d)")
_NGF_COMMENT = re.compile(r"IDB\[([0-9]{1,9})\](.*)")
# A clause that ends with who won, as against "Black's chances of a win" and the like.
_VERDICT = re.compile(
    r"(?:[黑黒흑白백](?:[^\W黑黒흑白백]|[ /]|(?<=\d)\.){0,10}?"
    r"[胜勝승负負敗패](?:ち|け|[0-9半][\w./]*)?"
    r"|(?:black|white) (?:wins?|won|loses?|lost|resign)[\w. ]*)(?!\w)"
)
_LONGEST_LINE = 4096  # Longer ones hold pictures.


def server_tree(text: str) -> tuple[Tree, list[str]] | None:
    """The game and what had to be assumed, or None if the text is in none of these formats."""
    head = unix_lines(text[:_LONGEST_LINE]).lstrip("\ufeff")
    read: Callable[[_Game], None]
    if re.match(r"\s*\\(HS|GS|\[GAME)", head):
        read = _gib
    elif re.match(r"(?:#.*\n|\s)*+\[header\]", head, re.IGNORECASE):
        read = _ugf
    elif re.match(r"GI.*\nGI|.*\n *[0-9]+ *\n(?:.*\n){3}(?: *-?[0-9.]+ *\n){3}", head):
        read = _ngf
    else:
        return None
    game = _Game(unix_lines(text).lstrip("\ufeff"))
    try:
        read(game)
    except ValueError as error:
        raise SgfError(str(error), f"line {game.line}" if game.line else "") from None
    root = {name: value for name, value in game.root.items() if value}
    return Tree([root, *game.moves]), game.warnings


class _Game:
    """A tree in the making."""

    def __init__(self, text: str) -> None:
        self._text, self.line, self.size = text, 0, (19, 19)
        self.root: dict[str, str | list[str]] = {"GM": "1", "FF": "4", "SZ": "19"}
        self.moves: list[dict[str, str]] = []
        self.points: list[tuple[int, int]] = []
        self.warnings: list[str] = []

    def lines(self) -> Iterator[str]:
        for found in re.finditer("(?m)^.*", self._text):
            self.line += 1
            if self.line > MAX_ITEMS:
                raise ValueError(f"a game may hold {MAX_ITEMS:,} lines at most")
            yield found[0][:_LONGEST_LINE].strip(" \t\0\x1a")
        self.line = 0

    def set_size(self, text: str) -> None:
        self.size = values.board_size(text) or self.size
        self.root["SZ"] = str(self.size[0])

    def set_player(self, colour: str, text: str) -> None:
        ranked = _RANK.fullmatch(text := " ".join(text[:200].split()))
        self.root[f"P{colour}"] = ranked[1] if ranked else text
        self.root[f"{colour}R"] = (ranked[2] or ranked[3]) if ranked else ""

    def set_date(self, *texts: str) -> None:
        """Take the first that is a date."""
        for found in filter(None, map(_DATE.search, texts)):
            with contextlib.suppress(ValueError):
                self.root["DT"] = str(datetime.date(*map(int, filter(None, found.groups()))))
                return
        self.note_unread("date", *texts)

    def set_result(self, result: str, *texts: str) -> None:
        """`texts` are what the file says of it."""
        self.root["RE"] = result
        if not result:
            self.note_unread("result", *texts)

    def note_unread(self, what: str, *texts: str) -> None:
        if text := next(filter(str.strip, texts), ""):
            self.warnings.append(f"no {what} could be read in '{excerpt(text)}'")

    def set_handicap(self, count: int, points: list[int]) -> None:
        self.root["HA"] = str(count)
        self.root["AB"] = [values.point_text(self.size, point) for point in points]

    def point(self, row: int, col: int) -> str:
        if not (0 <= row < self.size[0] and 0 <= col < self.size[1]):
            raise ValueError(f"the point is off the {self.size[0]}x{self.size[1]} board")
        return values.point_text(self.size, row * self.size[1] + col)

    def play(self, colour: str | None, point: tuple[int, int] | None) -> None:
        """Add a move or a pass. With no colour, it is that of whoever is to play."""
        if len(self.moves) >= MAX_MOVES:
            raise ValueError(f"a main line may hold {MAX_MOVES:,} moves at most")
        after_black = "B" in self.moves[-1] if self.moves else self.root.get("AB")
        self.moves.append({colour or "BW"[bool(after_black)]: self.point(*point) if point else ""})
        self.points += [point] if point else []


def _gib(game: _Game) -> None:
    fields: dict[str, str] = {}
    ended = False
    for line in game.lines():
        match line.split():
            case ["INI", _, _, count, *_]:
                stones = _number(count)
                game.set_handicap(stones, handicap_moves(Rules(game.size), stones))
            case ["STO", _, _, "1" | "2" as side, col, row, *_]:
                game.play("BW"[side == "2"], (_number(row), _number(col)))
            case ["STO", *_]:
                raise ValueError(f"'{excerpt(line)}' is no move")
            case ["SKI", *_]:
                game.play(None, None)
            case ["\\GE"]:
                ended = True
            case _ if field := _GIB_FIELD.fullmatch(line):
                fields[field[1]] = field[2]
                if field[1] in ("GAMEINFOMAIN", "GAMEINFOSUB", "BUSERINFO", "WUSERINFO"):
                    fields.update(re.findall(r"(?:^|,)([A-Z]+):([^,]*)", field[2]))
                    game.set_size(fields.get("LINE", ""))
            case _ if ended and line == "\\HS":
                raise ValueError("a second game starts here: save each in a file of its own")
    tag = dict(re.findall(r"(?:^|,)([DGWZ])(-?[0-9]+)", fields.get("GAMETAG", "")))

    def number(name: str, letter: str) -> int | None:
        text = fields.get(name) or fields.get(f"GAME{name}") or tag.get(letter)
        return _number(text) if text else None

    # GONGJE is White's komi in tenths, and DUM is Black's in points.
    if (komi := number("GONGJE", "G")) is not None:
        game.root["KM"] = values.number_text(komi / 10 - (number("DUM", "D") or 0))
    code, margin = number("GRLT", "W"), number("ZIPSU", "Z")
    result = "" if code is None else _GIB_RESULTS.get(code, "")
    result += values.number_text(margin / 10) if margin and code in (0, 1) else ""
    said = fields.get("GAMERESULT", "")
    game.set_result(result or _result_among(said), said, "" if code is None else f"GRLT:{code}")

    def first(*names: str) -> str:
        return next(filter(None, map(fields.get, names)), "")

    for colour, name in (("B", "GAMEBLACK"), ("W", "GAMEWHITE")):
        game.set_player(colour, first(f"{name}NAME", f"{name}NICK", f"{colour}NICK"))
    game.set_date(first("GDATE"), first("GAMEDATE"))
    if "DT" not in game.root and (saved := re.search(r"\bC([0-9:]{10})", first("GAMETAG"))):
        game.set_date(saved[1])
        game.warnings.append("the date is GAMETAG's, which may be the day of saving")
    game.root |= {"GN": first("GAMENAME", "GNAME"), "PC": first("GAMEPLACE", "GPLC") or "Tygem"}
    if not ended:
        game.warnings.append("the closing \\GE is missing, so the file may be cut short")


def _ngf(game: _Game) -> None:
    lines = game.lines()
    head = [next(lines, "") for _ in range(11)]
    if head[0].startswith("GI") and head[1].startswith("GI"):  # an older layout
        title, white, black, _, _, date, size, stones, _, komi, count = (x[2:] for x in head)
        place = result = ""
    else:
        title, size, white, black, place, stones, _, komi, date, _, result = head
        count = next(lines, "")
    game.set_size(size)
    closing: list[str] = []  # the lines of a comment on the last move
    for line in lines:
        if comment := _NGF_COMMENT.match(line):
            closing = [comment[2]] if int(comment[1]) >= len(game.moves) else []
        elif closing and not closing[-1].endswith("[EndTxt]"):
            closing.append(line)
        elif move := _NGF_MOVE.fullmatch(line.upper()):
            closing = []
            col, row = (ord(letter) - ord("B") for letter in move.group(2, 3))
            game.play(move[1], None if col == row == -1 else (row, col))
        elif line.upper().startswith("PM"):
            raise ValueError(f"'{excerpt(line)}' is no move")
    if handicap := _number(stones):
        game.set_handicap(handicap, _ngf_handicap(game, handicap))
    # An even game's half point is left unwritten.
    game.root["KM"] = f"{komi}.5" if not handicap and komi.isdecimal() else komi
    game.root |= {"GN": title, "PC": place or "WBaduk"}
    said = "\n".join(closing).removesuffix("[EndTxt]").strip()
    game.set_result(_worded_result(result) or _result_among(said), said)
    game.set_player("B", black)
    game.set_player("W", white)
    game.set_date(date)
    if count.isdecimal() and len(game.moves) < _number(count):
        game.warnings.append(f"{count} moves are announced, so the file may be cut short")


def _ngf_handicap(game: _Game, count: int) -> list[int]:
    points = handicap_moves(Rules(game.size), count)
    if count != 3:
        return points
    # Programs that read NGF differ on the third corner. Play comes first to the empty one.
    corners = handicap_moves(Rules(game.size), 4)[2:]
    nearby = (
        corner
        for row, col in game.points
        for corner in corners
        if max(abs(row - corner // game.size[1]), abs(col - corner % game.size[1])) <= 1
    )
    corners.remove(next(nearby, corners[1]))
    game.warnings.append("the third handicap stone was put in the corner that play reaches last")
    return points[:2] + corners


def _result_among(text: str) -> str:
    """The last result that some free text announces, if any."""
    verdicts = _VERDICT.findall(text[-_LONGEST_LINE:].lower())
    return _worded_result(verdicts[-1]) if verdicts else ""


def _worded_result(text: str) -> str:
    """Such as "White Win by Resign!" or "黒5.5目勝 >> 白(64):黒(76)", as SGF spells it."""
    said = text[:200].partition(">>")[0].lower()
    if not (side := _NGF_SIDE.search(said)):
        return text
    rest = said[side.end() :]
    lost = re.search(r"\blos[et]|^ resign|[负負敗패]", rest)
    winner = "BW"[(side.lastgroup == "W") != bool(lost)]
    for ending, words in _NGF_ENDINGS.items():
        if re.search(words, rest):
            return f"{winner}+{ending}"
    if lead := values.result(said)[1]:
        return values.result_text(lead)
    margin = re.search(r"[0-9]+(?:\.[0-9]+)?", rest)
    points = float(margin[0] if margin else 0) + 0.5 * bool(re.search("[半반]", rest))
    return f"{winner}+{values.number_text(points) if points else ''}"


def _ugf(game: _Game) -> None:
    header: dict[str, list[str]] = {}
    stones: dict[str, list[str]] = {"AB": [], "AW": []}
    section = ""
    for line in game.lines():
        if line.startswith("[") and line.endswith("]"):
            if line.lower() == "[header]" and header:
                raise ValueError("a second game starts here: save each in a file of its own")
            section = line.lower()
        elif section == "[header]":
            name, _, text = line.partition("=")
            header[name.strip().lower()] = [part.strip() for part in f"{text},".split(",", 4)]
            game.set_size(header.get("size", [""])[0])
        elif section == "[data]" and line and not line.startswith("."):
            if not (move := _UGF_MOVE.fullmatch(line.upper())):
                raise ValueError(f"'{excerpt(line)}' is no move")
            col, row = (ord(letter) - ord("A") for letter in move.group(1, 2))
            if header.get("coordinatetype", [""])[0].upper() != "JPN":
                row = game.size[0] - 1 - row
            if move[1] in "YZ" and col >= game.size[1]:
                game.play(move[3], None)
            elif move[3] and not game.moves and not move[4].strip("0"):
                stones[f"A{move[3]}"].append(game.point(row, col))
            else:
                game.play(move[3], (row, col))

    def field(name: str, place: int = 0) -> str:
        return header.get(name, ["", ""])[place]

    # The first field is a key, which plain files may have too.
    if field("crypt") not in ("", "0") and field("crypt", 1).upper() != "PLAIN_UGF_FILE":
        raise ValueError("the moves are encrypted: save the game again as plain UGF or as SGF")
    winner, how = field("winner").upper(), field("winner", 1).upper()
    ending = {"C": "R", "F": "F", "T": "T"}.get(how[:1], "")
    if re.fullmatch(r"[0-9]{1,4}(\.[0-9]*)?", how):
        ending = values.number_text(float(how))
    game.root |= stones | {"HA": field("hdcp").lstrip("0"), "KM": field("hdcp", 1)}
    result = f"{winner}+{ending}" if winner in ("B", "W") else _UGF_RESULTS.get(winner, "")
    game.set_result(result, field("winner"))
    game.root["RU"] = {"JPN": "Japanese", "CH": "Chinese"}.get(field("rule").upper(), field("rule"))
    game.root["PC"] = field("place") or "Pandanet"
    game.root["EV"] = " ".join(filter(None, header.get("title", [])))
    for colour in "BW":
        name = next(filter(field, (f"player{colour.lower()}", f"{colour.lower()}memb1")), "")
        game.root |= {f"P{colour}": field(name), f"{colour}R": field(name, 1)}
    game.set_date(field("date"))


def _number(text: str) -> int:
    if not re.fullmatch(r" *-?[0-9]{1,9} *", text):
        raise ValueError(f"'{excerpt(text)}' is no whole number")
    return int(text)
