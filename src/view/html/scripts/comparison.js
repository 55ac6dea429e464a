// Two builds compared: the rows of `diff`, and the two sides of each node and box. comparison.c describes the data.
//
// A box is as wide as both sides together, so what has vanished is as easy to see as what is new. As in the SVG, only
// a change that the table flags has colour: full in the function's own box, and pale in those that lead to it.
import { boxAt, boxOf, childrenOf, stackOf } from "./boxes.js";
import { amount } from "./costs.js";
import { remembered, themeValue } from "./dom.js";
import { NONE, jsonPart, profile } from "./profile.js";
import { isDark, state } from "./state.js";

/**
 * @typedef {{before: number, after: number}} Pair
 * @typedef {Pair & {change: number}} Change the change is without the drift
 * @typedef {Change & {verdict: string, percent?: number, noise?: number, before_samples?: number,
 *                     after_samples?: number, mostly?: string, states?: Record<string, Pair>}} Judged
 * @typedef {{event: string, before: string[], after: string[], drift: number, total: Judged, elapsed?: Judged,
 *            idle?: Pair, functions: Judged[]}} DiffResult
 * @typedef {Change & {waiting: number, flagged: number}} Sides `waiting` is the part of `after` that does not drift,
 *   and `flagged` that of `change` which lies in flagged functions and goes their way
 * @typedef {import("./boxes.js").Box} ComparedBox
 */

/** @type {(keyof Sides)[]} */
const SIDE_FIELDS = ["before", "after", "waiting", "change", "flagged"];
const [SIDE_BEFORE, SIDE_AFTER_WAITING] = [0, 2];
/** @type {Record<string, number>} */
const DIRECTIONS = { slower: 1, faster: -1 };

export const comparison = {
  result: /** @type {DiffResult} */ ({}),
  /** @type {number[]} */
  rows: [],
  /** @type {number[]} */
  drifts: [],
  children: false,
  hasDrift: false,
  /** @type {Record<string, string>} */
  words: {},
  summary: "",
  regression: "",
};

// For each node its SIDE_FIELDS: where stacks end there, of the samples that are charged to it, and with its callees.
const nodeSides = { self: new Float64Array(0), charged: new Float64Array(0), total: new Float64Array(0) };

/** @param {number} fn @returns {Judged | undefined} */
export function judgedOf(fn) {
  return comparison.result.functions[comparison.rows[fn]];
}

/**
 * 1 if the function is flagged as slower, -1 as faster, and else 0.
 * @param {number} fn
 */
export function directionOf(fn) {
  return DIRECTIONS[judgedOf(fn)?.verdict || ""] || 0;
}

/** @param {Pair & {waiting: number}} sides @param {number} fn whose drift applies */
function changeWithoutDrift({ before, after, waiting }, fn) {
  return (after - waiting) / (comparison.drifts[comparison.rows[fn]] || comparison.result.drift) + waiting - before;
}

/** @returns {Sides} */
function noSides() {
  return { before: 0, after: 0, waiting: 0, change: 0, flagged: 0 };
}

/** @param {Sides} sum @param {Float64Array} all @param {number} node */
function addSides(sum, all, node) {
  SIDE_FIELDS.forEach((field, at) => sum[field] += all[node * SIDE_FIELDS.length + at]);
  return sum;
}

/** @param {Float64Array} all @param {number} node @param {Sides} sides */
function addToNode(all, node, sides) {
  SIDE_FIELDS.forEach((field, at) => all[node * SIDE_FIELDS.length + at] += sides[field]);
}

// Afterwards the page has one track, whose weights are the widths.
function addUpSides() {
  const { before, after, drift } = comparison.result, { fn, holder, parent, weight } = profile;
  const [self, charged, total] = [0, 0, 0].map(() => new Float64Array(fn.length * SIDE_FIELDS.length));
  for (const series of profile.series) {
    const part = profile.facts.tracks[series.track].tid, sides = noSides();
    const cost = weight[series.first] / (part === SIDE_BEFORE ? before : after).length;
    sides[part === SIDE_BEFORE ? "before" : "after"] = cost;
    sides.waiting = part === SIDE_AFTER_WAITING ? cost : 0;
    sides.change = changeWithoutDrift(sides, comparison.children ? NONE : fn[holder[series.node]]);
    addToNode(self, series.node, sides);
    addToNode(charged, holder[series.node], sides);
    weight[series.first] = part === SIDE_BEFORE || sides.waiting ? cost : cost / drift;
    series.track = 0;
  }
  profile.facts.tracks.length = 1;
  for (let node = fn.length; node--;) {
    const { change } = addSides(noSides(), self, node), { change: whole } = addSides(noSides(), charged, holder[node]);
    if (!comparison.children && whole * directionOf(fn[holder[node]]) > 0) {
      addToNode(self, node, { ...noSides(), flagged: change });
      addToNode(charged, holder[node], { ...noSides(), flagged: change });
    }
    addToNode(total, node, addSides(noSides(), self, node));
    if (parent[node] !== NONE) addToNode(total, parent[node], addSides(noSides(), total, node));
  }
  Object.assign(nodeSides, { self, charged, total });
}

