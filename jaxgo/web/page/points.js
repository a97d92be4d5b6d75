// A point is a number, counted by rows from the top left. The number after the last one passes.

const COLUMNS = "ABCDEFGHJKLMNOPQRSTUVWXYZ";
const SGF = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

export const COLOURS = { B: "Black", W: "White" };
export const other = (colour) => (colour === "B" ? "W" : "B");

export const columnName = (col) => (COLUMNS[Math.floor(col / 25) - 1] ?? "") + COLUMNS[col % 25];

export class Points {
  constructor({ rows, cols }) {
    Object.assign(this, { rows, cols, pass: rows * cols });
  }

  rowOf = (point) => Math.floor(point / this.cols);
  colOf = (point) => point % this.cols;

  at(row, col) {
    return row >= 0 && row < this.rows && col >= 0 && col < this.cols ? row * this.cols + col : null;
  }

  name(point) {
    if (point === this.pass) return "pass";
    return columnName(this.colOf(point)) + (this.rows - this.rowOf(point));
  }

  toSgf = (point) => (point === this.pass ? "" : SGF[this.colOf(point)] + SGF[this.rowOf(point)]);

  /** Whatever is no point of the board is the pass. */
  fromSgf = (text) => this.at(SGF.indexOf(text[1]), SGF.indexOf(text[0])) ?? this.pass;

  /** The points of an SGF list, which may hold rectangles such as "aa:cc". */
  listed(texts) {
    const points = new Set();
    for (const text of new Set(texts.slice(0, this.pass))) {
      const [from, to = from] = text.split(":").map(this.fromSgf);
      if (from === this.pass || to === this.pass) continue;
      for (let row = this.rowOf(from); row <= this.rowOf(to); row++) {
        for (let col = this.colOf(from); col <= this.colOf(to); col++) points.add(this.at(row, col));
      }
    }
    return points;
  }

  chain(stones, start) {
    const chain = new Set([start]);
    for (const point of chain) {
      for (const [down, right] of [[0, 1], [1, 0], [0, -1], [-1, 0]]) {
        const near = this.at(this.rowOf(point) + down, this.colOf(point) + right);
        if (near !== null && stones[near] === stones[start]) chain.add(near);
      }
    }
    return chain;
  }

  stars() {
    const lines = (side) => {
      const near = side >= 12 ? 3 : 2;
      const middle = side % 2 && side >= 15 ? [(side - 1) / 2] : [];
      return side >= 7 ? [near, side - 1 - near, ...middle] : [];
    };
    const stars = lines(this.rows).flatMap((row) => lines(this.cols).map((c) => this.at(row, c)));
    const hasCentre = this.pass % 2 && Math.min(this.rows, this.cols) >= 5;
    return hasCentre ? [...stars, (this.pass - 1) / 2] : stars;
  }
}
