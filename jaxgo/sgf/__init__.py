"""Game records in SGF, FF[1] to FF[4]; and in GIB, NGF and UGF.

The layers, in reading order: `archives` and `encoding` turn files into text, `grammar` or
`servers` text into a `Tree`, and `reader` a tree into a `Record`, with `terms` for what it leaves
unsaid. `playing` puts a main line on the board, `batches` many records, and `writer` goes back.
"""

from jaxgo.sgf.batches import Arrays, Replay, replay, to_arrays
from jaxgo.sgf.errors import SgfError
from jaxgo.sgf.files import read, stream
from jaxgo.sgf.packing import Setup
from jaxgo.sgf.reader import from_tree, parse
from jaxgo.sgf.record import Record
from jaxgo.sgf.tree import Tree
from jaxgo.sgf.writer import from_moves, to_text, write

__all__ = [
    "Arrays",
    "Record",
    "Replay",
    "Setup",
    "SgfError",
    "Tree",
    "from_moves",
    "from_tree",
    "parse",
    "read",
    "replay",
    "stream",
    "to_arrays",
    "to_text",
    "write",
]
