"""Dead stones and territory.

In reading order: `regions` makes graphs of a position; `network`, `crf`, `mrf`, `simple` and
`gnugo` say who owns each point; `playing_network` asks one that plays; `reading` reads out
enclosures, on `bitsets`; `methods` puts them behind one interface; `closing` fills the dame, with
`tactics` to read captures; `counting` gives the result. `ising` is inference on any planar graph,
and knows nothing of Go.
"""

from jaxgo.territory import ising
from jaxgo.territory.cooperative import Label, label
from jaxgo.territory.counting import Count, count
from jaxgo.territory.methods import METHODS, dead_stones, ownership

__all__ = ["METHODS", "Count", "Label", "count", "dead_stones", "ising", "label", "ownership"]
