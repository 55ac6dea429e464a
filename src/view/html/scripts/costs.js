// What the chosen event, threads and time cost, by node and by function. Shares are of periods, as in `report`.
import { remembered } from "./dom.js";
import { byteSize, count, counted, duration } from "./format.js";
import { NONE, profile } from "./profile.js";
import { state } from "./state.js";
import { RUNNING, STATE_NAMES, hasStates, timeBetween } from "./states.js";

/** @typedef {{weight: Float64Array, samples: Float64Array}} Costs */

/**
 * @param {number} size
 * @returns {Costs}
 */
function noCosts(size) {
  return { weight: new Float64Array(size), samples: new Float64Array(size) };
}

/** @param {Costs} sums @param {number} to @param {Costs} costs @param {number} from */
function addCost(sums, to, costs, from) {
  sums.weight[to] += costs.weight[from];
  sums.samples[to] += costs.samples[from];
}

/**
 * A wait is sampled when it ends, and reaches back from there. One that began before the timeline is squeezed into it.
 * @param {number} cell @param {number} from @param {number} to
 * @returns {number} the share of the cell's waits that lies in those slots
 */
export function waitShare(cell, from, to) {
  const end = profile.slot[cell] + 1, start = waitStart(cell);
  return Math.max(0, Math.min(end, to) - Math.max(start, from)) / (end - start);
}

/** @param {number} cell */
export function waitStart(cell) {
  if (profile.firstSlot.length && profile.facts.events[state.event].isWall) return profile.firstSlot[cell];
  return Math.max(0, profile.slot[cell] + 1 - Math.max(1, profile.weight[cell] / profile.facts.slotLength));
}

// Whether the event's samples reach back in time.
export function isSpread() {
  const { isWait, isWall } = profile.facts.events[state.event];
  return isWait || isWall;
}

/**
 * A sample of wall-time can reach back over other states, as one of running time does over a long wait.
 * @param {import("./profile.js").Series} series @param {number} cell @param {number} from @param {number} to
 */
function stateShare({ track, threadState }, cell, from, to) {
  const even = waitShare(cell, from, to), start = waitStart(cell), end = profile.slot[cell] + 1;
  if (even === 0 || even === 1 || !hasStates(state.event)) return even;
  const { slotLength } = profile.facts, whole = timeBetween(track, threadState, start * slotLength, end * slotLength);
  const part = timeBetween(track, threadState, Math.max(start, from) * slotLength, Math.min(end, to) * slotLength);
  return whole ? part / whole : even;
}

/**
 * Visits each cell that the range and the critical path leave, with the part of its weight that they leave.
 * @param {import("./profile.js").Series} series @param {(cell: number, weight: number) => void} visit
 */
function visitCells(series, visit) {
  const { first, end } = series, { slot } = profile, weight = state.onPath ? profile.pathWeight : profile.weight;
  const [from, to] = state.range || [0, Infinity], spreads = state.range && isSpread();
  for (let cell = first; cell < end; cell++) {
    const share = spreads ? stateShare(series, cell, from, to) : Number(from <= slot[cell] && slot[cell] < to);
    if (share && (weight[cell] || !state.onPath)) visit(cell, share * weight[cell]);
  }
}

// By track, whichever threads are chosen. With states, it is the time in the chosen one, or else running.
export const trackCosts = remembered(() => [state.event, state.range, state.threadState, state.onPath], () => {
  const costs = noCosts(profile.facts.tracks.length), wanted = state.threadState === NONE ? RUNNING : state.threadState;
  for (const series of profile.series) {
    const { track, threadState } = series;
    if (profile.facts.tracks[track].event !== state.event) continue;
    if (hasStates(state.event) && threadState !== wanted) continue;
    visitCells(series, (cell, weight) => {
      costs.weight[track] += weight;
      costs.samples[track] += profile.samples[cell];
    });
  }
  return costs;
});

const costChoices = () => [profile.fn, state.event, state.range, state.tracks, state.threadState, state.onPath];

