// The game tree, and play in it. It knows no rules: each node's board comes from the server.
//
// All that a file should hold is in the nodes' SGF properties (`props`). A node also has the child
// last visited (`chosen`). It may have `added` (played here, not read from a file) with `by` (the
// engine, or "" for a person) and `inPlaceOf` (the engine whose turn a person took); `rate` and
// `lead` (Black's; a lead is null if the analyst has none) and `best`; and the server's `board`,
// `fault`, `analysis`, `owners` and `count`.

import { Endings } from "./endings.js";
import { Points, other } from "./points.js";
import { PLAYED, flat, follow, grown, isBare, moverOf } from "./tree.js";

export class Game {
  #filed = null; // the record as it was last opened or saved
  #live; // the node where play last stood, as against one that is only looked at
  #picture;

  /**
   * An own game began here. `facts` are `terms`, `notes` (the reader's), `name` (for the file),
   * `seats` (each colour's engine, or "" for a person), `seconds` and any `collection`.
   */
  constructor({ nodes, isSaved, isCounting, ahead = 0, current = 0, live = current, picture, cameFinished, ...facts }) {
    Object.assign(this, facts, { points: new Points(facts.terms), endings: new Endings(this) });
    const made = [];
    for (const { parent, ...more } of nodes) made.push(grown(made[parent], more));
    [this.root, this.#live, this.#picture] = [made[0], made[live], picture];
    this.cameFinished = cameFinished ?? Boolean(this.endings.result);
    this.goTo(made[ahead]);
    this.goTo(made[current]);
    this.wantsCount = isCounting ?? this.wantsCount;
    if (isSaved) this.wasFiled(this.record());
  }

  /** What the constructor takes. */
  toJSON() {
    const { terms, notes, name, seats, seconds, collection, isOwn, cameFinished } = this;
    const { isSaved, isCounting, picture } = this;
    const order = this.nodes();
    return {
      terms, notes, name, seats, seconds, collection, isOwn, cameFinished, isSaved, isCounting, picture,
      ahead: order.indexOf(this.line().at(-1)),
      current: order.indexOf(this.node),
      live: order.indexOf(this.#live),
      nodes: flat(order, ({ props, added, by, inPlaceOf, isDue, uncounted, rate, lead, best }) =>
        ({ props, added, by, inPlaceOf, isDue, uncounted, rate, lead, best })),
    };
  }

  /** The stones to know it by, once they have come: a problem's first, or a game's last. */
  get picture() {
    const { board } = this.root.props.AW ? this.root : this.mainLine().at(-1);
    return (this.#picture = board?.stones ?? this.#picture);
  }

  // The record and its file.

  /** What a file is made from, as JSON. */
  record() {
    const names = this.isOwn && { PB: [this.nameOf("B")], PW: [this.nameOf("W")] };
    const nodes = flat(this.nodes(), ({ props, parent }) => ({ props: { ...props, ...(!parent && names) } }));
    return JSON.stringify({ terms: this.terms, nodes });
  }

  wasFiled(record) {
    this.#filed = record;
  }

  get isSaved() {
    return !this.endings.due && this.#filed === this.record();
  }

  /** Just as New made it, so there is nothing to lose. */
  get isBlank() {
    return this.isOwn && !this.root.children.length && !this.endings.result && !this.endings.marksAt(this.root);
  }

  /** A file's player; or all who had a colour in the main line, since it can change hands. */
  nameOf(colour) {
    if (!this.isOwn) return this.root.props[`P${colour}`]?.[0].trim();
    const moves = this.mainLine().filter((node) => moverOf(node) === colour);
    const players = moves.flatMap(({ by = "", inPlaceOf = by }) => [inPlaceOf, by]);
    return [...new Set(moves.length ? players : [this.seats[colour]])].map((seat) => seat || "Human").join(" and ");
  }

  // Finding the way. None of it changes the record.

  goTo(node) {
    if (node !== this.node) {
      const { endings } = this;
      this.wantsCount = endings.endsLine(node) && Boolean(node.added ? endings.ownMarks(node) : endings.marksUpTo(node));
    }
    this.node = node;
    for (let step = node; step.parent; step = step.parent) step.parent.chosen = step;
  }

  /** From the root through the current node, and on by the way last taken. */
  line = () => follow(this.root, (node) => node.chosen ?? node.children[0]);

  mainLine = () => follow(this.root, (node) => node.children[0]);

  /** Parents before their children, and these in order. */
  nodes() {
    const order = [this.root];
    for (const node of order) order.push(...node.children);
    return order;
  }

  /** What the server needs to know of a node. */
  question(last = this.node) {
    const nodes = follow(last, (node) => node.parent).map(({ props }) =>
      Object.fromEntries(PLAYED.filter((name) => name in props).map((name) => [name, props[name]])));
    return { terms: this.terms, nodes: nodes.reverse() };
  }

  moveOf(node) {
    return moverOf(node) ? this.points.fromSgf(node.props[moverOf(node)][0]) : null;
  }

  // How things stand at the current node.

  get isCounting() {
    return Boolean(this.node.board?.over) || this.wantsCount;
  }

  /** Whether the count on the screen is of a line that has no result. Save writes it down. */
  get offersResult() {
    const { node, endings } = this;
    return this.isCounting && Boolean(node.board) && endings.endsLine(node) && !endings.resultAt(node);
  }

  /** The colour that resigned here, on this page. */
  get resigned() {
    const [, winner] = /^([BW])\+R$/.exec(this.endings.ownResult(this.node)) ?? [];
    return winner && other(winner);
  }

  /** The colour to play here, if the game goes on and its board has come. */
  get turn() {
    const { board } = this.node;
    return board && !board.over && !this.resigned ? board.turn : null;
  }

  /** The engine whose turn it is at the end of a line. It adds to no other node. */
  get engineInTurn() {
    return (!this.node.children.length && this.seats[this.turn]) || null;
  }

  /** The engine that owes a move: where play stands, or in a main line that has no result yet. */
  get engineToMove() {
    const { node, endings } = this;
    return node === this.#live || (endings.endsMainLine(node) && !endings.result) ? this.engineInTurn : null;
  }

  get isOpen() {
    return Boolean(this.turn) && !this.engineToMove;
  }

  // Playing.

  /** Take up play at the current node. */
  resume() {
    this.#live = this.node;
  }

  seat(colour, player) {
    this.seats[colour] = player;
    if (colour === this.turn && !this.node.children.length) this.resume();
  }

  /** `by` is the engine that chose the move. A move that is in the record already is only visited. */
  play(move, by = "") {
    const { node, turn } = this;
    const known = node.children.find((one) => moverOf(one) === turn && this.moveOf(one) === move);
    if (known) return this.goTo((this.seats[other(turn)] && (known.chosen ?? known.children[0])) || known);
    if (!node.children.length) this.#playOn(node);
    const child = grown(node, {
      props: { [turn]: [this.points.toSgf(move)] },
      added: true,
      by,
      inPlaceOf: (!by && this.seats[turn]) || undefined,
      isDue: (move === this.points.pass && node.board.pass_ends) || undefined,
    });
    this.promote(child);
    this.goTo(child);
    this.resume();
  }

  /** The line no longer ends here. A finished file's game keeps its ending, at an empty node. */
  #playOn(node) {
    const { endings } = this;
    if (endings.ownResult(node) || endings.earlyCountAt(node)) endings.withdraw(node);
    if (this.cameFinished && endings.endsMainLine(node)) grown(node, { props: {}, added: true });
  }

  resign(colour, node = this.node) {
    if (this.endings.earlyCountAt(node)) this.endings.withdraw(node);
    this.promote(node);
    this.endings.resign(colour, node);
  }

  /** Until the main line has ended, the newest line goes before all that were played here. */
  promote(last) {
    if (this.cameFinished) return;
    const [{ endings }, main] = [this, this.mainLine()];
    const fork = follow(last, (node) => node.parent).find((node) => main[node.depth] === node);
    const end = main.at(-1);
    // A count that was only saved along the way does not end a game.
    if (fork !== last && fork.children[0].added && endings.earlyCountAt(end)?.isProvisional) endings.withdraw(end);
    const isEnded = endings.result || end.isDue;
    for (let node = last; node.parent && !isEnded; node = node.parent) {
      const { children } = node.parent;
      if (children[0].added) node.parent.children = [node, ...children.filter((child) => child !== node)];
    }
  }

  /** The last move that a person made, if it and all after it were played here. */
  #lastOwnMove() {
    let node = this.node;
    while (node.added && this.seats[moverOf(node)] && !node.inPlaceOf) node = node.parent;
    return node.added && moverOf(node) && !this.node.children.length ? node : null;
  }

  get #hasPersonResigned() {
    return Boolean(this.resigned) && !this.seats[this.resigned];
  }

  get canUndo() {
    return this.#hasPersonResigned || Boolean(this.#lastOwnMove());
  }

  undo() {
    const target = this.#hasPersonResigned ? this.node : this.#lastOwnMove().parent;
    this.endings.withdraw(this.node);
    for (let node = this.node; node !== target && !node.children.length; node = node.parent) {
      const left = node.parent.children.filter((child) => child !== node);
      const isOnlyTheEnd = left.length === 1 && left[0].added && isBare(left[0]);
      Object.assign(node.parent, { children: isOnlyTheEnd ? [] : left, chosen: undefined });
    }
    this.endings.adoptResult();
    this.goTo(target);
    this.resume();
    this.wantsCount = false;
  }
}
