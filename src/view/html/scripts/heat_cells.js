// The cells of the heat map. Time runs down a column and then on to the next, so a range is a run of cells.
//
// A cell is a whole number of slots. So the page needs no data for the map, and a cell's figure is that of its range.
import { isSpread, waitShare, waitStart } from "./costs.js";
import { roundNumber } from "./format.js";
import { profile } from "./profile.js";
import { found } from "./search.js";
import { state } from "./state.js";
import { RUNNING, STATE_NAMES, hasStates, threadStates } from "./states.js";

/**
 * @typedef {object} HeatGrid
 * @property {number} origin the slot at the top of the first column
 * @property {number} step the slots in a cell
 * @property {number} rows
 * @property {number} columns
 * @property {number} size the number of cells, of which the last column may lack some
 */

const MIN_COLUMN_NANOSECONDS = 1e9;
const MIN_HEAT_COLUMNS = 5;
const MIN_HEAT_ROWS = 10;
const MAX_HEAT_ROWS = 50;
const MAX_UNSAMPLED = 1e-4;

export function isLongRecording() {
  return profile.facts.duration >= MIN_HEAT_COLUMNS * MIN_COLUMN_NANOSECONDS;
}

/**
 * Covers what the timeline shows. A column is a second, or a round number of them.
 * @param {number} maxColumns @param {number} maxRows
 * @returns {HeatGrid}
 */
export function heatGrid(maxColumns, maxRows) {
  const { slotLength, slotCount } = profile.facts, [from, to] = state.stretch || [0, slotCount];
  const least = Math.max(MIN_COLUMN_NANOSECONDS, slotLength * Math.max(MIN_HEAT_ROWS, (to - from) / maxColumns));
  const slots = roundNumber(length => length >= least && length % slotLength === 0) / slotLength;
  let rows = Math.max(MIN_HEAT_ROWS, Math.min(MAX_HEAT_ROWS, Math.floor(maxRows)));
  while (slots % rows) rows--;
  const origin = from - from % slots, step = slots / rows, size = Math.ceil((to - origin) / step);
  return { origin, step, rows, columns: Math.ceil(size / rows), size };
}

/**
 * @param {HeatGrid} grid @param {number} one a cell @param {number} other
 * @returns {import("./state.js").Slots} of those two and all between them
 */
export function heatSlots({ origin, step }, one, other) {
  return [origin + Math.min(one, other) * step,
    Math.min(profile.facts.slotCount, origin + (Math.max(one, other) + 1) * step)];
}

// All of wall-time is the same at every moment, so without a choice the map has the running time.
export function heatState() {
  return hasStates(state.event) && state.threadState < 0 && !state.onPath ? RUNNING : state.threadState;
}

/**
 * A segment's time in the map's state, and on the critical path if only that is shown.
 * @param {import("./states.js").Segment} segment
 */
function heatTime({ parts }) {
  const wanted = heatState(), first = state.onPath ? STATE_NAMES.length : 0;
  return parts.reduce((sum, time, at) =>
    sum + (at >= first && (wanted < 0 || at % STATE_NAMES.length === wanted) ? time : 0), 0);
}

/**
 * A sample of wall-time only says that its time lies somewhere in its window, but a thread's segments say where. They
 * know no stacks, so they serve only if the samples have all of their time.
 * @param {HeatGrid} grid @param {number} track @param {number} sampled @param {Float64Array} weight
 * @returns {boolean} whether they did
 */
function addSegments({ origin, step, size }, track, sampled, weight) {
  const segments = threadStates.segments[track], length = step * profile.facts.slotLength;
  const whole = segments.reduce((sum, segment) => sum + heatTime(segment), 0);
  if (Math.abs(whole - sampled) > whole * MAX_UNSAMPLED) return false;
  for (const segment of segments) {
    const [start, end] = [segment.start, segment.end].map(time => time / length - origin / step);
    const time = heatTime(segment);
    for (let at = Math.max(0, Math.floor(start)); time && at < end && at < size; at++) {
      weight[at] += time * (Math.min(end, at + 1) - Math.max(start, at)) / (end - start);
    }
  }
  return true;
}

/**
 * What the chosen event, threads and state cost in each cell. During a search, only the stacks that match count.
 * @param {HeatGrid} grid
 * @returns {import("./costs.js").Costs}
 */
export function heatCosts(grid) {
  const { origin, step, size } = grid, costs = { weight: new Float64Array(size), samples: new Float64Array(size) };
  const weights = state.onPath ? profile.pathWeight : profile.weight, tracks = new Set(state.tracks);
  const search = found(), spreads = isSpread(), wanted = heatState();
  const chosen = profile.series.filter(({ track, node, threadState }) =>
    profile.facts.tracks[track].event === state.event && (!tracks.size || tracks.has(track)) &&
    (wanted < 0 || threadState === wanted) && (!search || search.nodes[node]));
  const sums = profile.facts.tracks.map(() => 0);
  for (const { track, first, end } of hasStates(state.event) ? chosen : []) {
    for (let cell = first; cell < end; cell++) sums[track] += weights[cell];
  }
  const isAdded = sums.map((sum, track) => sum > 0 && addSegments(grid, track, sum, costs.weight));
  for (const { first, end } of chosen.filter(({ track }) => !isAdded[track])) {
    for (let cell = first; cell < end; cell++) {
      const last = Math.floor((profile.slot[cell] - origin) / step);
      const start = spreads ? Math.floor((waitStart(cell) - origin) / step) : last;
      for (let at = Math.max(0, start); at <= last && at < size; at++) {
        const share = spreads ? waitShare(cell, origin + at * step, origin + (at + 1) * step) : 1;
        costs.weight[at] += share * weights[cell];
        costs.samples[at] += profile.samples[cell];
      }
    }
  }
  return costs;
}
