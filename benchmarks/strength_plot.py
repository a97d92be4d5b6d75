"""Draw the rating against the CPU time.

Usage: python benchmarks/strength_plot.py PICTURE < LINES

The lines are those that time_to_strength.py and pgx_alphazero.py print.
"""

import collections
import json
import sys

from matplotlib.figure import Figure

PGX = "Pgx with mctx, at its best setting"

curves = collections.defaultdict(dict)
for row in map(json.loads, sys.stdin):
    if (elo := row["elo"]) is None:
        continue
    if "recipe" in row:
        best, time = curves["jaxgo"], row["seconds"]
    else:  # Pgx's settings are rated at about the same times, and only the best is drawn.
        best, time = curves[PGX], round(row["seconds"], -1)
    best[time] = max(elo, best.get(time, elo))
figure = Figure(figsize=(6.4, 3.8), layout="constrained")
axes = figure.subplots()
for label, best in curves.items():
    axes.plot(*zip(*sorted(best.items()), strict=True), marker="o", markersize=4, label=label)
axes.set(xscale="log", xlabel="CPU seconds from nothing, with compiling", ylabel="Elo on 7x7")
axes.xaxis.set_major_formatter("{x:g}")
axes.set_xticks([30, 60, 150, 300, 600, 1200])
axes.minorticks_off()
axes.grid(alpha=0.3)
axes.legend(loc="upper right", fontsize="small")
figure.savefig(sys.argv[1], dpi=100)
