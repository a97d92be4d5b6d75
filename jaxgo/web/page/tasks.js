// What to ask the server next. It follows from the game and the view alone, so no answer can
// arrive for a position that has been left: its question is dropped first.

import { download } from "./dom.js";
import { Away, ask, writeFile } from "./server.js";
import { keep } from "./store.js";

const BEHIND = 100; // boards fetched on either side of the current one
const AHEAD = 400;
const GLANCE = 0.2; // seconds for a first opinion, and for each point of the graph
const ROUND = 0.8;
const ROUNDS = 25; // after which a position is left alone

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
    ask: (signal) => ask("boards", { ...game.question(last), start }, signal),
    take({ boards, fault }) {
      line.slice(start, last.depth + 1).forEach((node, number) => {
        Object.assign(node, boards[number] ? { board: boards[number] } : { fault });
      });
    },
  };
}

/** The first game that waits to be saved, which need no longer be on the board. */
export function saveTask(view) {
  const [game] = view.saving;
  return game && {
    kind: "save",
    subject: game,
    async ask(signal) {
      try {
        while (game.endings.due) {
          const task = count(game, game.endings.due);
          task.take(await task.ask(signal));
        }
      } catch (error) {
        if (error instanceof Away) throw error; // Otherwise the moves, at least, get their file.
      }
      const record = game.record();
      return { record, file: await writeFile(record) };
    },
    take({ record, file }) {
      download(file, game.name);
      game.wasFiled(record);
      view.saving.delete(game);
      keep(game);
    },
  };
}

export function engineTask(game, view) {
  const { node, seats, endings } = game;
  const { due } = endings;
  const engines = [seats.B, seats.W].filter(Boolean);
  const analyst = engines[0] ?? view.players[0];
  const unready = (name) => name && !view.prepared.has(name) && prepare(game, view, name);
  if (due) return count(game, due);
  if (!node.board) return node.fault ? null : engines.map(unready).find(Boolean);
  if (game.isCounting && !endings.isFresh(node, node.count)) return count(game, node);
  if (game.engineToMove && !game.isCounting) return unready(game.engineToMove) || move(game);

  const wantsMoves = view.shows.moves && !node.board.over;
  const rounds = node.analysis?.rounds ?? 0;
  const isUnrated = (one) => one.board && !one.board.over && one.lead === undefined;
  const unrated = view.shows.rates && game.line().find(isUnrated);
  return (
    ((wantsMoves || unrated) && unready(analyst)) ||
    (wantsMoves && !rounds && analyse(game, node, analyst, GLANCE)) ||
    (view.shows.owners && !game.isCounting && !node.owners && owners(game, node, analyst)) ||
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
  ask: (signal) => ask("prepare", { ...game.question(game.root), player }, signal),
  take: () => view.prepared.add(player),
});

function move(game) {
  const { node, turn, seconds, engineToMove: player } = game;
  const before = node.parent?.parent;
  const rates = [before?.parent?.parent?.rate, before?.rate].filter((rate) => rate !== undefined);
  return {
    kind: "move",
    subject: node,
    detail: `${player} ${seconds}`,
    ask: (signal) => ask("move", { ...game.question(node), player, seconds, rates }, signal),
    take({ move, rate }) {
      node.rate = rate ?? node.rate;
      if (move === "resign") return game.resign(turn);
      game.play(move, player);
      game.node.rate = rate ?? undefined; // A search's rate is that of the move that it chooses.
    },
  };
}

const analyse = (game, node, player, seconds) => ({
  kind: "analyse",
  subject: node,
  ask: (signal) => ask("analyse", { ...game.question(node), player, seconds }, signal),
  take(found) {
    node.analysis = { ...found, rounds: (node.analysis?.rounds ?? 0) + 1 };
    Object.assign(node, { rate: found.rate, lead: found.lead, best: found.candidates[0]?.move });
  },
});

const owners = (game, node, player) => ({
  kind: "owners",
  subject: node,
  ask: (signal) => ask("owners", { ...game.question(node), player, seconds: GLANCE }, signal),
  take: (found) => (node.owners = found),
});

function count(game, node) {
  const basis = game.endings.basisAt(node);
  return {
    kind: "count",
    subject: node,
    detail: JSON.stringify(basis),
    ask: (signal) => ask("count", { ...game.question(node), ...basis }, signal),
    take: (found) => game.endings.takeCount(node, { ...found, basis }),
  };
}
