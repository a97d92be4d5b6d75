// What each move cost, by the leads of the positions before and after it.

import { moverOf } from "./tree.js";

const MISTAKE = 1.5; // points

/** The points that a node's move lost, or null if they are not known. */
export function pointsLost(game, node) {
  const [mover, before] = [moverOf(node), node.parent];
  if (!mover || !Number.isFinite(before?.lead)) return null;
  if (before.best === game.moveOf(node)) return 0;
  if (!Number.isFinite(node.lead)) return null;
  return Math.max((mover === "B" ? 1 : -1) * (before.lead - node.lead), 0);
}

/**
 * Visits a game's mistakes, the worst first and each once in a round, wherever the person goes in
 * between. A deeper search changes the losses, so a round keeps to those that it saw first.
 */
export class Tour {
  #game;
  #losses = new Map();
  #visited = new Set();

  constructor(game) {
    this.#game = game;
  }

  /** Those in `known`, and then any others of the current line. */
  #withLine(known) {
    const game = this.#game;
    const found = game.line().map((node) => [node, pointsLost(game, node)]);
    return new Map([...found.filter(([, lost]) => lost !== null), ...known]);
  }

  #left(losses, visited) {
    const inGame = new Set(this.#game.nodes());
    const left = [...losses].filter(([node, lost]) => lost >= MISTAKE && !visited.has(node) && inGame.has(node));
    return left.sort(([, one], [, another]) => another - one).map(([node]) => node);
  }

  /** This round, or a new one if it has no mistakes left. */
  #round() {
    const [losses, visited] = [this.#withLine(this.#losses), this.#visited];
    return this.#left(losses, visited).length ? [losses, visited] : [this.#withLine([]), new Set()];
  }

  get hasNext() {
    return this.#left(...this.#round()).length > 0;
  }

  next() {
    [this.#losses, this.#visited] = this.#round();
    const left = this.#left(this.#losses, this.#visited);
    const node = left.find((one) => one !== this.#game.node) ?? left[0];
    this.#visited.add(node);
    return node;
  }

  /** The analyst's move in place of the one on the board, if that was a mistake; or null. */
  get better() {
    const [game, { node }] = [this.#game, this.#game];
    const isMistake = this.#visited.has(node) || pointsLost(game, node) >= MISTAKE;
    const best = isMistake ? node.parent.best ?? null : null;
    return best === game.moveOf(node) ? null : best;
  }
}
