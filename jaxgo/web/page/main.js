// The controls. Each changes the game or the view, and `update` does all that follows.

import { BoardView } from "./board.js";
import { $, html, sentence, setText } from "./dom.js";
import { gameInCollection, gameInFile } from "./files.js";
import { Game } from "./game.js";
import { showKept } from "./kept.js";
import { Tour } from "./losses.js";
import { migrate } from "./migration.js";
import { drawPanel } from "./panel.js";
import { other } from "./points.js";
import { mayRepeat } from "./presses.js";
import { Runner, ask, insist } from "./server.js";
import { forget, isSpare, keepInTab, keptGames, tabsGame, tidy } from "./store.js";
import { boardTask, engineTask, saveTask } from "./tasks.js";

const KEYS = {
  ArrowLeft: "back", ArrowRight: "forward", ",": "back", ".": "forward", Home: "first", End: "last",
  p: "pass", u: "undo", c: "count", a: "show-moves", t: "show-owners", w: "show-rates", m: "worst",
  n: "new", o: "open", g: "games", s: "save", "?": "help",
};

let game = null;
let options = null; // the server's
const view = {
  players: [],
  prepared: new Set(), // the players that have compiled for this game
  saving: new Set(), // the games that wait for their file
  shows: { moves: false, owners: false, rates: false },
  isKept: true, // in the browser's storage
  plan: null, // a line of play to show
  remark: "",
  tour: null, // of the game's mistakes
};
const boardView = new BoardView(act(choose));
const runners = { boards: new Runner(update), engine: new Runner(update), save: new Runner(update) };
const on = {
  goTo: act((node) => game.goTo(node)),
  plan: (moves) => ((view.plan = moves), boardView.draw(game, view)),
};

let drawnNode = null;

function update() {
  if (game.node !== drawnNode) {
    Object.assign(view, { plan: null, remark: "" });
    $("comment").scrollTop = 0;
  }
  drawnNode = game.node;
  view.isKept = keepInTab(game);
  runners.boards.want(boardTask(game));
  runners.engine.want(engineTask(game, view));
  runners.save.want(saveTask(view));
  boardView.draw(game, view);
  drawPanel(game, view, runners, on);
}

/** A handler that changes something. */
function act(change) {
  return (...given) => {
    if (!game) return;
    change(...given);
    update();
  };
}

/** A handler that waits for the server. */
function attempt(what, work) {
  return (...given) => work(...given).catch((error) => report(`${what}: ${error.message}`));
}

function report(message) {
  setText("alert-text", message);
  $("alert").hidden = !message;
}

const isAtRisk = () => game && !view.isKept && !isSpare(game);

function begin(next, message = "") {
  if (isAtRisk() && !confirm("The game on the board is not saved, and will be lost. Go on?")) return;
  if (game?.isBlank) forget(game);
  game = next;
  game.seconds ??= Number($("seconds").value);
  for (const colour of "BW") if (!view.players.includes(game.seats[colour])) game.seats[colour] = "";
  view.prepared.clear();
  view.tour = new Tour(game);
  report(message);
  update();
  tidy();
}

function choose(point) {
  const { node, points } = game;
  const stone = node.board?.stones[point];
  if (game.isCounting) {
    if (!node.count || stone === ".") return;
    const [{ dead }, chain] = [node.count, points.chain(node.board.stones, point)];
    game.endings.mark(node, dead.includes(point) ? dead.filter((at) => !chain.has(at)) : [...dead, ...chain]);
  } else if (game.isOpen && stone === ".") {
    const why = { ko: "would repeat a position (ko)", suicide: "would be suicide" };
    const reason = why[node.board.forbidden[point]];
    if (reason) view.remark = `${points.name(point)} ${reason}.`;
    else game.play(point);
  }
}

function step(depth) {
  const line = game.line();
  game.goTo(line[Math.min(Math.max(depth, 0), line.length - 1)]);
}

async function newGame({ size, rules, komi, handicap, B, W }) {
  const made = await ask("new", { size, rules, komi: Number(komi), handicap: Number(handicap) });
  const name = `jaxgo-${made.nodes[0].props.DT[0]}.sgf`;
  begin(new Game({ ...made, seats: { B, W }, isOwn: true, name }));
}

const open = attempt("The file was not opened", async (file) => {
  if (file.size > options.most_bytes) {
    throw new Error(`the page opens files of up to ${options.most_bytes >> 20} MiB`);
  }
  const opened = await gameInFile(file);
  const faults = opened.collection?.games.flatMap(({ fault }, at) =>
    fault ? [`Game ${at + 1} cannot be read: ${fault}.`] : []) ?? [];
  begin(opened, [...faults.slice(0, 3), faults.length > 3 ? "The list names the others." : ""].join(" ").trim());
});

const form = $("new-form").elements;

function markSize() {
  for (const button of $("sizes").children) button.ariaPressed = String(button.value === form.size.value);
}

let isKomiTyped = false;

function usualKomi() {
  if (isKomiTyped) return;
  const even = { japanese: 6.5, "new-zealand": 7, ing: 8, "stone-scoring": 0 }[form.rules.value] ?? 7.5;
  form.komi.value = form.handicap.value > 0 ? 0.5 : even;
}

