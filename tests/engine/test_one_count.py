"""A finished game has one result, through `jaxgo score`, GTP, the page and a match."""

import collections
import contextlib
import itertools
import json
import random

import numpy as np
import pytest

import jaxgo
from jaxgo import BLACK, WHITE, sgf
from jaxgo.arena.pairing import settle
from jaxgo.cli._main import main
from jaxgo.engine.transcript import letter, result_by_count
from jaxgo.gtp import Client
from tests.gtp.conftest import start  # noqa: F401
from tests.web.conftest import client, serve, url  # noqa: F401
from tests.web.test_routes import ask, opened

pytestmark = pytest.mark.slow


@pytest.fixture
def agree(start, client, capsys, monkeypatch, tmp_path_factory):  # noqa: F811
    """Sends files through every door, and tallies what kinds of game they were."""
    monkeypatch.setattr("jaxgo.cli._main.keeping_compilations", contextlib.nullcontext)
    engine, folder = start(rules=None), tmp_path_factory.mktemp("copies")
    copies = (folder / f"{number}.sgf" for number in itertools.count())

    def check(path):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["score", str(path), "--json"])
        row, (record,) = json.loads(capsys.readouterr().out), sgf.read(path)
        rules, state = record.rules(), record.state()
        dead = sorted(row["dead"])

        results = {"loadsgf": engine(f"loadsgf {path}", "final_score")}
        assert sorted(engine("final_status_list dead").split()) == dead, path

        question, marks = opened(client, path.read_bytes())[0], record.territory
        text = None if marks is None else "".join(".BW"[owner] for owner in marks.ravel())
        page = ask(client, "count", question, marks=text, recorded=record.result or "")
        black, white = (sum(page["parts"][colour].values()) for colour in "BW")
        results |= {"page": page["result"], "page's table": result_by_count(black - white)}
        assert sorted(jaxgo.move_name(rules, point) for point in page["dead"]) == dead, path
        saved = ask(client, "count", question, marks=page["marks"], recorded=page["result"])
        results["page's marks"] = saved["result"]

        # In a match, marks are the two players' claims. With no dead stone they claim nothing.
        claim = None if marks is None else marks * np.asarray(jaxgo.board(state)) < 0
        if marks is None or claim.any():
            results["match"] = result_by_count(settle(state, [claim, claim], can_play_on=False))
        if marks is None:
            moves = zip(record.colours.tolist(), record.moves.tolist(), strict=True)
            plays = [f"play {letter(c)} {jaxgo.move_name(rules, move)}" for c, move in moves]
            results["play"] = engine(f"loadsgf {path} 1", *plays, "final_score")
        engine(f"loadsgf {path}", "final_score", f"printsgf {(copy := next(copies))}")
        results["printsgf"] = engine(f"loadsgf {copy}", "final_score")
        expected = dict.fromkeys(results, result_by_count(row["score"]))
        assert page["settled"] == row["settled"], path
        if row["result"].startswith("about"):  # The page then names no result, and no match ends.
            estimate = result_by_count(round(row["estimate"]))
            expected |= dict.fromkeys({"loadsgf", "play", "printsgf"} & results.keys(), estimate)
        assert results == expected, path
        kinds = {"dead": dead, "dame": row.get("closing"), "handicap": record.handicap}
        return [kind for kind, is_so in (kinds | {"marks": text}).items() if is_so]

    return lambda paths: collections.Counter(kind for path in paths for kind in check(path))


def played(gnugo, rules, handicap, seed):
    """GNU Go's game against itself without its passes, and the owners that it gives the points."""
    flags = ["--level", "1", "--never-resign", "--japanese-rules", "--seed", str(seed)]
    with Client([gnugo, "--mode", "gtp", *flags]) as program:

        def points(command):
            return [jaxgo.parse_move(rules, name) for name in program.send(command).split()]

        program.send("boardsize 9")
        stones, marks = np.zeros((2, 9, 9), np.int8)
        stones.flat[points(f"fixed_handicap {handicap}") if handicap else []] = BLACK
        colour, moves = WHITE if handicap else BLACK, []
        while [move for _, move in moves[-2:]] != [81, 81]:
            moves.append((colour, *points(f"genmove {letter(colour)}")))
            colour = -colour
        for owner, name, other in ((BLACK, "black", "white"), (WHITE, "white", "black")):
            dead = {*points("final_status_list dead")} & {*points(f"list_stones {other}")}
            marks.flat[[*points(f"final_status_list {name}_territory"), *dead]] = owner
    return stones, moves[:-2], marks


def test_gnugos_games(agree, gnugo, tmp_path):
    for seed, (name, handicap) in enumerate(
        [("japanese", 0), ("japanese", 3), ("chinese", 0), ("chinese", 2)], 1
    ):
        rules = jaxgo.Rules.named(name, 9)
        stones, moves, marks = played(gnugo, rules, handicap, seed)
        passes = [(-moves[-1][0], 81), (moves[-1][0], 81)]
        # GNU Go's last moves fill the dame.
        for form, (line, territory) in enumerate(
            [(moves[:-1], None), (moves + passes, None), (moves + passes, marks)]
        ):
            terms = {"komi": 6.5, "stones": stones, "handicap": handicap, "territory": territory}
            sgf.write(tmp_path / f"{seed}-{form}.sgf", sgf.from_moves(rules, line, **terms))
    kinds = agree(sorted(tmp_path.glob("*.sgf")))
    assert min(kinds[kind] for kind in ("dead", "dame", "handicap", "marks")) >= 2, kinds


@pytest.mark.parametrize("passes", ["", ";B[];W[]"])
def test_a_game_with_open_borders(passes, start, tmp_path, capsys, monkeypatch):  # noqa: F811
    monkeypatch.setattr("jaxgo.cli._main.keeping_compilations", contextlib.nullcontext)
    path, engine = tmp_path / "open.sgf", start(rules=None)
    path.write_text(f"(;SZ[9]KM[0.5]RU[Chinese]RE[B+R];B[ee];W[cg];B[gg];W[cc]{passes})")
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["score", str(path), "--json"])
    row = json.loads(capsys.readouterr().out)
    result = engine(f"loadsgf {path}", "final_score")
    assert row["result"] == (result if passes else f"about {result}") and not row["settled"]
    assert (result == "W+0.5") == bool(passes) and "RE[B+R]" in engine("printsgf")


def test_a_saved_game_keeps_marks_that_the_scorer_would_not_make(start, tmp_path):  # noqa: F811
    path, engine = tmp_path / "marked.sgf", start(rules=None)
    path.write_text("(;SZ[5]KM[0.5]RU[Chinese]AB[ca:ce]AW[da:de];B[];W[]TW[aa:ce][ea:ee])")
    assert engine(f"loadsgf {path}", "final_score") == "W+25.5"
    assert (engine.record().territory == sgf.read(path)[0].territory).all()


@pytest.mark.long
@pytest.mark.parametrize(
    ("folder", "wanted"),
    [("pro19", {"dead", "dame", "handicap"}), ("scored19", {"dead", "handicap", "marks"})],
)
def test_peoples_games(agree, data, folder, wanted):
    paths = sorted(data(folder).rglob("*.sgf"))
    counted = [path for path in paths if sgf.read(path)[0].margin is not None]
    handicapped = [path for path in counted if sgf.read(path)[0].handicap]
    assert wanted <= {*agree(random.Random(0).sample(counted, 20) + handicapped[:3])}
