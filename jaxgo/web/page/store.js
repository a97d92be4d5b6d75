// The games that this browser keeps, each under a key of its own.
//
// A key's text never changes: a changed game gets a new key, and its old one is removed. A tab that
// finds its key removed puts it back. So two tabs that show one game can only ever make two games.

import { Game } from "./game.js";

const FORMAT = 2;
const GAME = "jaxgo-game:"; // then the time, and a random number
const FILE = "jaxgo-file:"; // a collection's bytes, one to a character
const TAB = "jaxgo-tab"; // in the tab's own storage: the key of its game
const MOST_SPARE = 10; // Games that are not spare stay until they are deleted.

const places = new WeakMap(); // a game's `key` and `text`, and its collection's `bytes`

export const newKey = (prefix = FILE) => `${prefix}${Date.now()}:${Math.random()}`;

/** Storage may be full or forbidden. */
function tried(work, otherwise) {
  try {
    return work();
  } catch {
    return otherwise;
  }
}

const keysOf = (prefix) => tried(() => Object.keys(localStorage), []).filter((key) => key.startsWith(prefix));

function load(key) {
  const text = localStorage.getItem(key);
  const { format, ...facts } = JSON.parse(text);
  if (format !== FORMAT) return null;
  const game = new Game(facts);
  places.set(game, { key, text, bytes: game.collection && localStorage.getItem(game.collection.key) });
  return game;
}

/** The latest first. */
export const keptGames = () =>
  keysOf(GAME).sort().reverse().map((key) => tried(() => load(key))).filter(Boolean);

export const tabsGame = () => tried(() => load(sessionStorage.getItem(TAB)));
export const keyOf = (game) => places.get(game)?.key;
export const timeOf = (game) => new Date(Number(keyOf(game).split(":")[1]));

export const bytesOf = (game) => places.get(game)?.bytes;
export const giveBytes = (game, bytes) => places.set(game, { ...places.get(game), bytes });

const put = (key, text) => tried(() => (key in localStorage || localStorage.setItem(key, text), true));

/** Collections make room, the oldest first, since their files can be opened again. */
function squeeze(key, text) {
  const files = () => keysOf(FILE).sort();
  while (!put(key, text)) {
    if (!files().length) return false;
    localStorage.removeItem(files()[0]);
  }
  return true;
}

/** Whether the game, as it is now, could be kept. */
export function keep(game) {
  const old = places.get(game) ?? {};
  const text = JSON.stringify({ format: FORMAT, ...game.toJSON() });
  const key = text === old.text ? old.key : newKey(GAME);
  if (!squeeze(key, text)) {
    if (!isSpare(game)) tidy(0);
    if (!put(key, text)) return false;
  }
  places.set(game, { ...old, key, text });
  if (old.key && old.key !== key) localStorage.removeItem(old.key);
  // Only a change makes room for a file, or two tabs could evict each other's for ever.
  if (old.bytes && key !== old.key && !squeeze(game.collection.key, old.bytes)) tidy(1);
  if (old.bytes) put(game.collection.key, old.bytes);
  return true;
}

/** Keep it as the game that a reload of this tab brings back. */
export function keepInTab(game) {
  const isKept = keep(game);
  tried(() => sessionStorage.setItem(TAB, keyOf(game)));
  return isKept;
}

export const forget = (game) => tried(() => localStorage.removeItem(keyOf(game)));

/** A file holds it, or New would make it again. */
export const isSpare = (game) => game.isSaved || game.isBlank;

export function tidy(most = MOST_SPARE) {
  const games = keptGames();
  const dropped = games.filter(isSpare).slice(most);
  dropped.forEach(forget);
  const used = games.filter((game) => !dropped.includes(game)).map((game) => game.collection?.key);
  for (const key of keysOf(FILE)) if (!used.includes(key)) localStorage.removeItem(key);
}
