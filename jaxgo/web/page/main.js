// The controls. Each changes the game or the view, and `update` does all that follows.

import { BoardView } from "./board.js";
import { $, html, setText } from "./dom.js";
import { Game } from "./game.js";
import { drawPanel } from "./panel.js";
import { other } from "./points.js";
import { ask, readFile, writeFile } from "./server.js";
import { Runner, boardTask, engineTask } from "./tasks.js";

const STORE = "jaxgo-game";
const KEYS = {
  ArrowLeft: "back", ArrowRight: "forward", ",": "back", ".": "forward", Home: "first", End: "last",
  p: "pass", u: "undo", c: "count", a: "show-moves", t: "show-owners", w: "show-rates",
  n: "new", o: "open", s: "save", "?": "help",
};

let game = null;
let options = null; // the server's
let storing = 0;
const view = {
  players: [],
  prepared: new Set(), // the players that have compiled for this game
  shows: { moves: false, owners: false, rates: false },
  seconds: Number($("seconds").value),
  counted: null, // the node at which a count was asked for
  plan: null, // a line of play to show
  remark: "",
  isCounting: (node) => Boolean(node.board?.over) || node === view.counted,
};
const boardView = new BoardView(act(choose));
const runners = [0, 1].map(() => new Runner(update, (error) => report(error.message, true)));
const on = {
  goTo: act((node) => game.goTo(node)),
  plan: (moves) => ((view.plan = moves), boardView.draw(game, view)),
};

let drawnNode = null;

function update() {
  if (game.node !== drawnNode) Object.assign(view, { counted: null, plan: null, remark: "" });
  drawnNode = game.node;
  runners[0].want(boardTask(game));
  runners[1].want(engineTask(game, view));
  boardView.draw(game, view);
  drawPanel(game, view, runners[1].busyWith, on);
  storing ||= setTimeout(store, 500);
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

function report(message, canRetry = false) {
  setText("alert-text", message[0].toUpperCase() + message.slice(1));
  $("retry").hidden = !canRetry;
  $("alert").hidden = false;
}

function store() {
  storing = 0;
  try {
    if (game) localStorage.setItem(STORE, game.toStored());
  } catch {
    // Storage is full or forbidden. `onbeforeunload` then warns instead.
    return false;
  }
  return true;
}

function restored() {
  try {
    const stored = Game.fromStored(localStorage.getItem(STORE));
    for (const colour of "BW") {
      if (!view.players.includes(stored.seats[colour])) stored.seats[colour] = "";
    }
    return stored;
  } catch {
    return null;
  }
}

function begin(next) {
  game = next;
  view.prepared.clear();
  $("alert").hidden = $("games").hidden = true;
  update();
}

function choose(point) {
  const { node, points } = game;
  const stone = node.board?.stones[point];
  if (view.isCounting(node)) {
    if (!node.count || stone === ".") return;
    const [dead, chain] = [node.dead ?? node.count.dead, points.chain(node.board.stones, point)];
    node.dead = dead.includes(point) ? dead.filter((at) => !chain.has(at)) : [...dead, ...chain];
    node.isMiscounted = true;
    game.isUnsaved = true;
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

async function openFile(file, index = 0) {
  if (file.size > options.most_bytes) {
    throw new Error(`the page opens files of up to ${options.most_bytes >> 20} MiB`);
  }
  const { games, warnings, ...read } = await readFile(file, index);
  if (game?.isUnsaved && !confirm("The game on the board is not saved. Open this one?")) return;
  begin(new Game({ ...read, seats: { B: "", W: "" }, isOwn: false, name: file.name }));
  if (games.length > 1) {
    const choices = games.map((title, value) => html("option", { value }, `${value + 1}. ${title}`));
    $("games").replaceChildren(...choices);
    Object.assign($("games"), { value: index, hidden: false });
    $("games").onchange = () => {
      const chosen = Number($("games").value);
      $("games").value = index; // until the other one is open
      open(file, chosen);
    };
    // Saved under the file's own name, one game could replace them all.
    game.name = `${file.name.replace(/\.sgf$/i, "")}-${index + 1}.sgf`;
  }
  if (warnings.length) report(`Opened, but ${warnings.join("; ")}`);
}

async function save() {
  const saved = game;
  const href = URL.createObjectURL(await writeFile(saved.toEntries()));
  html("a", { href, download: saved.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  saved.isUnsaved = false;
}

const open = attempt("The file was not opened", openFile);
const form = $("new-form").elements;

function markSize() {
  for (const button of $("sizes").children) button.ariaPressed = String(button.value === form.size.value);
}

let isKomiTyped = false;

function usualKomi() {
  if (isKomiTyped) return;
  const even = { japanese: 6.5, "new-zealand": 7 }[form.rules.value] ?? 7.5;
  form.komi.value = form.handicap.value > 0 ? 0.5 : even;
}

const clicks = {
  pass: act(() => game.play(game.points.pass)),
  undo: act(() => game.undo()),
  resign: act(() => game.resign(game.seats[game.turn] ? other(game.turn) : game.turn)),
  count: act(() => (view.counted = view.counted ? null : game.node)),
  first: act(() => step(0)),
  back: act(() => step(game.node.depth - 1)),
  forward: act(() => step(game.node.depth + 1)),
  last: act(() => step(Infinity)),
  graph: act(({ clientX }) => {
    const { left, width } = $("graph").getBoundingClientRect();
    step(Math.round(((clientX - left) / width) * (game.line().length - 1)));
  }),
  new() {
    setText("new-note", game?.isUnsaved ? "The game on the board is not saved." : "");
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
  save: attempt("The game was not saved", save),
  help: () => $("help-dialog").showModal(),
  dismiss: () => ($("alert").hidden = true),
  retry: act(() => {
    $("alert").hidden = true;
    for (const runner of runners) runner.drop();
  }),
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
  $(`seat-${colour}`).onchange = act(({ target }) => (game.seats[colour] = target.value));
}
$("seconds").onchange = act(() => (view.seconds = Number($("seconds").value)));
$("slider").oninput = act(() => step(Number($("slider").value)));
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
    setText("new-note", error.message[0].toUpperCase() + error.message.slice(1));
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
  // A letter is ours even in a menu, where it would silently choose another player.
  const isTaken = key.length > 1 && event.target.matches("select, input");
  if (event.defaultPrevented || isTaken || document.querySelector("dialog[open]")) return;
  if (event.altKey || event.ctrlKey || event.metaKey || !(key in ACTIONS || key in KEYS)) return;
  event.preventDefault();
  if (key in ACTIONS) ACTIONS[key]();
  else $(KEYS[key]).click();
};
document.onvisibilitychange = store;
window.onbeforeunload = (event) => {
  if (!store() && game.isUnsaved) event.preventDefault();
};

attempt("The page could not start", async () => {
  options = await ask("options");
  view.players = options.players;
  for (const select of [$("seat-B"), $("seat-W"), form.B, form.W]) {
    select.append(...["", ...view.players].map((value) => html("option", { value }, value || "Human")));
  }
  form.size.value = options.size;
  form.W.value = view.players[0];
  // A game with no moves gives way to the board and opponent of the command line.
  const stored = restored();
  if (stored?.root.children.length) begin(stored);
  else await newGame(Object.fromEntries(new FormData($("new-form"))));
})();
