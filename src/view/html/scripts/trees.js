// The call tree of each view of frames, which trees.h describes, and the switch between them.
import { stackOf } from "./boxes.js";
import { functionCosts } from "./costs.js";
import { button, byId, fill, make, titled } from "./dom.js";
import { NONE, hasPart, numbersPart, profile, readTree } from "./profile.js";
import { state, update } from "./state.js";
import { threadStates } from "./states.js";

// As in enum kept_frames.
const FRAME_VIEWS = [
  ["all", "Every frame: libraries, runtime and kernel too"],
  ["managed", "Only the functions of Python, JavaScript, Java and the like, each with the cost of what runs for it"],
  ["own", "Only your own functions, each with the cost of the libraries, runtime and kernel under it"],
];

/** @type {Map<string, {tree: import("./profile.js").Tree, nodes: Int32Array | null}>} `nodes` by stack */
const trees = new Map();

// The narrowest first.
export function offeredFrames() {
  return [...trees.keys()].reverse();
}

/** @param {string} frames @param {number} fn */
export function treeHas(frames, fn) {
  return Boolean(trees.get(frames)?.tree.fn.includes(fn));
}

export async function loadTrees() {
  const { fn, inlined, parent, end, holder } = profile, first = { fn, inlined, parent, end, holder };
  if (!hasPart("trees")) {
    trees.set(state.frames = profile.facts.frames, { tree: first, nodes: null });
    return;
  }
  const next = await numbersPart("trees"), treeCount = next(), length = next();
  let node = 0;
  Object.assign(state, { frames: FRAME_VIEWS[next()][0] });
  trees.set("all", { tree: first, nodes: Int32Array.from({ length }, () => node += next()) });
  while (trees.size < treeCount) {
    trees.set(FRAME_VIEWS[next()][0], { tree: readTree(next), nodes: Int32Array.from({ length }, next) });
  }
}

let treeInUse = "";

// Puts the state's tree into the profile, before anything is drawn.
export function useTree() {
  const { tree, nodes } = trees.get(state.frames) || {};
  if (treeInUse === state.frames) return;
  treeInUse = state.frames;
  Object.assign(profile, tree);
  for (const each of nodes ? [...profile.series, ...threadStates.waits.flat()] : []) {
    each.node = nodes?.[each.stack] ?? NONE;
  }
}

/**
 * The functions of one stack, and the view that has them: the present one, or all frames if that keeps none of them.
 * @param {{stack: number, node: number}} place
 */
export function tellingStack({ stack, node }) {
  const functions = stackOf(node), { tree, nodes } = trees.get("all") || {};
  const isEmpty = functions.length === 1 && profile.functions[functions[0]].symbol === "[other]";
  return isEmpty && nodes ? { functions: stackOf(nodes[stack], tree), frames: "all" } :
    { functions, frames: state.frames };
}

/**
 * The same function in the present tree, where it may be inlined or not; or NONE.
 * @param {number} fn
 */
function counterpart(fn) {
  const { samples } = functionCosts().total, { symbol, object } = profile.functions[fn] || {};
  return samples[fn] ? fn :
    profile.functions.findIndex((other, at) => samples[at] && other.symbol === symbol && other.object === object);
}

/** @param {string} frames */
function chooseFrames(frames) {
  if (frames === state.frames) return;
  state.frames = frames;
  useTree();
  update({ zoom: [], chosen: counterpart(state.chosen), focus: counterpart(state.focus), listing: "" });
}

export function nextFrames() {
  const offered = offeredFrames();
  chooseFrames(offered[(offered.indexOf(state.frames) + 1) % offered.length]);
}

export function drawFrames() {
  for (const choice of byId("frames").querySelectorAll("button")) {
    choice.setAttribute("aria-pressed", String(choice.textContent === state.frames));
  }
}

export function startFrames() {
  const hints = Object.fromEntries(FRAME_VIEWS), offered = offeredFrames();
  fill(byId("frames"), [make("span", "faint", "Frames"), ...offered.map(frames =>
    titled(button("", () => chooseFrames(frames), frames), hints[frames] + (offered.length > 1 ? " (v)" : "")))]);
  byId("frames").hidden = String(offered) === "all";
}
