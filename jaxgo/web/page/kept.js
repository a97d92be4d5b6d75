// The list of the games that this browser keeps.

import { $, html, svg } from "./dom.js";
import { COLOURS } from "./points.js";
import { forget, keptGames, keyOf, timeOf } from "./store.js";
import { moverOf } from "./tree.js";

const LONGEST = 40; // characters of a name

/** `onChoose` gets the game to put on the board in place of `current`. */
export function showKept(current, onChoose) {
  const others = keptGames().filter((game) => !game.isBlank && keyOf(game) !== keyOf(current));
  $("kept").replaceChildren(...others.map((game) => entry(game, onChoose)));
  $("games-dialog").showModal();
}

function titleOf(game) {
  const names = Object.entries(COLOURS).map(([colour, word]) => game.nameOf(colour)?.slice(0, LONGEST) || word);
  const players = (game.nameOf("B") || game.nameOf("W")) && names.join(" – ");
  return [game.root.props.GN?.[0].trim().slice(0, LONGEST), players].filter(Boolean).join(" · ");
}

function thumbnail({ picture = "", points }) {
  const dots = (colour) => [...picture].map((stone, at) =>
    stone === colour ? `M${points.colOf(at) + 1} ${points.rowOf(at) + 1}h0` : "").join("");
  const viewBox = `0 0 ${points.cols + 1} ${points.rows + 1}`;
  const stones = Object.keys(COLOURS).map((colour) => svg("path", { class: colour, d: dots(colour) }));
  return svg("svg", { viewBox, "aria-hidden": true }, ...stones);
}

function entry(game, onChoose) {
  const { points, name } = game;
  const moves = game.mainLine().filter(moverOf);
  const facts = [
    `${points.rows} × ${points.cols}`,
    moves.length && `last ${moves.slice(-2).map((node) => points.name(game.moveOf(node))).join(", ")}`,
    moves.length === 1 ? "1 move" : `${moves.length} moves`,
    game.endings.result?.slice(0, 24),
    game.isSaved ? "saved" : "not saved",
  ];
  const title = titleOf(game);
  const time = timeOf(game).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  const note = (parts) => html("span", { class: "note" }, parts.filter(Boolean).join(" · "));
  const words = [html("bdi", {}, title || name), note(facts), note([time, title && !game.isOwn && name])];
  const open = html("button", {}, thumbnail(game), html("span", {}, ...words));
  const remove = html("button", { class: "quiet" }, "Delete");
  const item = html("li", {}, open, remove);
  open.onclick = () => {
    $("games-dialog").close();
    onChoose(game);
  };
  remove.onclick = () => {
    if (!game.isSaved && !confirm(`${title || name} is not saved. Delete it?`)) return;
    forget(game);
    item.remove();
  };
  return item;
}
