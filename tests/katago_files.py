"""Tiny KataGo model files with random weights, which the real program loads too.

`python -m tests.katago_files KATAGO` asks it about them, and rewrites `ANSWERS`.
"""

import gzip
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ANSWERS = Path(__file__).parent / "samples" / "katago-answers.json"
# Each is a version, and whether the network is human-style.
MODELS = {"8": (8, False), "9": (9, False), "12": (12, False), "14": (14, False)}
MODELS |= {"15": (15, False), "15-human": (15, True), "16": (16, False)}
PROFILE, TWO_RANKS = "rank_5k", "rank_3d_5k"
# A ladder that works, a ko that was just taken, and a pass-alive corner.
ROWS, COLS, KOMI = 7, 9, 5.5
MOVES = "B1 C5 B2 D6 A2 D4 C2 J1 D2 H1 D1 pass B6 A7 E6 G6 E4 F4 F5 H5 D5 E5"
TRUNK, INNER, HEAD = 8, 6, 4


class Writer:
    def __init__(self, version, is_binary):
        self.version, self.is_binary, self.parts = version, is_binary, []
        self.random = np.random.RandomState(version)  # whose stream never changes

    def words(self, *words):
        self.parts.append(("\n".join(map(str, words)) + "\n").encode())

    def array(self, size, spread, centre=0.0):
        values = (centre + spread * self.random.uniform(-1, 1, size)).astype("<f4")
        if self.is_binary:
            self.parts.append(b"@BIN@" + values.tobytes() + b"\n")
        else:
            self.words(" ".join(f"{value:.9g}" for value in values))

    def conv(self, side, inputs, outputs):
        self.words("conv", side, side, inputs, outputs, 1, 1)
        self.array(side * side * inputs * outputs, 2 / side / math.sqrt(inputs))

    def mat(self, inputs, outputs):
        self.words("mat", inputs, outputs)
        self.array(inputs * outputs, 1.5 / math.sqrt(inputs))

    def bias(self, channels):
        self.words("bias", channels)
        self.array(channels, 0.3)

    def act(self):
        self.words("act", *["ACTIVATION_MISH"] * (self.version >= 11))

    def norm(self, channels, has_scale=1):
        self.words("bn", channels, 0.01, has_scale, 1)
        for centre in (0, 1, *[1] * has_scale, 0):
            self.array(channels, 0.3, centre)
        self.act()

    def ordinary(self, channels):
        self.words("ordinary_block", "block")
        self.norm(channels, has_scale=0)
        self.conv(3, channels, INNER)
        self.norm(INNER)
        self.conv(3, INNER, channels)

    def gpool(self, channels):
        self.words("gpool_block", "block")
        self.norm(channels)
        self.conv(3, channels, INNER - 2)
        self.conv(3, channels, 2)
        self.norm(2)
        self.mat(6, INNER - 2)
        self.norm(INNER - 2)
        self.conv(3, INNER - 2, channels)

    def nested(self, channels):
        self.words("nested_bottleneck_block", "block", 2)
        self.norm(channels)
        self.conv(1, channels, INNER)
        self.gpool(INNER)
        self.ordinary(INNER)
        self.norm(INNER)
        self.conv(1, INNER, channels)

    def attention(self, channels):
        self.words("transformer_attention_block", "block", 2, 1, 4, 3, 1, 0, "rms", channels, 1e-6)
        self.array(channels, 0.3, 1)
        for shape in ((channels, 8), (channels, 4), (channels, 3), (6, channels)):
            self.mat(*shape)
        self.words("rope", 100.0)

    def feedforward(self, channels):
        self.words("transformer_ffn_block", "block", channels, INNER, 1, "rms", channels, 1e-6)
        self.array(channels, 0.3, 1)
        for shape in ((channels, INNER), (channels, INNER), (INNER, channels)):
            self.mat(*shape)

    def trunk(self, is_human):
        version = self.version
        blocks = [self.ordinary, self.nested if version >= 11 else self.gpool]
        blocks += [self.attention, self.feedforward] * (version >= 17)
        self.words("tiny", version, 22, 19, *[20, 21, 22, 23, 40, 0.3, 100] * (version >= 13))
        self.words(*[int(is_human), *[0] * 7] * (version >= 15), "trunk", len(blocks))
        self.words(TRUNK, INNER, INNER - 2, 2, 2, *[0] * 6 * (version >= 15))
        self.conv(5, 22, TRUNK)
        self.mat(19, TRUNK)
        if is_human:
            self.words("encoder", 192)
            for inputs in (192, INNER):
                self.mat(inputs, INNER)
                self.bias(INNER)
                self.act()
            self.mat(INNER, TRUNK)
        for block in blocks:
            block(TRUNK)
        self.norm(TRUNK)

    def policy(self):
        policies = 4 if self.version == 16 else 2 if self.version >= 12 else 1
        self.words("policy", *[policies, 0, 0, 0] * (self.version >= 17))
        self.conv(1, TRUNK, HEAD)
        self.conv(1, TRUNK, HEAD)
        self.norm(HEAD)
        self.mat(3 * HEAD, HEAD)
        self.norm(HEAD)
        self.conv(1, HEAD, policies)
        if self.version >= 15:
            self.mat(3 * HEAD, HEAD)
            self.bias(HEAD)
            self.act()
        self.mat(HEAD if self.version >= 15 else 3 * HEAD, policies)

    def value(self):
        self.words("value", *[0, 0, 0] * (self.version >= 17))
        self.conv(1, TRUNK, HEAD)
        self.norm(HEAD)
        self.mat(3 * HEAD, INNER)
        self.bias(INNER)
        self.act()
        for outputs in (3, 4 if self.version == 8 else 6):
            self.mat(INNER, outputs)
            self.bias(outputs)
        self.conv(1, HEAD, 1)


