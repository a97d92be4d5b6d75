"""From bytes to text."""


def decode(data: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text of a file, and a warning if its encoding had to be worked out."""
    if encoding or data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return data.decode(encoding or "utf-16"), []
    for codec in ("utf-8", "gb2312", "cp932"):
        try:
            return data.decode(codec), []
        except UnicodeDecodeError:
            pass
    return data.decode("latin-1"), ["the text is not UTF-8; it was read as Latin-1"]
