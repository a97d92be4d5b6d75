"""A run that is as small as can be, and what it leaves."""

from pathlib import Path

from safetensors.numpy import load

from jaxgo._files import read_bytes
from jaxgo.training.run.folder import read_metrics

TINY = str(Path(__file__).with_name("tiny.toml"))


def result(folder):
    """The weights and the metrics, less the timings."""
    rows = [{**row, "seconds": 0} for row in read_metrics(folder)]
    return load(read_bytes(folder / "weights.safetensors")), rows
