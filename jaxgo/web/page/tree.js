// The nodes of a game. Each has its SGF properties (`props`), `parent`, `children` and `depth`.

export const PLAYED = ["AE", "AB", "AW", "B", "W", "PL"]; // all that changes a position

export const moverOf = (node) => ["W", "B"].find((colour) => colour in node.props);
export const isBare = (node) => !node.children.length && !Object.keys(node.props).length;

export function grown(parent, facts) {
  const node = { ...facts, parent, children: [], depth: parent ? parent.depth + 1 : 0 };
  parent?.children.push(node);
  return node;
}

export function follow(first, next) {
  const nodes = [];
  for (let node = first; node; node = next(node)) nodes.push(node);
  return nodes;
}

/** Nodes as a list for JSON, in which each has its parent's number. */
export function flat(order, factsOf) {
  const numbers = new Map(order.map((node, number) => [node, number]));
  return order.map((node) => ({ parent: numbers.get(node.parent) ?? -1, ...factsOf(node) }));
}
