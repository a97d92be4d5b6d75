"""Draw the rating against the CPU time.

Usage: python benchmarks/strength_plot.py PICTURE < LINES

The lines are those that time_to_strength.py and pgx_alphazero.py print.
"""

import collections
import json
import sys

from matplotlib.figure import Figure

PGX = "Pgx with mctx: {blocks}x{channels}, {simulations} simulations"

curves = collections.defaultdict(list)
for row in map(json.loads, sys.stdin):
    if (elo := row["elo"]) is not None:
        (low, high), label = row["elo_interval"], "jaxgo" if "recipe" in row else PGX.format(**row)
        curves[label].append((row["seconds"], elo, elo - low, high - elo))
figure = Figure(figsize=(6.4, 3.8), layout="constrained")
axes = figure.subplots()
for label, points in curves.items():
    seconds, elos, *errors = zip(*sorted(points), strict=True)
    axes.errorbar(seconds, elos, errors, marker="o", markersize=4, label=label)
axes.set(xscale="log", xlabel="CPU seconds from nothing, with compiling", ylabel="Elo on 7x7")
axes.xaxis.set_major_formatter("{x:g}")
axes.set_xticks([30, 60, 150, 300, 600, 1200])
axes.minorticks_off()
axes.grid(alpha=0.3)
axes.legend(loc="lower right", fontsize="small")
figure.savefig(sys.argv[1], dpi=100)
