// The one game that the page's first format kept, with its ending beside the record.

import { Game } from "./game.js";
import { ask, readFile, writeFile } from "./server.js";
import { keep } from "./store.js";

const KEY = "jaxgo-game";

function stored() {
  try {
    return JSON.parse(localStorage.getItem(KEY));
  } catch {
    return null;
  }
}

/** Move that game in with the others. Its old form goes once the new one is kept. */
export async function migrate() {
  const old = stored();
  if (old?.format !== 1) return;
  const { name, seats, isOwn, current } = old;
  const nodes = old.nodes.map(({ parent, props, added, by, rate }) => ({ parent, props, added, by, rate }));
  // Its terms were the file's own words. They are now what the reader makes of those.
  const { terms, notes } = await readFile(await writeFile(JSON.stringify({ nodes })));
  // It called a game saved though its ending had missed the file.
  const isSaved = !old.isUnsaved && !old.nodes.some((node) => node.ending || node.dead);
  const facts = { terms, notes, name, seats, seconds: 1, isOwn, isSaved };
  const game = new Game({ ...facts, nodes, current });
  // Both orders go a generation at a time. A trial may have taken the main line from the game
  // that ended, which gets it back unless the trial ended too.
  const pairs = game.nodes().map((node, number) => [node, old.nodes[number]]);
  const end = game.mainLine().at(-1);
  pairs.sort(([one], [another]) => (another === end) - (one === end));
  for (const [node, { resigned, dead, ending, added }] of pairs) {
    if (resigned) game.resign(resigned, node);
    if (ending && added) {
      game.promote(node);
      node.isDue = true;
    }
    if (dead) {
      [node.board] = (await ask("boards", { ...game.question(node), start: node.depth })).boards;
      game.endings.mark(node, dead);
    }
  }
  if (keep(game)) localStorage.removeItem(KEY);
}
