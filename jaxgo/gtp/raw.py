"""The answer to `kata-raw-nn`: a network's outputs for White, with no search."""

import jax
import numpy as np
from flax import nnx

from jaxgo import symmetry
from jaxgo.engine.board import Board
from jaxgo.go.evaluation import has_nan, refuse_nan
from jaxgo.gtp import protocol
from jaxgo.nets.evaluation import predict_with_extra
from jaxgo.nets.katago.network import Extra
from jaxgo.players.base import batch_of_one


def report(network: nnx.Module, board: Board, word: str) -> str:
    """For one symmetry, or "all". A head that the network lacks is left out."""
    count = symmetry.count(board.state.rules)
    if word.lower() != "all" and protocol.whole(word) not in range(count):
        raise ValueError(f"this board's symmetries go from 0 to {count - 1}, or all")
    numbers = range(count) if word.lower() == "all" else [int(word)]
    return "\n".join(_one(network, board, number) for number in numbers)


def _one(network: nnx.Module, board: Board, number: int) -> str:
    found = predict_with_extra(network, states := batch_of_one(board.state), number)
    refuse_nan(has_nan(found[0], states), "the network")
    seen, extra = jax.tree.map(lambda x: np.asarray(x)[0], found)
    white, shape = -int(board.view.to_play), board.view.stones.shape
    fields = {"whiteWin": (1 + white * seen.value) / 2, "whiteLoss": (1 - white * seen.value) / 2}
    fields |= {"noResult": 0.0, "whiteLead": None if seen.lead is None else white * seen.lead}
    if isinstance(extra, Extra):
        fields["whiteWin"], fields["whiteLoss"] = (extra.win, extra.loss)[::white]
        fields |= {"noResult": extra.no_result, "whiteScoreSelfplay": white * extra.score_mean}
        fields |= {"whiteScoreSelfplaySq": extra.score_square, "varTimeLeft": extra.variance_time}
        fields["shorttermWinlossError"] = extra.value_error
        fields["shorttermScoreError"] = extra.score_error
    lines = [f"symmetry {number}"]
    lines += [f"{name} {value:.6f}" for name, value in fields.items() if value is not None]
    policy = np.where(board.view.legal, seen.policy, np.nan)
    lines += ["policy", *_rows(policy[:-1].reshape(shape)), f"policyPass {policy[-1]:.6f}"]
    if seen.ownership is not None:
        lines += ["whiteOwnership", *_rows(white * seen.ownership)]
    return "\n".join(lines)


def _rows(values: np.ndarray) -> list[str]:
    return [" ".join(f"{value:9.6F}" for value in row) for row in values]
