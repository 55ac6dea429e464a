// The flame graph's tree. A box is split into its children only when they are wide enough to draw, so the
// inverted tree, which can be far larger than the profile, is never built whole.
import { isShown, nodeCosts, shownCaller } from "./costs.js";
import { remembered } from "./dom.js";
import { NONE, hasPart, profile } from "./profile.js";
import { state } from "./state.js";

/**
 * @typedef {object} Box
 * @property {number} fn NONE for the root
 * @property {number} weight
 * @property {number} samples
 * @property {number} depth
 * @property {Box | null} parent
 * @property {number[]} walkers pairs: a node that the box stands for, and the node whose cost it brings
 * @property {Box[] | null} children heaviest first
 *
 * @typedef {(node: number, source: number) => void} Visit
 */

/**
 * @param {Box | null} parent @param {number} fn
 * @returns {Box}
 */
function newBox(parent, fn) {
  return { fn, weight: 0, samples: 0, depth: parent ? parent.depth + 1 : 0, parent, walkers: [], children: null };
}

/**
 * Visits the outermost nodes from `first` up to `end` that have samples and pass the test.
 * @param {number} first @param {number} end @param {(node: number) => boolean} test @param {Visit} visit
 */
function outermost(first, end, test, visit) {
  const { samples } = nodeCosts().total;
  for (let node = first; node < end;) {
    const passes = samples[node] > 0 && test(node);
    if (passes) visit(node, node);
    node = passes || !samples[node] ? profile.end[node] : node + 1;
  }
}

/**
 * Inverted, a sample starts at the function that it is charged to, so the first boxes are the column Self.
 * @param {Visit} visit
 */
function visitStarts(visit) {
  const size = profile.fn.length;
  if (state.focus !== NONE) {
    outermost(0, size, node => isShown(node) && profile.fn[node] === state.focus, visit);
  } else if (!state.inverted) {
    outermost(0, size, isShown, visit);
  } else {
    nodeCosts().self.samples.forEach((samples, node) => {
      if (samples) visit(profile.holder[node], node);
    });
  }
}

/** @param {Box} box @param {Visit} visit */
function visitOnward({ walkers }, visit) {
  for (let at = 0; at < walkers.length; at += 2) {
    const node = walkers[at];
    if (!state.inverted) outermost(node + 1, profile.end[node], isShown, visit);
    else if (isShown(shownCaller(node))) visit(shownCaller(node), walkers[at + 1]);
  }
}

/** @param {Box} box */
export function childrenOf(box) {
  if (box.children) return box.children;
  const costs = state.inverted && state.focus === NONE ? nodeCosts().self : nodeCosts().total;
  /** @type {Map<number, Box>} */
  const byFunction = new Map();
  /** @type {Visit} */
  const visit = (node, source) => {
    const fn = profile.fn[node];
    let child = byFunction.get(fn);
    if (!child) byFunction.set(fn, child = newBox(box, fn));
    child.weight += costs.weight[source];
    child.samples += costs.samples[source];
    child.walkers.push(node, source);
  };
  if (box.parent) visitOnward(box, visit);
  else visitStarts(visit);
  // A comparison works out the two sides of a box from them.
  if (!hasPart("diff")) box.walkers = [];
  box.children = [...byFunction.values()].sort((a, b) => b.weight - a.weight || a.fn - b.fn);
  return box.children;
}

export const rootBox = remembered(() => [nodeCosts(), state.inverted, state.inlined, state.focus], () => {
  const root = newBox(null, NONE);
  for (const child of childrenOf(root)) {
    root.weight += child.weight;
    root.samples += child.samples;
  }
  return root;
});

/**
 * The box at the end of a path of functions, or as far along it as there are samples.
 * @param {number[]} path
 */
export function boxAt(path) {
  let box = rootBox();
  for (const fn of path) {
    const next = childrenOf(box).find(child => child.fn === fn);
    if (!next) break;
    box = next;
  }
  return box;
}

/**
 * The functions from a node outward.
 * @param {number} node @param {import("./profile.js").Tree} [tree]
 */
export function stackOf(node, tree = profile) {
  const stack = [];
  for (; node !== NONE; node = tree.parent[node]) {
    if (isShown(node, tree)) stack.push(tree.fn[node]);
  }
  return stack;
}

/**
 * A heavy box of the function, found from the nodes, since most boxes have not been made. Null if there is none.
 * @param {number} fn
 */
export function boxOf(fn) {
  const { self, total } = nodeCosts(), { inverted, focus } = state;
  const starts = !inverted ? fn : focus, costs = starts === NONE ? self : total;
  const hasIt = new Uint8Array(profile.fn.length), wanted = inverted ? fn : focus;
  let best = NONE;
  for (let node = 0; node < hasIt.length; node++) {
    hasIt[node] = hasIt[profile.parent[node]] || Number(wanted === NONE || profile.fn[node] === wanted);
    const fits = starts === NONE ? hasIt[profile.holder[node]] : hasIt[node] && profile.fn[node] === starts;
    if (fits && costs.samples[node] && (best === NONE || costs.weight[node] > costs.weight[best])) best = node;
  }
  if (best === NONE) return null;
  const stack = stackOf(starts === NONE ? profile.holder[best] : best);
  const path = inverted ? stack.slice(0, stack.indexOf(fn) + 1) :
    stack.slice(0, focus === NONE ? stack.length : stack.lastIndexOf(focus) + 1).reverse();
  const box = [boxAt([fn]), boxAt(path)].filter(each => each.fn === fn).sort((a, b) => b.weight - a.weight)[0];
  return box || null;
}

/** @param {Box} box */
export function pathOf(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) path.push(at.fn);
  return path.reverse();
}