export const nodeCosts = remembered(costChoices, () => {
  const { samples, parent } = profile, byState = STATE_NAMES.map(() => 0);
  const wanted = profile.facts.tracks.map(track => track.event === state.event && !state.tracks.length);
  const self = noCosts(parent.length), all = { weight: 0, samples: 0 };
  for (const track of state.tracks) wanted[track] = true;
  for (const series of profile.series) {
    const { track, node, threadState } = series;
    if (!wanted[track]) continue;
    visitCells(series, (cell, weight) => {
      byState[threadState] += weight;
      if (state.threadState !== NONE && state.threadState !== threadState) return;
      self.weight[node] += weight;
      self.samples[node] += samples[cell];
    });
  }
  const total = { weight: self.weight.slice(), samples: self.samples.slice() };
  for (let node = parent.length; node--;) {
    all.weight += self.weight[node];
    all.samples += self.samples[node];
    if (parent[node] !== NONE) addCost(total, parent[node], total, node);
  }
  return { self, total, all, byState };
});

/**
 * The stack and state in which a thread spent most of those slots.
 * @param {number} thread a track @param {number} from @param {number} to
 */
export function heaviestNode(thread, from, to) {
  let most = { stack: NONE, node: NONE, threadState: NONE, weight: 0 };
  for (const { track, stack, node, threadState, first, end } of profile.series) {
    let weight = 0;
    if (track !== thread) continue;
    for (let cell = first; cell < end; cell++) weight += profile.weight[cell] * waitShare(cell, from, to);
    if (weight > most.weight) most = { stack, node, threadState, weight };
  }
  return most.weight ? most : null;
}

/** @param {number} node @param {import("./profile.js").Tree} [tree] */
export function isShown(node, tree = profile) {
  return tree.fn[node] !== NONE && (state.inlined || !tree.inlined[node]);
}

/**
 * Adds up the nodes by the function that `group` gives each. A sample counts once for a function, also in recursion.
 * @param {(node: number) => number} group
 */
function totalsBy(group) {
  const { total } = nodeCosts();
  const sums = noCosts(profile.functions.length), countedUntil = new Int32Array(profile.functions.length);
  for (let node = 0; node < profile.fn.length; node++) {
    const fn = total.samples[node] && isShown(node) ? group(node) : NONE;
    if (fn === NONE || node < countedUntil[fn]) continue;
    addCost(sums, fn, total, node);
    countedUntil[fn] = profile.end[node];
  }
  return sums;
}

// As in `report`, a sample in inlined code is charged to the function that holds that code.
export const functionCosts = remembered(() => [nodeCosts(), state.inlined], () => {
  const nodes = nodeCosts(), self = noCosts(profile.functions.length);
  for (let node = 0; node < profile.fn.length; node++) {
    if (profile.fn[node] !== NONE) addCost(self, profile.fn[profile.holder[node]], nodes.self, node);
  }
  return { self, total: totalsBy(node => profile.fn[node]) };
});

/** @param {number} node */
export function shownCaller(node) {
  return state.inlined ? profile.parent[node] : profile.holder[profile.parent[node]];
}

/** @param {number} fn */
export function neighbours(fn) {
  return {
    callers: totalsBy(node => profile.fn[node] === fn ? profile.fn[shownCaller(node)] : NONE),
    callees: totalsBy(node => profile.fn[shownCaller(node)] === fn ? profile.fn[node] : NONE),
  };
}

/**
 * The functions that have any of these costs, heaviest first.
 * @param {Costs} costs
 */
export function ranked({ weight, samples }) {
  return [...samples.keys()].filter(fn => samples[fn]).sort((a, b) => weight[b] - weight[a] || a - b);
}

export function sampleNoun() {
  const { isWait, isCall } = profile.facts.events[state.event];
  return isWait ? "wait" : isCall ? "call" : "sample";
}

/**
 * In the event's unit.
 * @param {number} weight
 */
export function amount(weight) {
  const { unit } = profile.facts.events[state.event];
  return unit === "nanoseconds" ? duration(weight) : unit === "bytes" ? byteSize(weight) : count(weight);
}

/**
 * The samples of wall-time are not counted: one wait can be several, and one can stand for many waits.
 * @param {number} weight @param {number} samples
 */
export function costText(weight, samples) {
  const event = profile.facts.events[state.event];
  const sum = event.unit ? amount(weight) : event.weight ? `${event.weight} ${amount(weight)}` :
    `${amount(weight)} events`;
  if (event.isWall) return sum;
  return (weight === samples && !event.weight ? "" : `${sum} · `) + counted(samples, sampleNoun());
}
