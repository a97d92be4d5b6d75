"""What a search found below each of the root's moves, for an analysis to show."""

import mctx
import numpy as np

from jaxgo.go.state import to_play
from jaxgo.search.utility import has_leads


def median_leads(tree: mctx.Tree, game: int = 0) -> dict[int, float]:
    """On the host, for one game: the mover's median lead in each root move's simulations.

    That is the komi which would make the move an even game. A mean would follow the few lines in
    which a group dies, and often have the other sign than the win rate.
    """
    if not has_leads(tree):
        return {}
    tables = tree.extra_data.leads, tree.parents, tree.action_from_parent, to_play(tree.embeddings)
    leads, parents, moves, movers = (np.asarray(table)[game].copy() for table in tables)
    used = np.flatnonzero(parents >= 0)
    # What a node's children do not account for ended in the node itself.
    own = np.stack([leads[:, 0], leads[:, 0] * leads[:, 1].astype(float)], 1)
    np.subtract.at(own, parents[used], own[used])
    branch = _branches(parents)
    used = used[own[used, 0] > 0.5]
    counts, found = own[used, 0], movers[0] * own[used, 1] / own[used, 0]
    return {
        int(moves[top]): float(
            np.quantile(found[below], 0.5, weights=counts[below], method="inverted_cdf")
        )
        for top in np.unique(branch[used])
        if (below := branch[used] == top).any()
    }


def mean_owners(tree: mctx.Tree, game: int = 0) -> dict[int, np.ndarray]:
    """On the host, for one game: the mover's mean ownership in the nodes below each root move."""
    if tree.extra_data.owners is None:
        return {}
    tables = tree.extra_data.owners, tree.parents, tree.action_from_parent, to_play(tree.embeddings)
    owners, parents, moves, movers = (np.asarray(table)[game].copy() for table in tables)
    branch = _branches(parents)
    return {
        int(moves[top]): owners[branch == top].mean(0, np.float32) * movers[0] / 127
        for top in np.flatnonzero(parents == 0)
    }


def _branches(parents: np.ndarray) -> np.ndarray:
    """For each node, the root's child that it descends from."""
    branch = np.where(parents > 0, parents, np.arange(len(parents)))
    while ((above := branch[branch]) != branch).any():
        branch = above
    return branch
