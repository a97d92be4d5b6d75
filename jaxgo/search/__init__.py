"""Tree search. Every search here takes a batch of games."""

from jaxgo.search.model import Evaluate, recurrent_fn, root_output
from jaxgo.search.policies import gumbel, puct, puct_qtransform

__all__ = ["Evaluate", "gumbel", "puct", "puct_qtransform", "recurrent_fn", "root_output"]
