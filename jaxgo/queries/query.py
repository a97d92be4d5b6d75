"""A query: its fields as KataGo names them, and the game that they describe."""

import itertools
import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from pydantic import Field
from pydantic.alias_generators import to_camel

from jaxgo.engine.board import Move
from jaxgo.engine.search import bans
from jaxgo.engine.transcript import LONGEST_GAME, MOST_KOMI, Transcript, colour_of, setup_of
from jaxgo.go.coordinates import move_name, parse_move
from jaxgo.go.rule_names import katago_options
from jaxgo.go.rules import MAX_SIZE, Rules

_COMPENSATIONS = {"0": "none", "N": "n", "N-1": "n-1"}
Colour = Annotated[int, pydantic.BeforeValidator(lambda word: colour_of(str(word)))]
_VIEWERS = {"B": "BLACK", "W": "WHITE"}
Viewer = Annotated[
    Literal["BLACK", "WHITE", "SIDETOMOVE"],
    pydantic.BeforeValidator(lambda word: _VIEWERS.get(name := str(word).strip().upper(), name)),
]


class Refusal(ValueError):
    """What is wrong with a query, and in which field."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(cause)
        self.field = field


class _Fields(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(alias_generator=to_camel, extra="allow", allow_inf_nan=False)


class Restriction(_Fields):
    player: Colour
    moves: list[str]
    until_depth: int = Field(ge=1)


class Settings(_Fields):
    report_analysis_winrates_as: Viewer = "SIDETOMOVE"
    max_time: float = Field(default=1e20, ge=0)
    max_visits: int | None = Field(default=None, ge=1)
    max_playouts: int | None = Field(default=None, ge=1)
    human_profile: str = Field(default="", alias="humanSLProfile")
    # KaTrain sends these two. They change nothing here.
    wide_root_noise: float = 0
    ignore_pre_root_history: bool = False

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Settings":
        """An engine's own. KataGo has many more, which mean nothing here."""
        known = {field.alias for field in cls.model_fields.values()}
        try:
            return cls.model_validate({name: x for name, x in fields.items() if name in known})
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            raise ValueError(f"{fault['loc'][0]}: {fault['msg']}") from None


