// What to ask the server next. It follows from the game and the view alone, so no answer can
// arrive for a position that has been left: its question is dropped first.

import { ask } from "./server.js";

const BEHIND = 100; // boards fetched on either side of the current one
const AHEAD = 400;
const GLANCE = 0.2; // seconds for a first opinion, and for each point of the graph
const ROUND = 0.8;
const ROUNDS = 25; // after which a position is left alone

/** Runs one task at a time. A task is its `kind`, `subject`, `question` and `take(answer)`. */
export class Runner {
  task = null;
  #abort = null;
  #hasFailed = false;

  constructor(onDone, onError) {
    Object.assign(this, { onDone, onError });
  }

  get busyWith() {
    return this.#hasFailed ? null : this.task;
  }

  want(task) {
    const now = this.task;
    if (task && now && ["kind", "subject", "detail"].every((key) => task[key] === now[key])) return;
    this.drop();
    this.task = task;
    if (task) this.#run(task, (this.#abort = new AbortController()).signal);
  }

  drop() {
    this.#abort?.abort();
    this.task = null;
    this.#hasFailed = false;
  }

  async #run(task, signal) {
    try {
      const answer = await ask(task.route ?? task.kind, task.question(), signal);
      if (signal.aborted) return;
      this.task = null;
      task.take(answer);
    } catch (error) {
      if (signal.aborted) return;
      this.#hasFailed = true; // The task stays, so that it is not asked again and again.
      this.onError(error);
    }
    this.onDone();
  }
}

export function boardTask(game) {
  const line = game.line();
  const near = line.slice(Math.max(game.node.depth - BEHIND, 0), game.node.depth + AHEAD);
  const wanted = near.filter((node) => !node.board && !node.fault);
  if (!wanted.length) return null;
  const start = wanted[0].depth;
  const last = wanted.at(-1);
  return {
    kind: "boards",
    subject: last,
    question: () => ({ ...game.question(last), start }),
    take({ boards, fault }) {
      line.slice(start, last.depth + 1).forEach((node, number) => {
        Object.assign(node, boards[number] ? { board: boards[number] } : { fault });
      });
    },
  };
}

export function engineTask(game, view) {
  const { node, seats } = game;
  const engines = [seats.B, seats.W].filter(Boolean);
  const analyst = engines[0] ?? view.players[0];
  const unready = (name) => name && !view.prepared.has(name) && prepare(game, view, name);
  if (!node.board) return node.fault ? null : engines.map(unready).find(Boolean);
  if (view.isCounting(node) && (!node.count || node.isMiscounted)) return count(game, node);
  if (game.engineToMove) return unready(game.engineToMove) || move(game, view, game.engineToMove);

  const wantsMoves = view.shows.moves && !node.board.over;
  const rounds = node.analysis?.rounds ?? 0;
  const isUnrated = (one) => one.board && !one.board.over && one.rate === undefined;
  const unrated = view.shows.rates && game.line().find(isUnrated);
  return (
    ((wantsMoves || unrated) && unready(analyst)) ||
    (wantsMoves && !rounds && analyse(game, node, analyst, GLANCE)) ||
    (view.shows.owners && !view.isCounting(node) && !node.owners && owners(game, node)) ||
    (unrated && { ...analyse(game, unrated, analyst, GLANCE), kind: "graph" }) ||
    (wantsMoves && rounds < ROUNDS && analyse(game, node, analyst, ROUND)) ||
    engines.map(unready).find(Boolean) ||
    null
  );
}

const prepare = (game, view, player) => ({
  kind: "prepare",
  subject: game,
  detail: player,
  question: () => ({ ...game.question(game.root), player }),
  take: () => view.prepared.add(player),
});

function move(game, view, player) {
  const { node, turn } = game;
  const before = node.parent?.parent;
  const rates = [before?.parent?.parent?.rate, before?.rate].filter((rate) => rate !== undefined);
  return {
    kind: "move",
    subject: node,
    detail: `${player} ${view.seconds}`,
    question: () => ({ ...game.question(), player, seconds: view.seconds, rates }),
    take({ move, rate }) {
      node.rate = rate ?? node.rate;
      if (move === "resign") game.resign(turn);
      else game.play(move);
    },
  };
}

const analyse = (game, node, player, seconds) => ({
  kind: "analyse",
  route: "analyse",
  subject: node,
  question: () => ({ ...game.question(node), player, seconds }),
  take(found) {
    node.analysis = { ...found, rounds: (node.analysis?.rounds ?? 0) + 1 };
    node.rate = found.rate;
  },
});

const owners = (game, node) => ({
  kind: "owners",
  subject: node,
  question: () => game.question(node),
  take: (found) => (node.owners = found),
});

const count = (game, node) => ({
  kind: "count",
  subject: node,
  detail: node.dead,
  question: () => ({ ...game.question(node), dead: node.dead }),
  take(found) {
    Object.assign(node, { count: found, isMiscounted: false });
    if (!node.board.over) return;
    node.ending = { result: found.result, territory: found.territory };
    node.rate = { B: 1, W: 0 }[found.result[0]] ?? 0.5;
  },
});
