// The flame graph's tree. A box is split into its children only when they are wide enough to draw, so the
// inverted tree, which can be far larger than the profile, is never built whole.
import { isShown, nodeCosts, shownCaller } from "./costs.js";
import { remembered } from "./dom.js";
import { NONE, profile } from "./profile.js";
import { state } from "./state.js";

/**
 * @typedef {object} Box
 * @property {number} key among its siblings
 * @property {number} fn NONE for the root
 * @property {boolean} inlined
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
 * @param {Box | null} parent @param {number} key
 * @returns {Box}
 */
function newBox(parent, key) {
  return { key, fn: key >> 1, inlined: key !== NONE && key % 2 === 1, weight: 0, samples: 0,
    depth: parent ? parent.depth + 1 : 0, parent, walkers: [], children: null };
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

/** @param {Visit} visit */
function visitStarts(visit) {
  const size = profile.fn.length;
  if (state.focus !== NONE) {
    outermost(0, size, node => isShown(node) && profile.fn[node] === state.focus, visit);
  } else if (!state.inverted) {
    outermost(0, size, isShown, visit);
  } else {
    nodeCosts().self.samples.forEach((samples, node) => {
      if (samples) visit(state.inlined ? node : profile.holder[node], node);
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
  const byKey = new Map();
  /** @type {Visit} */
  const visit = (node, source) => {
    // The focus is one box, whether its calls were inlined or not.
    const key = 2 * profile.fn[node] + (box.parent || state.focus === NONE ? profile.inlined[node] : 0);
    let child = byKey.get(key);
    if (!child) byKey.set(key, child = newBox(box, key));
    child.weight += costs.weight[source];
    child.samples += costs.samples[source];
    child.walkers.push(node, source);
  };
  if (box.parent) visitOnward(box, visit);
  else visitStarts(visit);
  box.walkers = [];
  box.children = [...byKey.values()].sort((a, b) => b.weight - a.weight || a.key - b.key);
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
 * The box at the end of a path of keys, or as far along it as there are samples.
 * @param {number[]} path
 */
export function boxAt(path) {
  let box = rootBox();
  for (const key of path) {
    const next = childrenOf(box).find(child => child.key === key);
    if (!next) break;
    box = next;
  }
  return box;
}

/** @param {Box} box */
export function pathOf(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) path.push(at.key);
  return path.reverse();
}