class Query(_Fields):
    id: str
    rules: str | dict[str, Any]
    board_x_size: int = Field(ge=1, le=MAX_SIZE)
    board_y_size: int = Field(ge=1, le=MAX_SIZE)
    moves: list[tuple[Colour, str]] = Field(max_length=LONGEST_GAME)
    komi: float | None = Field(None, ge=-MOST_KOMI, le=MOST_KOMI)
    white_handicap_bonus: Literal["0", "N", "N-1"] | None = None
    initial_stones: list[tuple[Colour, str]] = []
    initial_player: Colour | None = None
    analyze_turns: list[int] | None = None
    max_visits: int | None = Field(None, ge=1)
    priority: int = 0
    priorities: list[int] | None = None
    include_ownership: bool = False
    include_moves_ownership: bool = False
    include_policy: bool = False
    pv_length: int = Field(15, ge=0, alias="analysisPVLen")
    report_during_search_every: float | None = Field(None, gt=0)
    avoid_moves: list[Restriction] = []
    allow_moves: list[Restriction] = []
    override_settings: Settings = Settings()

    @classmethod
    def of(cls, fields: dict[str, Any], settings: Settings) -> "Query":
        """The engine's `settings` hold where the query overrides none."""
        if isinstance(overrides := fields.get("overrideSettings", {}), dict):
            usual = settings.model_dump(by_alias=True, exclude_unset=True)
            fields = fields | {"overrideSettings": usual | overrides}
        try:
            return cls.model_validate(fields)
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            raise Refusal(str(fault["loc"][0]), fault["msg"]) from None

    def unused(self) -> list[str]:
        """The fields that mean nothing here."""
        return [*(self.model_extra or ()), *(self.override_settings.model_extra or ())]

    def game(self) -> Transcript:
        """The whole game."""
        name = self.rules if isinstance(self.rules, str) else json.dumps(self.rules)
        name, komi = _less_komi(name)
        if (options := katago_options(name)) is None:
            raise Refusal("rules", f"Unknown rules: {name:.80}")
        if self.white_handicap_bonus:
            options["compensation"] = _COMPENSATIONS[self.white_handicap_bonus]
        rules = Rules((self.board_y_size, self.board_x_size), **options)
        setup = _placed(rules, "initialStones", self.initial_stones)
        if any(point == rules.pass_move for _, point in setup):
            raise Refusal("initialStones", "A stone cannot be set up on a pass")
        usual = 6.5 if rules.scoring == "territory" else 7.5
        komi = next(each for each in (self.komi, komi, usual) if each is not None)
        game = Transcript(rules, komi, setup, steps=_placed(rules, "moves", self.moves))
        game = game.with_shown_handicap().without_move_limit()
        return _checked(_with_captures(game))

    def turns(self) -> list[tuple[int, int]]:
        """Each turn to analyse, and its priority."""
        turns = [len(self.moves)] if self.analyze_turns is None else self.analyze_turns
        if bad := [turn for turn in turns if not 0 <= turn <= len(self.moves)]:
            raise Refusal("analyzeTurns", f"Invalid turn number: {bad[0]}")
        if self.priorities is not None and len(self.priorities) != len(turns):
            raise Refusal("priorities", "There must be one for each of analyzeTurns")
        priorities = self.priorities or [self.priority] * len(turns)
        return list(dict(zip(turns, priorities, strict=True)).items())

    def visits(self, usual: int) -> int:
        asked = self.max_visits or self.override_settings.max_visits or usual
        return min(asked, self.override_settings.max_playouts or asked)

    def at(self, game: Transcript, turn: int) -> Transcript:
        """The game after so many moves."""
        before = game.before(turn)
        return before.turned(self.initial_player) if self.initial_player and not turn else before

    def bans(self, rules: Rules) -> np.ndarray | None:
        lists = []
        for field, given in (("avoidMoves", self.avoid_moves), ("allowMoves", self.allow_moves)):
            for each in given:
                named = [_move(rules, field, name) for name in each.moves]
                banned = np.isin(np.arange(rules.num_moves), named, invert=field == "allowMoves")
                lists.append((each.player, banned, each.until_depth))
        return bans(rules, lists)


def _with_captures(game: Transcript) -> Transcript:
    """A set-up stone may lack a liberty, as from a photograph. KataGo plays them in order."""
    try:
        next(game.boards())
    except ValueError:
        played = Transcript(game.rules, game.komi, steps=game.setup).without_move_limit().board()
        return game.replace(setup=setup_of(played.view.stones))
    return game


def _checked(game: Transcript) -> Transcript:
    pairs = zip(game.moves, itertools.pairwise(game.boards()), strict=False)
    for number, ((colour, move), (board, after)) in enumerate(pairs):
        before = board.turned(colour).view
        # KataGo also lets a ko be retaken at once.
        if not before.tolerable[move] and (
            before.stones.flat[move] or not after.view.stones.flat[move]
        ):
            raise Refusal("moves", f"Illegal move {number}: {move_name(game.rules, move)}")
    return game


def _less_komi(rules: str) -> tuple[str, float | None]:
    """KataGo's rules may hold a komi, as a key of their JSON or spelled out."""
    if not (found := re.search(r'"?komi"?\s*:?\s*(-?[0-9]{1,4}(?:\.[0-9]+)?)(?![0-9.])', rules)):
        return rules, None
    rest = rules[: found.start()] + rules[found.end() :]
    return re.sub(r",\s*(?=[,}])|(?<={)\s*,", "", rest), float(found[1])


def _placed(rules: Rules, field: str, pairs: list[tuple[int, str]]) -> tuple[Move, ...]:
    return tuple((colour, _move(rules, field, name)) for colour, name in pairs)


def _move(rules: Rules, field: str, name: str) -> int:
    """From "D4", or from "(3,15)", which counts columns and rows from the top left."""
    pair = re.fullmatch(r"\(\s*([0-9]{1,2})\s*,\s*([0-9]{1,2})\s*\)", name)
    if pair and int(pair[1]) < rules.cols and int(pair[2]) < rules.rows:
        return int(pair[2]) * rules.cols + int(pair[1])
    try:
        return parse_move(rules, "pass" if name.lower() == "pss" else name[:20])
    except ValueError:
        raise Refusal(field, f"Could not parse board location: {name:.20}") from None
