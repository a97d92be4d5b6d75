// Everything beside the board.

import { $, html, sentence, setText, svg } from "./dom.js";
import { pointsLost } from "./losses.js";
import { COLOURS, other } from "./points.js";
import { isBare, moverOf } from "./tree.js";

const MOST_VARIATIONS = 30;
const MOST_CANDIDATES = 5;
const FLAWS = { illegal: "is illegal here", "off the board": "is off the board, and counts as a pass" };

const percent = (rate) => `${Math.round(100 * rate)}%`;
const signed = (lead) => (lead === null ? "" : `${lead > 0 ? "+" : ""}${lead.toFixed(1)}`);
const rounded = (number) => String(Math.round(1000 * number) / 1000);
const rootText = (game, name) => game.root.props[name]?.[0] ?? "";

/** `on` has `goTo(node)` and `plan(moves)`. */
export function drawPanel(game, view, runners, on) {
  const work = runners.engine.error ? null : runners.engine.task;
  document.body.classList.toggle("record", !game.isOwn);
  drawPlayers(game);
  drawPlay(game, view, work);
  drawReview(game, view.tour, on);
  drawAnalysis(game, view, work, on);
  const { rows, cols, komi, handicap, called } = game.terms;
  const terms = [`${rows} × ${cols}`, called, handicap > 1 && `${handicap} stones`];
  setText("terms", [...terms, `komi ${komi}`].filter(Boolean).join(" · "));
  redraw($("notes"), game.notes, (note) => html("li", {}, sentence(note)));
  if (Number($("seconds").value) !== game.seconds) $("seconds").value = game.seconds;
  drawSafety(game, view, runners);
}

/** Where the game is held, and what stands in the way. It shows for as long as it is so. */
function drawSafety(game, view, runners) {
  const { count } = game.node;
  const isSaved = game.isSaved && !(game.offersResult && (!count || count.over || count.settled));
  const filed = isSaved ? "Saved" : game.isBlank ? "" : "Not saved";
  setText("filed", view.saving.has(game) ? "Saving…" : filed);
  const failed = Object.values(runners).filter((runner) => runner.error);
  const isAtRisk = !view.isKept && filed === "Not saved";
  const full = isAtRisk ? "this browser's storage is full or forbidden, so only Save keeps this game" : "";
  setText("trouble-text", sentence(failed[0]?.error.message ?? full));
  $("trouble").hidden = !$("trouble-text").textContent;
  $("retry").hidden = !failed.some((runner) => runner.hasGivenUp);
}

function drawPlayers(game) {
  const board = game.node.board ?? game.node.parent?.board;
  for (const [colour, word] of Object.entries(COLOURS)) {
    const name = [rootText(game, `P${colour}`) || word, rootText(game, `${colour}R`)].join(" ").trim();
    setText(`name-${colour}`, ($(`name-${colour}`).title = name));
    setText(`taken-${colour}`, `${board?.prisoners[colour] ?? 0} captured`);
    $(`card-${colour}`).classList.toggle("to-play", game.turn === colour);
    if ($(`seat-${colour}`).value !== game.seats[colour]) $(`seat-${colour}`).value = game.seats[colour];
  }
}

function resultText(result, verb) {
  const [, winner, how] = /^([BW])\+(.*)$/.exec(result) ?? [];
  if (!winner) return result === "0" ? "A tie" : `Result: ${result.slice(0, 60)}`;
  const by = { R: "resignation", T: "time", F: "forfeit" }[how[0]] ?? (Number(how) || how.slice(0, 40));
  return `${COLOURS[winner]} ${verb}${by && ` by ${by}`}`;
}

