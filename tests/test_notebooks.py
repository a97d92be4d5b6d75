"""The notebooks run from top to bottom, and draw their pictures."""

from pathlib import Path

import nbclient
import nbformat
import pytest

from tests import katago_files

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
LEARNED = {  # what a notebook that trains must have reached, in its own names
    "4-train": "jaxgo.training.train(run).metrics[-1]['win_rate_vs_random'] > 0.85",
    "6-your-network": "jnp.corrcoef(guess.ravel(), truth.ravel())[0, 1] > 0.7",
    "8-any-network": "wins >= 85",
    # An untrained network can win half of its games, so each run must also gain on its start.
    "9-ablation": """all(
        m[-1]['win_rate_vs_random'] > max(0.4, m[0]['win_rate_vs_random'] + 0.25)
        for m in (run.metrics for run in runs.values())
    )""",
}


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A short run goes through the same code.
    text = path.read_text(encoding="utf-8").replace("iterations=30", "iterations=12")
    text = text.replace("in (0, 1, 2)", "in (0,)")
    text = text.replace('\\"katago:b6\\"', f"'{katago_files.write(tmp_path).name}'")  # no download
    notebook = nbformat.reads(text, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(f"assert {LEARNED.get(path.stem, True)}"))
    nbclient.execute(notebook, timeout=900)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any(kind.startswith("image/") for output in outputs for kind in output.get("data", ()))
