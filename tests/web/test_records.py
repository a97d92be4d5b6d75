import json

import pytest

pytest.importorskip("fastapi")

from jaxgo.web import records


@pytest.mark.parametrize(
    "written",
    [r"AP[Foo\:bar:1.0]", r"AP[Foo\:bar]", r"AP[a\\:1\:0]", r"LB[aa:x\:y]", r"XX[a\:b:c\:d]"],
)
def test_a_composed_value_splits_where_it_did_after_a_visit_to_the_page(written):
    sent = json.loads(json.dumps(records.read(f"(;SZ[9]{written})".encode(), None)))
    assert written in records.write(records.Entries(nodes=sent["nodes"]))


@pytest.mark.parametrize("size", ["5 x 7", "5 \u00d7 7", "5X7", " 5*7 ", "\uff15\uff58\uff17"])
def test_a_size_is_read_however_it_is_typed(size):
    terms = records.new(records.NewGame(size=size, komi=0, handicap=0, rules="aga"))["terms"]
    assert (terms["rows"], terms["cols"]) == (5, 7)


WALLS = "SZ[5]AP[Foo]AB[ca:ce][be]AW[da:de]"
MARKS = {"TB": ["aa:bd", "ae"], "TW": ["ea:ee"]}


@pytest.mark.parametrize(
    ("text", "edit", "program"),
    [
        (f"{WALLS}KM[0.5]RE[B+3.5]", MARKS, "Foo"),  # The marks would show Japanese rules,
        (f"{WALLS}KM[0.5]RU[House]RE[B+3.5]", MARKS, "Foo"),
        (f"{WALLS}RU[Chinese]RE[B+5]KM[0]", {"RE": ["B+4.5"], **MARKS}, "jaxgo"),  # a komi,
        ("SZ[5]AP[Foo]RU[Chinese]AB[bb][dd]PL[B]", {"PL": ["W"]}, "jaxgo"),  # or a handicap.
    ],
)
def test_an_edit_leaves_the_terms_that_were_assumed(text, edit, program):
    opened = records.read(f"(;{text})".encode(), None)
    assert "Foo" in records.write(records.Entries(**opened))
    opened["nodes"][0]["props"] |= edit
    saved = records.write(records.Entries(**opened))
    again = records.read(saved.encode(), None)["terms"]
    assert again | {"first": ""} == opened["terms"] | {"first": ""}
    assert f"AP[{program}" in saved