function statusText(game, view, work) {
  const { node, points, turn } = game;
  if (node.fault) return `Here ${node.fault}`;
  if (!node.board) {
    if (!node.parent?.board) return "Setting up the board…";
    const next = moverOf(node) && !node.children.length && other(moverOf(node));
    return game.seats[next] ? `${COLOURS[next]} is thinking…` : $("status").textContent;
  }
  const recorded = game.endings.resultAt(node);
  if (game.isCounting) {
    if (!game.endings.isFresh(node, node.count) || node.isDue) return work ? "Counting…" : "Not counted";
    const { result, settled, agrees, uncertain } = node.count;
    const aside = (uncertain ? ", though that is uncertain" : "") + (recorded && !agrees ? ` (recorded: ${recorded.slice(0, 60)})` : "");
    if (node.board.over || agrees) return resultText(result, "wins") + aside;
    return (settled ? resultText(result, "leads") : "Too early for a true count") + aside;
  }
  if (game.resigned) return resultText(recorded, "wins");
  if (game.engineToMove && work) {
    return `${COLOURS[turn]} is ${work.kind === "prepare" ? "compiling its search" : "thinking"}…`;
  }
  if (view.remark) return view.remark;
  const flaw = FLAWS[node.board.flaw];
  if (flaw) return `${COLOURS[moverOf(node)]}'s move ${flaw}.`;
  if (recorded) return resultText(recorded, "won");
  const move = game.moveOf(node);
  const did = move === points.pass ? "passed" : move !== null && `played ${points.name(move)}`;
  const isYours = game.seats[other(turn)] && !game.seats[turn];
  const next = isYours ? "Your move" : `${COLOURS[turn]} to play`;
  return did ? `${COLOURS[moverOf(node)]} ${did}. ${next}.` : `${next}.`;
}

function drawPlay(game, view, work) {
  const { node, seats, isCounting } = game;
  setText("status", statusText(game, view, work));
  const isWaiting = work && ((game.engineToMove && !isCounting) || work.kind === "count");
  $("status").classList.toggle("busy", Boolean(isWaiting || !(node.board || node.fault)));
  $("resume").hidden = !game.engineInTurn || Boolean(game.engineToMove) || isCounting;
  $("pass").disabled = !game.isOpen || isCounting;
  $("undo").disabled = !game.canUndo;
  const isDecided = isCounting || node.children.length > 0 || (game.cameFinished && game.endings.resultAt(node));
  $("resign").disabled = !game.turn || Boolean(isDecided || (seats.B && seats.W));
  $("count").disabled = !node.board || node.board.over;
  $("count").ariaPressed = String(isCounting);

  $("tally").hidden = !(isCounting && node.count);
  if ($("tally").hidden) return;
  const { parts, settled, added } = node.count;
  const row = (name, of) =>
    html("tr", {}, html("th", {}, name), html("td", {}, of(parts.B)), html("td", {}, of(parts.W)));
  $("parts").replaceChildren(
    ...Object.keys({ ...parts.W, ...parts.B }).map((name) => row(name, (own) => (name in own ? rounded(own[name]) : ""))),
    row("Total", (own) => rounded(Object.values(own).reduce((sum, part) => sum + part))),
  );
  const caution = !settled ? "Some borders are still open. " : /[BW]/.test(added) ? "The small stones were added to fill the dame. " : "";
  setText("tally-note", `${caution}Choose a chain to mark it dead or alive.`);
}

function drawReview(game, tour, on) {
  const { node, collection } = game;
  const line = game.line();
  $("collection").hidden = !collection;
  redraw($("collection"), collection?.games ?? [], ({ title, fault }, value) =>
    html("option", { value, ...(fault && { disabled: "" }) }, `${value + 1}. ${title ?? `Cannot be read: ${fault}`}`));
  if (collection && Number($("collection").value) !== collection.index) $("collection").value = collection.index;
  const moves = (nodes) => nodes.filter(moverOf).length;
  setText("place", `Move ${moves(line.slice(0, node.depth + 1))} of ${moves(line)}`);
  const { rate } = node;
  const leader = rate >= 0.5 ? `Black ${percent(rate)}` : `White ${percent(1 - rate)}`;
  setText("rate", `Win rate: ${rate === undefined ? "not rated" : leader}`);
  setText("lead", leadText(game));
  const { better } = tour;
  setText("better", better === null ? "" : `Better: ${game.points.name(better)}`);
  $("worst").disabled = !tour.hasNext;
  Object.assign($("slider"), { max: line.length - 1, value: node.depth });
  $("first").disabled = $("back").disabled = !node.parent;
  $("last").disabled = $("forward").disabled = !node.children.length;
  drawGraph(line, node);

  const choices = node.children.length > 1 ? node.children.slice(0, MOST_VARIATIONS) : [];
  redraw($("variations"), choices, (child, number) => {
    const name = variationName(game, child, number);
    const button = html("button", {}, number ? name : `${name} (main line)`);
    button.onclick = () => on.goTo(child);
    return button;
  });
  const comment = [...(node.props.N ?? []), ...(node.props.GC ?? []), ...(node.props.C ?? [])];
  setText("comment", comment.join("\n").trim());
  $("comment").hidden = !$("comment").textContent;
}

