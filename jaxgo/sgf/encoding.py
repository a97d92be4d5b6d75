"""From bytes to text. A file's CA is often missing or wrong, so it counts as evidence only.

The choice bears on the moves too. In Shift-JIS, GBK and Big5 a character's second byte can be a
backslash or a bracket, so a wrong encoding swallows the property that follows.
"""

import codecs
import contextlib
import functools
import re
import unicodedata
from collections.abc import Iterator

from jaxgo.sgf.errors import MAX_GAMES, TOO_MANY, SgfError, excerpt
from jaxgo.sgf.grammar import count_faults

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_GUESSES = {
    "utf-8": "UTF-8",
    "cp1252": "Latin-1",
    "gb18030": "GBK",
    "cp932": "Shift-JIS",
    "cp949": "EUC-KR",
    "cp950": "Big5",
    "euc_jp": "EUC-JP",
    "cp1251": "Windows-1251",
    "koi8-r": "KOI8-R",
}
# Programs name the old standard and write its Windows superset.
_SUPERSETS = {
    "ascii": "utf-8",
    "big5": "cp950",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "iso8859-1": "cp1252",
    "shift_jis": "cp932",
    "utf-8-sig": "utf-8",
}
_ALIASES = {"windows-31j": "cp932", "x-sjis": "cp932", "x-gbk": "gbk", "windows-949": "cp949"}
_DECLARED = re.compile(rb"(?:CA\s?\[\s?|\nLang=)([-\w]{1,30})\s?[\]\n]")  # UGF has Lang
_ROOT = re.compile(rb"(?=\(\s{0,4};\s{0,4}(?:GM|FF|CA|SZ)\[)")
_BYTE_ESCAPE = re.compile(rb"([\x81-\xfe][\x80-\xfe])|([\x81-\xfe])\\([\\\]])")
_STRETCH = re.compile(rb".{1,65536}[\x30-\xff]{0,65536}", re.DOTALL)
_JUDGED = 1 << 20  # bytes of a game by which its encoding is told
# A backslash right after such a letter is likelier to be the second half of a character.
_SPLIT_CHARACTER = re.compile(r"[^\x00-\x7f]\\\\")
_WORD = re.compile(r"([A-Za-z]?)([^\x00-\x7f]{1,100})(?=([A-Za-z]?))")

# Each national standard lists its everyday characters first.
_EVERYDAY = {
    "gb18030": ("gb2312", b"\xb0\xa1", b"\xd7\xfe"),
    "cp932": ("euc_jp", b"\xb0\xa1", b"\xcf\xfe"),
    "euc_jp": ("euc_jp", b"\xb0\xa1", b"\xcf\xfe"),
    "cp949": ("cp949", b"\xb0\xa1", b"\xc8\xfe"),
    "cp950": ("big5", b"\xa4\x40", b"\xc6\x7e"),
}
# What records are full of: colours, ranks, results, events, surnames, and the commonest words.
_FREQUENT = frozenset(
    "黑黒白棋碁围圍囲段级級胜勝负負中盘盤押目半子手局第届屆期回轮輪战戰戦赛賽杯名人本因坊王院"
    "一二三四五六七八九十初的是不了在有这這先后後好大小国國日年月时時分秒"
    "李张張陈陳刘劉杨楊赵趙周吴吳黄黃林马馬朴金崔古常柯山田井藤木村石高川野"
    "흑백단급승패불계집반수바둑기전회국배선결대한이김박최조정신강서유창호세훈진영민원지은의는다"
)
# Costs are in bits: roughly, how surprising something is in a real record.
_FAULT, _UNDECODED, _UNDECLARED = 60, 30, 10


