// How the lines of a game end: their results, their marks and their counts.
//
// Dead stones are in TB and TW. The main line's result is RE, and another line's is VR, our own
// property. A final position may span several nodes, such as a pass and a comment after it, and
// these share one ending.
//
// A node may have `isDue` (its count has yet to be written down) and `uncounted`: its TB, TW and
// `hadEnded` before it was first counted here, and `isProvisional` if nobody has marked a stone.

import { other } from "./points.js";
import { PLAYED, follow, moverOf } from "./tree.js";

export class Endings {
  #game;

  constructor(game) {
    this.#game = game;
  }

  // Where a line ends.

  #isPass = (node) => Boolean(node) && this.#game.moveOf(node) === this.#game.points.pass;

  /** It leaves the position as it was: it plays nothing, or passes after two passes. */
  #isAfterword(node) {
    const played = PLAYED.filter((name) => name in node.props);
    return !played.length || (played.length === 1 && [node, node.parent, node.parent?.parent].every(this.#isPass));
  }

  /** The nodes of the final position that this node shows, or none if its line goes on. */
  #ending(node) {
    const continues = (one) => one && one.parent?.children[0] === one && this.#isAfterword(one);
    const start = follow(node, (one) => continues(one) && one.parent).at(-1);
    const nodes = follow(start, ({ children: [child] }) => continues(child) && child);
    return nodes.at(-1).children.length ? [] : nodes;
  }

  endsLine = (node) => this.#ending(node).length > 0;

  endsMainLine = (node) => this.endsLine(node) && this.#game.mainLine()[node.depth] === node;

  /** The node that holds this position's marks, or is to hold them. */
  #holder = (node) => this.#ending(node).findLast((one) => one.uncounted || this.ownMarks(one)) ?? node;

  // Results.

  /** The main line's. */
  get result() {
    return this.#gameInfo().RE?.[0].trim().replace(/^\?$/, "") || undefined;
  }

  /** Old files have RE after the root. */
  #gameInfo = () => (this.#game.mainLine().find((node) => node.props.RE) ?? this.#game.root).props;

  #variationInfo = (node) => (this.#ending(node).find((one) => one.props.VR) ?? node).props;

  /** The result of the line that ends here. */
  resultAt(node) {
    return this.#variationInfo(node).VR?.[0] ?? (this.endsMainLine(node) ? this.result : undefined);
  }

  #setResult(node, result) {
    const own = this.#variationInfo(node);
    const [props, name] = this.endsMainLine(node) && !own.VR ? [this.#gameInfo(), "RE"] : [own, "VR"];
    if (result) props[name] = [result];
    else delete props[name];
  }

  /** A result that was reached here, which Undo or playing on may take back. */
  ownResult(node) {
    return this.#game.cameFinished ? this.#variationInfo(node).VR?.[0] : this.resultAt(node);
  }

  resign(colour, node) {
    const result = `${other(colour)}+R`;
    if (this.#game.cameFinished) node.props.VR = [result];
    else this.#setResult(node, result);
  }

  /** A variation that has become the main line brings its result. */
  adoptResult() {
    const props = this.#variationInfo(this.#game.mainLine().at(-1));
    if (!props.VR || this.result) return;
    this.#gameInfo().RE = props.VR;
    delete props.VR;
  }

  // Marks.

  /** Each point's owner, as "B", "W" or ".", or null if there are no marks. */
  marksAt = (node) => this.marksUpTo(this.#holder(node));

  /** The marks on this node, or else on one before it. Passes keep them. */
  marksUpTo(last) {
    for (let node = last; node; node = node.parent) {
      const [marks, { AB, AW, AE }] = [this.ownMarks(node), node.props];
      if (marks || AB || AW || AE || (moverOf(node) && !this.#isPass(node))) return marks;
    }
    return null;
  }

  ownMarks({ props }) {
    const { points } = this.#game;
    const [black, white] = [props.TB, props.TW].map((texts) => points.listed(texts ?? []));
    const owner = (_, point) => (black.has(point) ? "B" : white.has(point) ? "W" : ".");
    return black.size + white.size ? Array.from({ length: points.pass }, owner).join("") : null;
  }

  #setMarks({ props }, owners) {
    delete props.TB;
    delete props.TW;
    [...owners].forEach((owner, point) => {
      if (owner !== ".") (props[`T${owner}`] ??= []).push(this.#game.points.toSgf(point));
    });
  }

  /** Mark who owns each stone. The territory and the result follow with the count. */
  mark(node, dead) {
    this.recordCount(node);
    // A result that the marks did not give, such as a resignation, does not change with them.
    if (this.isFresh(node, node.count) && node.count.agrees) this.#setResult(node, undefined);
    const [holder, isDead] = [this.#holder(node), new Set(dead)];
    delete holder.uncounted.isProvisional;
    this.#setMarks(holder, [...node.board.stones].map((stone, at) => (isDead.has(at) ? other(stone) : stone)));
    node.count &&= { ...node.count, dead, agrees: false };
  }

  // Counts.

  /** A node whose count the record still lacks. */
  get due() {
    return this.#game.nodes().find((node) => node.isDue);
  }

  /** All that a count depends on, beside the board. */
  basisAt(node) {
    return { marks: this.marksAt(node), recorded: this.resultAt(node) ?? "" };
  }

  isFresh(node, count) {
    return JSON.stringify(count?.basis) === JSON.stringify(this.basisAt(node));
  }

  /** Have the count written down when it comes. */
  recordCount(node) {
    const holder = this.#holder(node);
    const { TB, TW } = holder.props;
    holder.uncounted ??= { TB, TW, hadEnded: Boolean(node.board.over || this.resultAt(node)), isProvisional: true };
    node.isDue = true;
  }

  takeCount(node, count) {
    if (!this.isFresh(node, count)) return;
    const holder = this.#holder(node);
    const isTrue = count.over || count.settled || holder.uncounted?.hadEnded;
    if (node.isDue && (isTrue || this.ownMarks(holder))) {
      this.#setMarks(holder, count.marks);
      if (isTrue && this.endsLine(node) && !this.resultAt(node)) {
        this.#setResult(node, count.result);
        this.#stateTerms();
        count.agrees = true;
      }
    }
    node.isDue = undefined;
    node.count = { ...count, basis: this.basisAt(node) };
    if (count.over) node.rate = { B: 1, W: 0 }[count.result[0]] ?? 0.5;
  }

  /** Other programs need the terms to make sense of a result of ours. */
  #stateTerms() {
    const [{ root, terms }, line] = [this.#game, this.#game.mainLine()];
    if (!line.some((node) => node.props.RU)) root.props.RU = [terms.rules];
    if (!line.some((node) => node.props.KM)) root.props.KM = [String(terms.komi)];
  }

  /** What there was before a count of this position, if that was made before the game had ended. */
  earlyCountAt(node) {
    const { uncounted } = this.#holder(node);
    return uncounted?.hadEnded === false ? uncounted : undefined;
  }

  /** Take back the result and the marks that were made here. */
  withdraw(node) {
    if (this.ownResult(node)) this.#setResult(node, undefined);
    const holder = this.#holder(node);
    if (!holder.uncounted) return;
    for (const name of ["TB", "TW"]) {
      if (holder.uncounted[name]) holder.props[name] = holder.uncounted[name];
      else delete holder.props[name];
    }
    holder.uncounted = holder.isDue = node.isDue = undefined;
  }
}