function leadText(game) {
  const { lead } = game.node;
  if (!Number.isFinite(lead)) return "";
  const lost = pointsLost(game, game.node);
  const text = `Lead: ${lead < 0 ? "White" : "Black"} ${Math.abs(lead).toFixed(1)}`;
  return lost === null ? text : `${text} · Points lost: ${lost.toFixed(1)}`;
}

function variationName(game, node, number) {
  if (moverOf(node)) return game.points.name(game.moveOf(node));
  if (isBare(node)) return "End";
  return `${number + 1}. ${node.props.N?.[0].trim().slice(0, 30) || "Set-up"}`;
}

/** Black's share rises from the bottom. Where moves are not rated, there is a gap. */
function drawGraph(line, now) {
  const x = ({ depth }, shift = 0) => (100 * (depth + shift)) / Math.max(line.length - 1, 1);
  const y = (node) => 100 * (1 - node.rate);
  const runs = [];
  for (const node of line.filter((one) => one.rate !== undefined)) {
    if (node.parent?.rate === undefined) runs.push([]);
    runs.at(-1).push(node);
  }
  const area = (edge) => runs.map((run) => {
    const curve = run.map((node) => `L${x(node)} ${y(node)}`).join("");
    return `M${x(run[0], -0.5)} ${edge}V${y(run[0])}${curve}H${x(run.at(-1), 0.5)}V${edge}z`;
  }).join("");
  const parts = [];
  if (runs.length) parts.push(svg("path", { class: "white", d: area(0) }), svg("path", { class: "black", d: area(100) }));
  parts.push(svg("path", { class: "even", d: "M0 50h100" }));
  if (now.children.length) parts.push(svg("path", { class: "now", d: `M${x(now)} 0v100` }));
  $("graph").replaceChildren(...parts);
}

function drawAnalysis(game, view, work, on) {
  const { node, points } = game;
  for (const [name, isOn] of Object.entries(view.shows)) $(`show-${name}`).ariaPressed = String(isOn);
  const found = view.shows.moves && node.analysis;
  const notes = {
    prepare: !game.engineToMove && `Compiling the search of ${work?.detail}…`,
    graph: `Rating move ${work?.subject.board?.number}…`,
    owners: "Judging the points…",
    analyse: !found && "Searching…",
  };
  const visits = found && `${found.visits.toLocaleString("en")} visits`;
  setText("working", notes[work?.kind] || visits || "");
  $("candidates").hidden = !found;

  // The rows stay, so that the pointer and the focus do while the search goes on.
  const rows = $("moves");
  const candidates = found ? found.candidates.slice(0, MOST_CANDIDATES) : [];
  while (rows.children.length > candidates.length) rows.lastChild.remove();
  candidates.forEach(({ move, visits, win_rate: rate, lead, line }, rank) => {
    const cells = ["th", "td", "td", "td", "td"].map((tag) => html(tag));
    const row = rows.children[rank] ?? rows.appendChild(html("tr", { tabindex: 0 }, ...cells));
    const then = line.slice(1).map((step) => points.name(step)).join(" ");
    [points.name(move), percent(rate), signed(lead), visits.toLocaleString("en"), then].forEach((text, column) => {
      row.children[column].textContent = text;
    });
    row.onpointerenter = row.onfocus = () => on.plan(line);
    row.onpointerleave = row.onblur = () => on.plan(null);
  });
}

const shown = new WeakMap();

/** Rebuild a list only when its items change, or it would lose the focus. */
function redraw(parent, items, make) {
  const before = shown.get(parent);
  if (before?.length === items.length && items.every((item, at) => item === before[at])) return;
  shown.set(parent, items);
  parent.replaceChildren(...items.map(make));
}
