// The list of the games that this browser keeps.

import { $, html } from "./dom.js";
import { moverOf } from "./game.js";
import { forget, keptGames, keyOf, timeOf } from "./store.js";

/** `onChoose` gets the game to put on the board in place of `current`. */
export function showKept(current, onChoose) {
  const others = keptGames().filter((game) => !game.isBlank && keyOf(game) !== keyOf(current));
  $("kept").replaceChildren(...others.map((game) => entry(game, onChoose)));
  $("games-dialog").showModal();
}

function entry(game, onChoose) {
  const { rows, cols } = game.terms;
  const moves = game.mainLine().filter(moverOf).length;
  const facts = [
    `${rows} × ${cols}`,
    moves === 1 ? "1 move" : `${moves} moves`,
    game.result?.slice(0, 24),
    game.isSaved ? "saved" : "not saved",
    timeOf(game).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  ];
  const note = html("span", { class: "note" }, facts.filter(Boolean).join(" · "));
  const open = html("button", {}, html("bdi", {}, game.name), note);
  const remove = html("button", { class: "quiet" }, "Delete");
  const item = html("li", {}, open, remove);
  open.onclick = () => {
    $("games-dialog").close();
    onChoose(game);
  };
  remove.onclick = () => {
    if (!game.isSaved && !confirm(`${game.name} is not saved. Delete it?`)) return;
    forget(game);
    item.remove();
  };
  return item;
}
