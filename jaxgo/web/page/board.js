// The board: its picture, and choosing a point by mouse, finger or keyboard.

import { $, setText, svg } from "./dom.js";
import { SHAPES, STEP, dimmed, lines } from "./markup.js";
import { COLOURS, columnName, other } from "./points.js";
import { isRepeat } from "./presses.js";
import { moverOf } from "./tree.js";

const FINGER = 30; // pixels between lines, under which a first tap only aims
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export class BoardView {
  #game = null;
  #view = null;
  #margin = 0;
  #aim = null; // the point under the pointer or the cursor
  #by = "mouse"; // or "touch", "pen" or "key"
  #node = null;
  #hasChosen = false; // by the last click, which may instead have aimed

  constructor(onChoose) {
    const board = $("board");
    // A click leaves the focus off the board, so that the arrows go on stepping through the game.
    board.onmousedown = (event) => (event.preventDefault(), document.activeElement.blur());
    board.onpointerdown = (event) => (this.#by = event.pointerType);
    board.onpointermove = (event) => {
      if (event.pointerType === "mouse") this.#aimAt(this.#under(event), "mouse");
    };
    board.onpointerleave = () => this.#by === "mouse" && this.#aimAt(null, "mouse");
    board.onclick = (event) => {
      const point = this.#under(event);
      const isFine = this.#by !== "touch" || this.#pixels() >= FINGER || !this.#game.isOpen;
      const chooses = point !== null && (isFine || point === this.#aim);
      if (chooses && this.#hasChosen && isRepeat(event)) return;
      this.#hasChosen = chooses;
      if (!chooses) return this.#aimAt(point, this.#by);
      if (this.#by !== "mouse") this.#aimAt(null, this.#by);
      onChoose(point);
    };
    board.onfocus = () => this.#game && this.#aimAt(this.#start(), "key");
    board.onblur = () => this.#by === "key" && this.#aimAt(null, "mouse");
    board.onkeydown = (event) => {
      if (!this.#game || event.altKey || event.ctrlKey || event.metaKey) return;
      const { points } = this.#game;
      const aim = this.#aim ?? this.#start();
      if (event.key in ARROWS) {
        const [down, right] = ARROWS[event.key];
        this.#aimAt(points.at(points.rowOf(aim) + down, points.colOf(aim) + right) ?? aim, "key");
      } else if (event.key === "Enter" || event.key === " ") {
        if (!event.repeat) onChoose(aim);
      } else if (event.key === "Escape") board.blur();
      else return;
      event.preventDefault();
    };
  }

  draw(game, view) {
    const isNew = game !== this.#game;
    if (isNew || (game.node !== this.#node && this.#by === "touch")) this.#aim = null;
    [this.#game, this.#view, this.#node] = [game, view, game.node];
    if (isNew) this.#drawGrid();
    const { node } = game;
    const count = game.isCounting ? node.count : undefined;
    const stones = this.#stones();
    const dead = new Set(count?.dead);
    const placed = stones.flatMap((colour, point) => (colour === "." ? [] : [point]));
    $("stones").replaceChildren(
      ...placed.filter((point) => !dead.has(point)).map((point) => this.#shadow(point)),
      ...placed.map((point) => this.#stone(point, stones[point], dead.has(point) ? "dead" : "")),
    );
    const marks = count ? this.#territory(count, stones)
      : view.plan ? this.#plan(view.plan)
      : [...this.#owners(stones), ...this.#markup(stones), ...this.#candidates(), ...this.#better()];
    $("marks").replaceChildren(...marks);
    this.#drawPointer();
  }

  /** Until its board comes, a move shows as a stone on the board before it. */
  #stones() {
    const { node, points } = this.#game;
    const stones = [...((node.board ?? node.parent?.board)?.stones ?? ".".repeat(points.pass))];
    const move = this.#game.moveOf(node) ?? points.pass;
    if (!node.board && move < points.pass) stones[move] = moverOf(node);
    return stones;
  }

  #drawGrid() {
    const { rows, cols } = this.#game.points;
    const size = Math.min(14 + 1.05 * Math.max(rows, cols), 44); // of the coordinates
    const margin = (this.#margin = 56 + 1.5 * size);
    const [width, height] = [(cols - 1) * STEP, (rows - 1) * STEP];
    const box = [-margin, -margin, width + 2 * margin, height + 2 * margin];
    $("grid").ownerSVGElement.setAttribute("viewBox", box.join(" "));
    document.documentElement.style.setProperty("--aspect", box[2] / box[3]);
    const gap = 52 + 0.7 * size;
    const label = (x, y, text) => svg("text", { x, y, "font-size": size }, text);
    const [strokes, labels] = [[], []];
    for (let col = 0; col < cols; col++) {
      strokes.push(`M${col * STEP} 0v${height}`);
      for (const y of [-gap, height + gap]) labels.push(label(col * STEP, y, columnName(col)));
    }
    for (let row = 0; row < rows; row++) {
      strokes.push(`M0 ${row * STEP}h${width}`);
      for (const x of [-gap, width + gap]) labels.push(label(x, row * STEP, rows - row));
    }
    const stars = this.#game.points.stars().map((at) => this.#put(at, "circle", { r: size / 3.6 }));
    const [inner, edge] = [svg("path", { d: strokes.join("") }), svg("rect", { width, height })];
    $("grid").replaceChildren(inner, edge, ...stars, ...labels);
  }

  #put(point, tag, attributes, ...children) {
    const { points } = this.#game;
    const transform = `translate(${points.colOf(point) * STEP} ${points.rowOf(point) * STEP})`;
    return svg(tag, { transform, "data-point": points.name(point), ...attributes }, ...children);
  }

  #shadow = (point) => this.#put(point, "circle", { class: "shadow", cx: 4, cy: 6, r: 54 });

  #stone = (point, colour, kind) =>
    this.#put(point, "circle", { class: `stone ${colour} ${kind}`, r: 48 });

  #square = (point, colour, side, opacity) =>
    this.#put(point, "rect", {
      class: `owner ${colour}`, x: -side / 2, y: -side / 2, width: side, height: side, rx: 4, opacity,
    });

  /** Long text shrinks while it can be read, and then spreads over the points beside it. */
  #label(point, on, text) {
    const size = Math.min(Math.max(125 / String(text).length, 28), 46);
    return this.#put(point, "text", { class: `label on-${on}`, "font-size": size }, text);
  }

  #territory({ territory, doubtful, added }, stones) {
    return [...territory].flatMap((owner, point) => {
      if (added[point] !== ".") return [this.#put(point, "circle", { class: `stone added ${added[point]}`, r: 28 })];
      if (doubtful.includes(point)) return [this.#label(point, stones[point], "?")];
      return owner === "." ? [] : [this.#square(point, owner, 34, 1)];
    });
  }

  #owners(stones) {
    const owners = (this.#view.shows.owners && this.#game.node.owners) || [];
    return owners.flatMap((share, point) => {
      const owner = share > 0 ? "B" : "W";
      const isShown = Math.abs(share) >= 0.1 && stones[point] !== owner;
      return isShown ? [this.#square(point, owner, 58 * Math.sqrt(Math.abs(share)), 0.8)] : [];
    });
  }

  /** The last move, the record's own marks, and the variations that start here. */
  #markup(stones) {
    const game = this.#game;
    const { node, points } = game;
    const shape = (point, d) => this.#put(point, "path", { class: `mark on-${stones[point]}`, d });
    const marks = new Map([[game.moveOf(node) ?? points.pass, (at) => [shape(at, SHAPES.CR)]]]);
    for (const child of node.children.length > 1 ? node.children : []) {
      const branch = (at) => [this.#put(at, "circle", { class: "branch", r: 34 })];
      marks.set(game.moveOf(child) ?? points.pass, branch);
    }
    for (const [name, d] of Object.entries(SHAPES)) {
      for (const point of points.listed(node.props[name] ?? [])) marks.set(point, (at) => [shape(at, d)]);
    }
    for (const text of node.props.LB ?? []) {
      marks.set(points.fromSgf(text), (at) => [
        ...(stones[at] === "." ? [this.#put(at, "circle", { class: "patch", r: 32 })] : []),
        this.#label(at, stones[at], text.slice(3)),
      ]);
    }
    marks.delete(points.pass);
    const cell = (kind, side) => (at) =>
      this.#put(at, "rect", { class: kind, x: -side / 2, y: -side / 2, width: side, height: side });
    const line = (kind) => (d) => svg("g", { class: kind }, svg("path", { class: "edge", d }), svg("path", { d }));
    return [
      ...dimmed(points, node).map(cell("dimmed", STEP)),
      ...[...points.listed(node.props.SL ?? [])].map(cell("selected", 88)),
      ...lines(points, node, "LN").map(line("line")),
      ...lines(points, node, "AR").map(line("line arrow")),
      ...[...marks].flatMap(([point, drawn]) => drawn(point)),
    ];
  }

  #better() {
    const { better } = this.#view.tour;
    return (better ?? Infinity) < this.#game.points.pass ? [this.#put(better, "circle", { class: "better", r: 44 })] : [];
  }

  #candidates() {
    const { node, points } = this.#game;
    const found = (this.#view.shows.moves && node.analysis?.candidates) || [];
    return found.flatMap(({ move, visits, win_rate: rate }, rank) => {
      if (move === points.pass) return [];
      const opacity = Math.min(0.8 + visits / found[0].visits, 1);
      const face = [svg("circle", { r: 43 }), svg("text", {}, Math.round(100 * rate))];
      return [this.#put(move, "g", { class: rank ? "candidate" : "candidate best", opacity }, ...face)];
    });
  }

  /** A line of play that the search expects, as numbered stones. */
  #plan(moves) {
    const { node, points } = this.#game;
    return moves.flatMap((move, number) => {
      if (move === points.pass || moves.indexOf(move) < number) return [];
      const colour = number % 2 ? other(node.board.turn) : node.board.turn;
      return [this.#stone(move, colour, "planned"), this.#label(move, colour, number + 1)];
    });
  }

  #drawPointer() {
    const [game, aim, parts] = [this.#game, this.#aim, []];
    const { board } = game.node;
    const isFree = aim !== null && board?.stones[aim] === "." && !(aim in board.forbidden);
    if (aim !== null && this.#by === "touch") {
      // The finger hides the point, so lines lead to it.
      const [x, y] = [game.points.colOf(aim) * STEP, game.points.rowOf(aim) * STEP];
      parts.push(svg("path", { class: "sight", d: `M${x} -999V9999M-999 ${y}H9999` }));
    }
    if (isFree && game.isOpen && !game.isCounting) {
      parts.push(this.#stone(aim, game.turn, "ghost"));
    }
    if (aim !== null && this.#by !== "mouse") {
      parts.push(this.#put(aim, "circle", { class: "cursor", r: 52 }));
    }
    $("pointer").replaceChildren(...parts);
  }

  #aimAt(point, by) {
    if (!this.#game || (point === this.#aim && by === this.#by)) return;
    [this.#aim, this.#by] = [point, by];
    this.#drawPointer();
    if (by === "key") {
      const stone = COLOURS[this.#game.node.board?.stones[point]] ?? "empty";
      setText("spoken", `${this.#game.points.name(point)}, ${stone}`);
    }
  }

  #start() {
    const { points, node } = this.#game;
    const last = this.#game.moveOf(node) ?? points.pass;
    return last < points.pass ? last : points.at(points.rows >> 1, points.cols >> 1);
  }

  /** Between two lines, on the screen. */
  #pixels() {
    const width = (this.#game.points.cols - 1) * STEP + 2 * this.#margin;
    return ($("board").getBoundingClientRect().width * STEP) / width;
  }

  #under({ clientX, clientY }) {
    if (!this.#game) return null;
    const { left, top } = $("board").getBoundingClientRect();
    const line = (offset) => Math.round(offset / this.#pixels() - this.#margin / STEP) + 0;
    return this.#game.points.at(line(clientY - top), line(clientX - left));
  }
}