const clicks = {
  pass: act(() => game.play(game.points.pass)),
  resume: act(() => game.resume()),
  undo: act(() => game.undo()),
  resign: act(() => game.resign(game.seats[game.turn] ? other(game.turn) : game.turn)),
  count: act(() => (game.wantsCount = !game.wantsCount)),
  first: act(() => step(0)),
  back: act(() => step(game.node.depth - 1)),
  forward: act(() => step(game.node.depth + 1)),
  last: act(() => step(Infinity)),
  worst: act(() => game.goTo(view.tour.next())),
  graph: act(({ clientX }) => {
    const { left, width } = $("graph").getBoundingClientRect();
    step(Math.round(((clientX - left) / width) * (game.line().length - 1)));
  }),
  new() {
    const fate = view.isKept ? "It stays under Games." : "It will be lost.";
    setText("new-note", game && !isSpare(game) ? `The game on the board is not saved. ${fate}` : "");
    setText("new-error", "");
    if (game?.isOwn) [form.B.value, form.W.value] = [game.seats.B, game.seats.W];
    markSize();
    isKomiTyped = false;
    $("new-dialog").showModal();
  },
  sizes({ target }) {
    form.size.value = target.value ?? form.size.value;
    markSize();
  },
  open: () => $("file").click(),
  games: () => showKept(game, begin),
  save: act(() => {
    if (game.offersResult) game.endings.recordCount(game.node);
    view.saving.add(game);
    if (runners.save.hasGivenUp) runners.save.drop();
  }),
  help: () => $("help-dialog").showModal(),
  dismiss: () => report(""),
  retry: act(() => Object.values(runners).forEach((runner) => runner.error && runner.drop())),
};
for (const name of Object.keys(view.shows)) {
  clicks[`show-${name}`] = act(() => {
    view.shows[name] = !view.shows[name];
    view.plan = null;
  });
}
for (const [id, handler] of Object.entries(clicks)) $(id).onclick = handler;
for (const button of document.querySelectorAll(".close")) {
  button.onclick = () => button.closest("dialog").close();
}
for (const colour of "BW") {
  $(`seat-${colour}`).onchange = act(({ target }) => game.seat(colour, target.value));
}
$("seconds").onchange = act(() => (game.seconds = Number($("seconds").value)));
$("slider").oninput = act(() => step(Number($("slider").value)));
$("collection").onchange = attempt("The game was not opened", async ({ target }) => {
  const index = Number(target.value);
  target.value = game.collection.index; // until the other one is open
  begin(await gameInCollection(game, index));
});
$("file").onchange = ({ target }) => {
  if (target.files.length) open(target.files[0]);
  target.value = "";
};
form.size.oninput = markSize;
form.komi.oninput = () => (isKomiTyped = true);
form.handicap.oninput = form.rules.onchange = usualKomi;
$("new-form").onsubmit = async (event) => {
  event.preventDefault();
  try {
    await newGame(Object.fromEntries(new FormData(event.target)));
    $("new-dialog").close();
  } catch (error) {
    setText("new-error", sentence(error.message));
  }
};

// The keys that have no button.
const ACTIONS = {
  b: () => $("board").focus(),
  v: act(() => {
    const siblings = game.node.parent?.children ?? [game.node];
    game.goTo(siblings[(siblings.indexOf(game.node) + 1) % siblings.length]);
  }),
};

document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) open(event.dataTransfer.files[0]);
};
document.onkeydown = (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // Our keys are ours even in a menu, where they would silently choose another player or game.
  if (event.defaultPrevented || document.querySelector("dialog[open]")) return;
  if (event.altKey || event.ctrlKey || event.metaKey || !(key in ACTIONS || key in KEYS)) return;
  event.preventDefault();
  const button = key in KEYS && $(KEYS[key]);
  if (event.repeat && !(button && mayRepeat(button))) return;
  if (button) button.click();
  else ACTIONS[key]();
};
// Another tab may have replaced or deleted the game that this one shows.
window.onstorage = ({ newValue }) => game && newValue === null && keepInTab(game);
window.onbeforeunload = (event) => {
  if (isAtRisk()) event.preventDefault();
};

attempt("The page could not start", async () => {
  options = await insist("options", (cause) => report(sentence(cause)));
  view.players = options.players;
  for (const select of [$("seat-B"), $("seat-W"), form.B, form.W]) {
    select.append(...["", ...view.players].map((value) => html("option", { value }, value || "Human")));
  }
  form.size.value = options.size;
  form.W.value = view.players[0];
  const fault = await migrate().catch((error) => `The game kept from before was not opened: ${error.message}`);
  // In a new tab, an empty board gives way to the board and opponent of the command line.
  const isEmpty = (kept) => kept.isBlank && !kept.terms.handicap;
  const kept = tabsGame() ?? keptGames().slice(0, 1).find((latest) => !isEmpty(latest));
  if (kept) begin(kept);
  else await newGame(Object.fromEntries(new FormData($("new-form"))));
  if (fault) report(fault);
})();