def decode(data: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text of a file, and a warning for each encoding that had to be worked out."""
    if codec := encoding or _unmistakable(data):
        try:
            return data.decode(codec), []
        except LookupError:
            raise SgfError(f"'{excerpt(codec)}' is no known encoding") from None
        except UnicodeDecodeError as error:
            raise SgfError(f"the text is not {codec}", f"byte {error.start + 1}") from None
    # The games of a collection may come from different files.
    parts = _ROOT.split(data, MAX_GAMES + 1)
    if len(parts) > MAX_GAMES + 1:
        raise SgfError(TOO_MANY)
    games = [_decode_game(game) for game in parts]
    warnings = dict.fromkeys(warning for _, warning in games if warning)
    return "".join(text for text, _ in games), list(warnings)


def _unmistakable(data: bytes) -> str | None:
    for mark, codec in _BOMS.items():
        if data.startswith(mark):
            return codec
    if b"\0[\0" in data[:4096]:
        return "utf-16-be" if data.index(b"\0[\0") % 2 == 0 else "utf-16-le"
    if data.isascii():
        return "iso2022_jp" if b"\x1b$B" in data else "ascii"
    return None


def _decode_game(data: bytes) -> tuple[str, str | None]:
    declared = _declared(data)
    if declared in (None, "utf-8") or data.isascii():
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode(), None
    first = re.search(rb"[\x80-\xff]", data)
    start = max(first.start() - _JUDGED // 2, 0) if first else 0
    judged = data[start : start + _JUDGED]
    best = (float("inf"), "", False)
    for cost, codec, mend in sorted(_readings(judged, declared)):
        if cost < best[0]:
            text = (_mended(judged) if mend else judged).decode(codec, "replace")
            best = min(best, (cost + _FAULT * count_faults(text), codec, mend))
    _, codec, mend = best
    text = (_mended(data) if mend else data).decode(codec, "replace")
    name = _GUESSES.get(codec, codec)
    if "\ufffd" in text:
        return text, f"the text was read as {name}, but some of its bytes are not"
    if codec in (declared, "utf-8"):
        return text, None
    return (
        text,
        f"the encoding is {'misstated' if declared else 'not stated'}; it was read as {name}",
    )


def _readings(data: bytes, declared: str | None) -> Iterator[tuple[float, str, bool]]:
    """Each way to read the bytes: its cost, its codec, and whether they are mended first."""
    mended = _mended(data)
    samples = [_sample(data)] if mended == data else [_sample(data), _sample(mended)]
    for order, codec in enumerate(dict.fromkeys([declared or "utf-8", *_GUESSES])):
        prior = 0 if codec == declared else _UNDECLARED + order / 2
        can_hide_brackets = codec in ("cp932", "gb18030", "cp950")
        for extra, sample in enumerate(samples if can_hide_brackets else samples[:1]):
            yield prior + extra + _cost(codec, sample.decode(codec, "replace")), codec, bool(extra)


def _mended(data: bytes) -> bytes:
    """Some programs escape bytes, not characters, and so put a backslash inside a character."""
    # In stretches, since a substitution holds every match in memory.
    return b"".join(
        _BYTE_ESCAPE.sub(lambda found: found[1] or found[2] + found[3], stretch[0])
        for stretch in _STRETCH.finditer(data)
    )


def _sample(data: bytes) -> bytes:
    """The first stretches that are not ASCII. No character's later byte is below "0"."""
    found = re.finditer(rb"[A-Za-z]?[\x80-\xff][\x30-\xff]{0,400}", data)
    return b" ".join(part[0] for part, _ in zip(found, range(40), strict=False))


def _declared(data: bytes) -> str | None:
    """The codec that CA names, if it is one that SGF can be written in."""
    if not (found := _DECLARED.search(data)):
        return None
    name = found[1].decode().lower()
    try:
        codec = codecs.lookup(_ALIASES.get(name, name)).name
    except LookupError:
        return None
    codec = _SUPERSETS.get(codec, codec)
    is_usable = codec in _GUESSES or re.fullmatch(
        r"iso8859-\d+|cp125\d|cp8\d\d|koi8-u|mac-\w+", codec
    )
    return codec if is_usable else None


def _cost(codec: str, text: str) -> float:
    cost = 12.0 * len(_SPLIT_CHARACTER.findall(text))
    for before, word, after in _WORD.findall(text):
        cost += sum(_character_cost(codec, character) for character in word)
        if _is_latin(word[0]):
            # Accented letters stand among plain ones, and seldom side by side.
            cost += 5 * (len(word) - 1) + 4 * (not before and not after)
        else:
            cost += 6 * (bool(before) and word[0].isalpha()) + 6 * (
                bool(after) and word[-1].isalpha()
            )
        cost += 6 * sum(map(str.isupper, word[1:]))
    return cost


def _is_latin(character: str) -> bool:
    return character < "\u0250"


@functools.lru_cache(maxsize=1 << 16)
def _character_cost(codec: str, character: str) -> float:
    kind = unicodedata.category(character)
    if character == "\ufffd" or kind in ("Cc", "Cn", "Co"):
        return _UNDECODED
    if codec == "utf-8":
        # Other bytes seldom form UTF-8 by chance, and then as rare two-byte letters.
        return (
            20 if "\u0180" <= character < "\u0800" and not "\u0391" <= character < "\u0460" else 4
        )
    if codec not in _EVERYDAY:
        return 5.5 if kind == "Ll" else 7 if kind == "Lu" else 11
    if character in _FREQUENT and (codec == "cp949") == (character >= "\uac00"):
        return 7
    if "\u3041" <= character <= "\u30fc":  # kana
        return 7 if codec in ("cp932", "euc_jp") else 16
    if kind[0] in "PZ" or "\uff01" <= character <= "\uff5e":
        return 14 if "\uff61" <= character <= "\uff65" else 10
    standard, first, last = _EVERYDAY[codec]
    code = character.encode(standard, "ignore")
    is_everyday = first <= code <= last and (code[-1] > 0xA0 or codec == "cp950")
    return 12.5 if is_everyday else 18 if code else 22
