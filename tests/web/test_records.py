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
