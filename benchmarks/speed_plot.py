"""Draw the rate against the batch size.

Usage: jaxgo bench --json --batches 16 256 4096 | python benchmarks/speed_plot.py PICTURE
"""

import itertools
import json
import sys

from matplotlib.figure import Figure

rows = [json.loads(line) for line in sys.stdin]
sizes = sorted({row["size"] for row in rows})
figure = Figure(figsize=(4.4 * len(sizes), 3.8), layout="constrained")
panels = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
for size, axes in zip(sizes, panels, strict=True):
    board = (row for row in rows if row["size"] == size)
    for label, line in itertools.groupby(board, lambda row: f"{row['peer']} {row['workload']}"):
        points = [(row["batch"], row["moves_per_second"]) for row in line]
        axes.loglog(*zip(*points, strict=True), "o-", label=label, markersize=4)
    axes.set(title=f"{size}x{size}", xlabel="games in the batch")
    axes.grid(alpha=0.3)
panels[0].set_ylabel("moves a second")
figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
figure.savefig(sys.argv[1], dpi=100)
