"""Mean regret curves of the bandit policies. Needs matplotlib.

python benchmarks/bandit_regret.py docs/regret.png
"""

import argparse

import jax
from matplotlib.figure import Figure

from jaxgo.search import bandits

STEPS, RUNS = 2000, 1000
POLICIES = {
    "rotation": bandits.Rotation(),
    "greedy": bandits.Greedy(),
    "0.1-greedy": bandits.Greedy(0.1),
    "UCB1": bandits.Ucb1(),
    "Thompson": bandits.Thompson(),
    "Gittins": bandits.Gittins(),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    picture = parser.parse_args().picture
    coins = bandits.Bandit.bernoulli([0.3, 0.5, 0.7])
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    for name, policy in POLICIES.items():
        regret = bandits.simulate(jax.random.key(0), coins, policy, STEPS, RUNS).regret
        axes.plot(regret.mean(0), label=name)
        print(f"{name:12}{regret[:, -1].mean():7.1f} +- {regret[:, -1].std() / RUNS**0.5:.1f}")
    axes.set(xlabel="pulls", ylabel=f"mean regret of {RUNS:,} runs", xlim=(0, STEPS), ylim=(0, 100))
    axes.set_title("Arms that pay 1 with chances 0.3, 0.5 and 0.7", fontsize=10)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main()