def content(version=8, is_human=False, is_binary=True):
    writer = Writer(version, is_binary)
    writer.trunk(is_human)
    writer.policy()
    writer.value()
    return b"".join(writer.parts)


def write(folder, version=8, is_human=False, is_binary=True):
    path = Path(folder) / f"tiny.{'bin' if is_binary else 'txt'}.gz"
    path.write_bytes(gzip.compress(content(version, is_human, is_binary), mtime=0))
    return path


def fields(answer):
    """The numbers in an answer to `kata-raw-nn`, by name."""
    found = {}
    for word in answer.split():
        if word[0].isalpha() and word != "NAN":
            numbers = found[word] = []
        else:
            numbers.append(0.0 if word == "NAN" else float(word))
    return found


def _ask(katago, version, is_human, profile=PROFILE, moves=MOVES):
    commands = [f"rectangular_boardsize {COLS} {ROWS}", f"komi {KOMI}"]
    commands += [f"play {'BW'[n % 2]} {move}" for n, move in enumerate(moves.split())]
    config = "rules=chinese-ogs numSearchThreads=1 maxVisits=1 rootPolicyOptimism=0"
    config += " logAllGTPCommunication=false logSearchInfo=false playoutDoublingAdvantage=0"
    config += " dynamicPlayoutDoublingAdvantageCapPerOppLead=0"
    config += f" humanSLProfile={profile}" * is_human
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "raw.cfg").write_text(config.replace(" ", "\n"))
        line = [katago, "gtp", "-config", "raw.cfg", "-model", write(folder, version, is_human)]
        text = "\n".join([*commands, "kata-raw-nn 0\n"])
        done = subprocess.run(line, input=text, capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0 and "?" not in done.stdout, done.stdout + done.stderr
    return fields(done.stdout.rpartition("=")[2])


if __name__ == "__main__":
    answers = {name: _ask(sys.argv[1], *model) for name, model in MODELS.items()}
    answers[TWO_RANKS] = [
        _ask(sys.argv[1], 15, True, TWO_RANKS, moves)["whiteWin"][0]
        for moves in (MOVES, f"{MOVES} G2")
    ]
    ANSWERS.write_text(json.dumps(answers) + "\n")
