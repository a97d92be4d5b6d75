"""One game gives one result, however it arrives."""

import json

import numpy as np
import pytest

import jaxgo
from jaxgo import BLACK, WHITE, sgf, territory
from jaxgo.go.rule_names import katago_json, rules_text
from jaxgo.go.rules import NAMED
from jaxgo.go.setup import handicap_moves
from jaxgo.sgf.survey import endings
from jaxgo.sgf.values import result_text
from jaxgo.territory import report
from tests.oracle import Oracle, is_eye, put

SIZE = 7
MARKS = {"japanese": [], "chinese": [pytest.mark.slow], "button": [pytest.mark.slow]}
LONG = [pytest.mark.slow, pytest.mark.long]


def random_game(rules, komi, handicap, draw):
    """Played out on the oracle, so that no stone is dead. It is tried again if it runs long."""
    board = np.zeros(rules.size, np.int8)
    board.flat[handicap_moves(rules, handicap)] = BLACK
    game = Oracle(rules, komi, board, WHITE if handicap else BLACK, handicap)
    while not game.is_over:
        points = (
            move
            for move in draw.permutation(board.size).tolist()
            if not is_eye(game.board, divmod(move, SIZE), game.to_play)
            and not game.why_illegal(move)
            and not is_suicide(game, move)
        )
        game.play(next(points, board.size))
    is_split = (game.board == BLACK).any() and (game.board == WHITE).any()
    is_sound = is_split and len(game.moves) < rules.max_moves - 8
    return game if is_sound else random_game(rules, komi, handicap, draw)


def is_suicide(game, move):
    return game.rules.suicide and not put(game.board, divmod(move, SIZE), game.to_play).flat[move]


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=MARKS.get(n, LONG)) for n in [*NAMED, "button"]],
)
def test_sgf_gtp_and_game_agree_with_the_oracle(start, tmp_path, name):
    rules = jaxgo.Rules.named(
        *((name, SIZE) if name in NAMED else ("aga", SIZE)), button=name == "button"
    )
    engine, draw = start(size=SIZE), np.random.default_rng(list(name.encode()))
    engine(f"kgs-rules {name}" if name in NAMED else f"kata-set-rules {katago_json(rules)}")
    assert json.loads(engine("kata-get-rules"))["ko"] == rules.ko.upper()
    for handicap in (0, 2, 3, 4):
        komi = float(draw.choice([0.5, 6.5, 7, -3]))
        game = random_game(rules, komi, handicap, draw)
        if handicap == 3:  # Make it a tie, or as near to one as the rules allow.
            game.komi = komi = komi + float(np.floor(game.score()))
        lead, first = game.score(), WHITE if handicap else BLACK
        moves = [(first * (-1) ** number, move) for number, move in enumerate(game.moves)]
        given = handicap_moves(rules, handicap)

        played = jaxgo.Game(komi=komi, rules=rules, handicap=handicap).play(*game.moves)
        assert (played.is_over, played.score([])) == (True, lead)

        names = [jaxgo.move_name(rules, point) for point in given]
        plays = [f"play {'b' if c == BLACK else 'w'} {jaxgo.move_name(rules, m)}" for c, m in moves]
        styles = [[f"play b {point}" for point in names]]
        if handicap:
            styles += [[f"fixed_handicap {handicap}"], [f"set_free_handicap {' '.join(names)}"]]
        files = []
        for style in styles:
            answer = engine("clear_board", f"komi {komi}", *style, *plays, "final_score")
            assert answer == result_text(lead), style
            files.append(engine("printsgf"))

        def point(move):
            return "" if move == SIZE**2 else chr(97 + move % SIZE) + chr(97 + move // SIZE)

        head = f"(;SZ[{SIZE}]KM[{komi}]RU[{rules_text(rules, 2)}]"
        body = "".join(f";{'B' if c == BLACK else 'W'}[{point(m)}]" for c, m in moves) + ")"
        as_moves = "".join(f";B[{point(move)}]" for move in given)
        as_stones = "AB" * bool(given) + "".join(f"[{point(move)}]" for move in given)
        for middle in (
            as_moves,
            as_stones,
            f"HA[{handicap}]{as_moves}",
            f"HA[{handicap}]{as_stones}",
        ):
            files.append(head + middle + body)
        for text in files:
            (record,) = sgf.parse(text)
            assert territory.count(record.state()).score == lead, text
            (tmp_path / "game.sgf").write_text(text)
            assert engine(f"loadsgf {tmp_path}/game.sgf", "final_score") == result_text(lead), text


WALLS = "".join(f";B[b{row}];W[c{row}]" for row in "abcde")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "result"),
    [
        (";B[];W[ac];B[]TW[da:ee]", "W+10.5"),  # The marks let White's lone stone live.
        (";B[];W[ac]TB[aa:ae]TW[da:ee]", "W+4.5"),  # counted with no passes at its end
    ],
)
def test_a_records_marks_give_one_result_through_every_door(engine, tmp_path, ending, result):
    text = f"(;SZ[5]RU[Japanese]KM[0.5]RE[{result}]{WALLS}{ending})"
    (tmp_path / "game.sgf").write_text(text)
    [ended] = endings(sgf.parse(text))
    row = report.row(report.Scorer(None, None)(ended), None, None)
    assert row["result"] == engine(f"loadsgf {tmp_path}/game.sgf", "final_score") == result
    assert engine("play b pass", "final_status_list dead").split() == row["dead"]


def test_a_handicap_between_passes_is_the_same_handicap(engine):
    stones = ["play b B2", "play b D4", "play b C3"]
    for between in ([], ["play w pass"]):
        engine("clear_board", stones[0], *between, stones[1], *between, stones[2])
        assert engine.record().handicap == 3
    moves = ";B[bb];W[];B[dd];W[];B[cc];W[aa])"
    for head, handicap in (("", 3), ("HA[3]", 3), ("HA[2]", 2), ("AP[jaxgo:2]", 0)):
        assert sgf.parse(f"(;SZ[5]{head}{moves}")[0].handicap == handicap
    even = sgf.from_moves(jaxgo.Rules(5), [(BLACK, 6), (WHITE, 25), (BLACK, 18), (WHITE, 0)])
    assert even.handicap == 0
    # An engine that has answered a pass is playing a game.
    assert engine("clear_board", "komi 99", "genmove b", "play w pass", "genmove b") != "pass"
    assert engine.record().handicap == 0
