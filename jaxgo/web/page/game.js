// The game tree. It knows no rules: each node's board comes from the server.
//
// A node has its SGF properties (`props`), `parent`, `children`, the child last visited (`chosen`)
// and `depth`. It may have `added` (played here, not read from a file) with `by` (the seat),
// `resigned` (a colour), `dead` (points), `ending` (the count after two passes), `rate` (Black's
// win rate), and the server's `board`, `fault`, `analysis`, `owners` and `count`.

import { Points, other } from "./points.js";

const FORMAT = 1; // of `toStored`
const PLAYED = ["AE", "AB", "AW", "B", "W", "PL"];

export const moverOf = (node) => ["W", "B"].find((colour) => colour in node.props);

export class Game {
  /** `seats` names the engine for each colour, or "" for a person. An own game began here. */
  constructor({ terms, nodes, seats, isOwn, name, current = 0, isUnsaved = false }) {
    Object.assign(this, { terms, seats, isOwn, name, isUnsaved, points: new Points(terms) });
    const made = [];
    for (const { parent, ...facts } of nodes) made.push(grown(made[parent], facts));
    this.root = made[0];
    this.goTo(made[current]);
  }

  static fromStored(text) {
    const stored = JSON.parse(text);
    return stored?.format === FORMAT ? new Game(stored) : null;
  }

  toStored() {
    const { terms, seats, isOwn, name, isUnsaved } = this;
    const order = this.#all();
    const nodes = flat(order, ({ props, added, by, resigned, dead, ending, rate }) =>
      ({ props, added, by, resigned, dead, ending, rate }));
    const current = order.indexOf(this.node);
    return JSON.stringify({ format: FORMAT, terms, seats, isOwn, name, isUnsaved, current, nodes });
  }

  /** The nodes for a file, with an ending that was made here. A record keeps its names and result. */
  toEntries() {
    const end = this.mainEnd();
    const [atRoot, atEnd] = [{}, {}];
    if (this.isOwn) Object.assign(atRoot, { PB: [this.#names("B")], PW: [this.#names("W")] });
    if (end.added || end.resigned || end.dead) {
      if (this.resultAt(end) && !this.root.props.RE) atRoot.RE = [this.resultAt(end)];
      if (end.ending) Object.assign(atEnd, this.#territory(end.ending));
    }
    return flat(this.#all(), (node) => ({
      props: { ...node.props, ...(node === end && atEnd), ...(node === this.root && atRoot) },
    }));
  }

  /** All who played a colour in the main line, since a seat can change hands. */
  #names(colour) {
    const seats = [];
    for (let node = this.root; node; node = node.children[0]) {
      if (moverOf(node) === colour) seats.push(node.by ?? this.seats[colour]);
    }
    const all = new Set(seats.length ? seats : [this.seats[colour]]);
    return [...all].map((seat) => seat || "Human").join(" and ");
  }

  goTo(node) {
    this.node = node;
    for (let step = node; step.parent; step = step.parent) step.parent.chosen = step;
  }

  /** From the root through the current node, and on by the way last taken. */
  line() {
    const line = [];
    for (let node = this.root; node; node = node.chosen ?? node.children[0]) line.push(node);
    return line;
  }

  mainEnd() {
    let node = this.root;
    while (node.children.length) node = node.children[0];
    return node;
  }

  /** What the server needs to know of a node. */
  question(last = this.node) {
    const nodes = [];
    for (let node = last; node; node = node.parent) {
      const names = PLAYED.filter((name) => name in node.props);
      nodes.push(Object.fromEntries(names.map((name) => [name, node.props[name]])));
    }
    return { terms: this.terms, nodes: nodes.reverse() };
  }

  moveOf(node) {
    return moverOf(node) ? this.points.fromSgf(node.props[moverOf(node)][0]) : null;
  }

  resultAt(node) {
    return node.resigned ? `${other(node.resigned)}+R` : node.ending?.result;
  }

  /** The colour to play here, if the game goes on and its board has come. */
  get turn() {
    const { board, resigned } = this.node;
    return board && !board.over && !resigned ? board.turn : null;
  }

  /** The engine that owes a move. It only ever adds to the end of a line. */
  get engineToMove() {
    return (this.turn && !this.node.children.length && this.seats[this.turn]) || null;
  }

  get isOpen() {
    return Boolean(this.turn) && !this.engineToMove;
  }

  play(move) {
    const { node, turn } = this;
    let child = node.children.find((one) => moverOf(one) === turn && this.moveOf(one) === move);
    if (!child) {
      const props = { [turn]: [this.points.toSgf(move)] };
      child = grown(node, { props, added: true, by: this.seats[turn] });
      this.isUnsaved = true;
      if (this.isOwn) promote(child);
    } else if (this.seats[other(turn)]) {
      child = child.chosen ?? child.children[0] ?? child; // The engine has answered this before.
    }
    this.goTo(child);
  }

  resign(colour) {
    this.node.resigned = colour;
    this.isUnsaved = true;
  }

  /** The last move that a person made, if it and all after it were played here. */
  #lastOwnMove() {
    let node = this.node;
    while (node.added && this.seats[moverOf(node)]) node = node.parent;
    return node.added && !this.node.children.length ? node : null;
  }

  get canUndo() {
    return Boolean(this.#lastOwnMove() || (this.node.resigned && !this.seats[this.node.resigned]));
  }

  undo() {
    const { resigned } = this.node;
    this.node.resigned = undefined;
    this.isUnsaved = true;
    if (resigned && !this.seats[resigned]) return;
    const target = this.#lastOwnMove().parent;
    for (let node = this.node; node !== target && !node.children.length; node = node.parent) {
      node.parent.children = node.parent.children.filter((child) => child !== node);
      node.parent.chosen = undefined;
    }
    this.goTo(target);
  }

  #territory({ territory }) {
    const marks = { TB: undefined, TW: undefined }; // in place of a record's
    [...territory].forEach((owner, point) => {
      if (owner !== ".") (marks[`T${owner}`] ??= []).push(this.points.toSgf(point));
    });
    return marks;
  }

  /** Parents before their children, and these in order. */
  #all() {
    const order = [this.root];
    for (const node of order) order.push(...node.children);
    return order;
  }
}

function grown(parent, facts) {
  const node = { ...facts, parent, children: [], depth: parent ? parent.depth + 1 : 0 };
  parent?.children.push(node);
  return node;
}

/** Make a node's line the main one. */
function promote(last) {
  for (let node = last; node.parent; node = node.parent) {
    node.parent.children = [node, ...node.parent.children.filter((child) => child !== node)];
  }
}

function flat(order, factsOf) {
  const numbers = new Map(order.map((node, number) => [node, number]));
  return order.map((node) => ({ parent: numbers.get(node.parent) ?? -1, ...factsOf(node) }));
}
