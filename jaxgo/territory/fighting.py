"""A large block in doubt, fought over by the playing network.

Its first look at a capturing race or a big eye is often wrong where its moves are right.
"""

import numpy as np
from scipy import ndimage

from jaxgo.territory import regions
from jaxgo.territory.judge import Judge, Sight

_FEWEST_STONES = 6  # A smaller block is often given up, though it could be saved.
_DOUBT = 0.7  # of `regions.life`. A fight is no proof, so its verdict stays this doubtful.
_FIRM, _DECIDED = 0.9, 0.97  # likewise
_FIGHTS, _MOST_MOVES = 4, 16


def corrected(judge: Judge, stones: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """One board's ownership, overruled where all the fights for a block end the other way."""
    blocks, found = regions.components(stones[None])[0], owner.copy()
    life, sizes = regions.mean(blocks, owner) * stones, regions.total(blocks)[blocks]
    is_wanted = (stones != 0) & (np.abs(life) < _DOUBT) & (sizes >= _FEWEST_STONES)
    for block in (blocks == number for number in np.unique(blocks[is_wanted])):
        colour, lives = int(stones[block][0]), bool(life[block][0] >= 0)
        field = _field(stones, owner, block, colour, life)
        starts = (judge.start(stones, owner, -colour * (-1) ** n, n) for n in range(_FIGHTS))
        if all(_survives(judge, start, block, colour, field) != lives for start in starts):
            found[block] = _DOUBT * (-colour if lives else colour)
            # The empty points around it follow, or the game would look unfinished.
            around = ndimage.binary_propagation(block, mask=stones == 0) & ~block
            area = regions.owners(stones * (regions.life(stones[None], found[None]) >= 0))[0]
            around &= (area != 0) & (found * area < _DOUBT)
            found[around] = _DOUBT * area[around]
    return found


def _field(
    stones: np.ndarray, owner: np.ndarray, block: np.ndarray, colour: int, life: np.ndarray
) -> np.ndarray:
    """Where the fight is held: around the block, and around the weak stones that hem it in."""
    near = (stones != -colour) & ndimage.binary_dilation(block, iterations=3)
    core = ndimage.binary_propagation(block, mask=near | (stones == -colour) & (life < _FIRM))
    is_settled = (stones == 0) & (owner * colour < -_FIRM)
    return core | ndimage.binary_dilation(core, iterations=2) & ~is_settled


def _survives(
    judge: Judge, sight: Sight, block: np.ndarray, colour: int, field: np.ndarray
) -> bool:
    """The attacker may not pass, so it must show how it captures."""
    life = 0.0
    for _ in range(_MOST_MOVES):
        logits = np.where(np.append(field, sight.mover == colour), sight.logits, -np.inf)
        if not np.isfinite(logits).any():
            break
        sight = judge.after(sight, int(logits.argmax()))
        if (sight.stones[block] != colour).any():
            return False
        if abs(life := colour * sight.ownership[block].mean()) > _DECIDED:
            break
    return bool(life >= 0)