export async function loadComparison() {
  Object.assign(comparison, await jsonPart("diff"));
  profile.facts.events.forEach((event, at) => event.isHidden = at !== state.event);
  addUpSides();
}

/** @type {WeakMap<ComparedBox, Sides & {own: number}>} */
const sidesByBox = new WeakMap();

/**
 * @param {ComparedBox} box
 * @returns {Sides & {own: number}} `own` is the flagged change in the box's own function
 */
export function boxSides(box) {
  const known = sidesByBox.get(box);
  if (known) return known;
  const sides = { ...noSides(), own: 0 }, charged = noSides(), isSelf = state.inverted && state.focus === NONE;
  for (const child of box.parent ? [] : childrenOf(box)) {
    for (const field of SIDE_FIELDS) sides[field] += boxSides(child)[field];
  }
  for (let at = 1; at < box.walkers.length; at += 2) {
    addSides(sides, isSelf ? nodeSides.self : nodeSides.total, box.walkers[at]);
    addSides(charged, isSelf ? nodeSides.self : nodeSides.charged, box.walkers[at]);
  }
  if (comparison.children && box.parent) {
    sides.change = changeWithoutDrift(sides, box.fn);
    sides.own = sides.change * directionOf(box.fn) > 0 ? sides.change : 0;
  } else if (!state.inverted || box.depth === 1) {
    sides.own = charged.flagged;
  }
  sidesByBox.set(box, sides);
  return sides;
}

/**
 * The function's box in which it changed the most, or else a heavy one.
 * @param {number} fn
 */
export function mostChangedBox(fn) {
  let best = NONE, most = 0;
  for (let node = 0; node < profile.fn.length; node++) {
    if (profile.fn[node] !== fn) continue;
    const { change } = addSides(noSides(), comparison.children ? nodeSides.total : nodeSides.charged, node);
    if (Math.abs(change) > most) [best, most] = [node, Math.abs(change)];
  }
  const box = boxAt(state.inverted || state.focus !== NONE ? [fn] : stackOf(best).reverse());
  return box.fn === fn ? box : boxOf(fn);
}

/**
 * The function's compared cost by its callers, the largest change first. In recursion the outermost call counts.
 * @param {number} fn
 * @returns {[number, Change][]}
 */
export function changesByCaller(fn) {
  /** @type {Map<number, Sides>} */
  const callers = new Map();
  for (let node = 0; node < profile.fn.length; node++) {
    if (profile.fn[node] !== fn) continue;
    const caller = profile.fn[profile.holder[profile.parent[node]]], sides = callers.get(caller) || noSides();
    callers.set(caller, addSides(sides, comparison.children ? nodeSides.total : nodeSides.charged, node));
    sides.change = changeWithoutDrift(sides, fn);
    if (comparison.children) node = profile.end[node] - 1;
  }
  return [...callers].filter(([caller, { before, after }]) => caller !== NONE && before + after > 0)
    .sort(([, a], [, b]) => Math.abs(b.change) - Math.abs(a.change));
}

/** @param {number} change */
export function signedAmount(change) {
  return (Math.round(change) < 0 ? "−" : "+") + amount(Math.abs(change));
}

/** @param {Change} sides */
export function percentChange({ before, after, change }) {
  if (!before || !after) return before ? "gone" : "new";
  const size = Math.abs(100 * change / before).toFixed(1);
  return `${change < 0 && Number(size) ? "−" : "+"}${size}%`;
}

/** @param {Pair} pair */
export function pairText({ before, after }) {
  return `${amount(before)} → ${amount(after)}`;
}

const changeColours = remembered(() => [isDark()], () =>
  ["unflagged", "slower", "faster"].map(name => themeValue(name).split(" ").map(parseFloat)));

/**
 * Full colour is a change by half.
 * @param {ComparedBox} box
 */
export function changeColour(box) {
  const { own, flagged } = boxSides(box), change = own || flagged, [plain, slower, faster] = changeColours();
  const strength = Math.min(1, 4 * Math.abs(change) / box.weight);
  const [hue, saturation, lightness] = Math.abs(change) < 1e-6 * box.weight ? plain : change > 0 ? slower : faster;
  const part = own ? 0.65 + 0.35 * strength : 0.12 + 0.18 * strength;
  const boost = hue === plain[0] || own || isDark() ? 0 : 20;
  const mix = (/** @type {number} */ from, /** @type {number} */ to) => from + part * (to - from);
  return `hsl(${hue} ${mix(plain[1], saturation) + boost}% ${mix(plain[2], lightness)}%)`;
}
