"""What the reader refuses, and the limits past which it does."""

MAX_BYTES = 64 << 20  # of one file, after decompression
MAX_GROWTH = 200  # of all that an archive holds, beyond room for two such files
MAX_HEADER = 1 << 20  # bytes of a tar member's long name or extended header
MAX_GAMES = 200_000  # of one file
MAX_ITEMS = 1_000_000  # nodes and values of one game, variations included
MAX_DEPTH = 100_000  # brackets open at once
MAX_MOVES = 100_000  # of one main line
MAX_SETUPS = 10_000  # times that one main line's position is edited

TOO_LARGE = f"a file may hold {MAX_BYTES >> 20} MiB at most"
TOO_MANY = f"a file may hold {MAX_GAMES:,} games at most"


class SgfError(ValueError):
    """A file that cannot be read without guessing. It prints as "file: place: cause".

    Attributes:
        cause: What is wrong.
        place: Such as "line 3, column 14" or "move 57"; empty if the whole file is meant.
        file: The path as it was given; empty for text that came from no file.
    """

    def __init__(self, cause: str, place: str = "", file: str = "") -> None:
        super().__init__(cause, place, file)
        self.cause, self.place, self.file = cause, place, file

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.place, self.cause) if part)


def excerpt(text: str) -> str:
    """Text from a file, made short and safe enough to quote in a message."""
    shown = "".join(c if c.isprintable() else " " for c in text[:24])
    return shown + "..." * (len(text) > 24)
