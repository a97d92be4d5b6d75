// What a record draws on the board, beside labels. Lengths are in units of `STEP` to a line.

import { follow } from "./tree.js";

export const STEP = 100;

export const SHAPES = {
  CR: "M-24 0a24 24 0 1 0 48 0a24 24 0 1 0-48 0",
  SQ: "M-22-22h44v44h-44z",
  TR: "M0-29 25 15h-50z",
  MA: "M-20-20l40 40m0-40-40 40",
};

const HEAD = 32; // of an arrow
const SPREAD = 0.45; // radians between an arrow's shaft and each side of its head
const MOST_LINES = 500;

/** The paths of a node's arrows (AR) or lines (LN). */
export function lines(points, node, name) {
  return (node.props[name] ?? []).slice(0, MOST_LINES).flatMap((text) => {
    const ends = text.split(":").map((half) => points.fromSgf(half.trim()));
    if (ends.length !== 2 || ends.includes(points.pass) || ends[0] === ends[1]) return [];
    const [[x0, y0], [x, y]] = ends.map((point) => [points.colOf(point) * STEP, points.rowOf(point) * STEP]);
    const back = Math.atan2(y0 - y, x0 - x);
    const barb = (turn) => `${x + HEAD * Math.cos(back + turn)} ${y + HEAD * Math.sin(back + turn)}`;
    const head = name === "AR" ? `M${barb(SPREAD)}L${x} ${y}L${barb(-SPREAD)}` : "";
    return [`M${x0} ${y0}L${x} ${y}${head}`];
  });
}

/** The points that are dimmed (DD) or out of view (VW). Each holds until a later node sets it. */
export function dimmed(points, node) {
  const way = follow(node, (one) => one.parent);
  const [dim, seen] = ["DD", "VW"].map((name) => points.listed(way.find((one) => one.props[name])?.props[name] ?? []));
  for (let point = 0; seen.size && point < points.pass; point++) if (!seen.has(point)) dim.add(point);
  return [...dim];
}
