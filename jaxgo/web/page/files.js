// From a file to a game.

import { Game } from "./game.js";
import { readFile } from "./server.js";
import { bytesOf, giveBytes, keptGames, newKey } from "./store.js";

/** The file's first game that opens. */
export async function gameInFile(file) {
  const bytes = Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte));
  return read(bytes.join(""), { key: newKey(), stem: file.name.replace(/\.(sgf|gib|ngf|ug[fi])$/i, "") });
}

/** Another game of the file that this one came from, as it was left. */
export async function gameInCollection(game, index) {
  const { key, stem } = game.collection;
  const kept = keptGames().find(({ collection }) => collection?.key === key && collection.index === index);
  if (!kept && !bytesOf(game)) throw new Error("this browser had no room for the file; open it again");
  if (kept && !bytesOf(kept)) giveBytes(kept, bytesOf(game));
  return kept ?? read(bytesOf(game), { key, stem }, index);
}

async function read(bytes, { key, stem }, wanted) {
  const file = Uint8Array.from(bytes, (character) => character.charCodeAt(0));
  const { games, index, ...found } = await readFile(file, wanted);
  const collection = games.length > 1 ? { key, stem, games, index } : undefined;
  // Saved under the file's own name, one game could replace them all.
  const name = collection ? `${stem}-${index + 1}.sgf` : `${stem}.sgf`;
  const game = new Game({ ...found, name, collection, seats: { B: "", W: "" }, isOwn: false, isSaved: true });
  if (collection) giveBytes(game, bytes);
  return game;
}
