// Draws the timeline's rows as the states of their threads. A column of pixels shows how its time divides.
import { freshContext, shades, themeValue } from "./dom.js";
import { NONE } from "./profile.js";
import { state } from "./state.js";
import { BLOCKED, SHOWN_STATES, STATE_NAMES, threadStates } from "./states.js";

const PARTS = 2 * STATE_NAMES.length;
const PATH_PIXELS = 3;
const FADED = 0.2;
// Less is an error of rounding.
const MIN_THREADS = 1e-6;

/**
 * For each column and each part of a segment, how many of the threads were in it on average.
 * @param {number[]} tracks @param {number[]} times the first, and the one after the last @param {number} columns
 */
function addUpColumns(tracks, [from, to], columns) {
  const sums = new Float64Array((columns + 2) * PARTS), scale = columns / (to - from);
  /** @param {number} x @param {number} part @param {number} threads that are added from there on */
  const step = (x, part, threads) => {
    const column = Math.floor(x);
    sums[column * PARTS + part] += threads * (column + 1 - x);
    sums[(column + 1) * PARTS + part] += threads * (x - column);
  };
  for (const track of tracks) {
    for (const { start, end, parts } of threadStates.segments[track]) {
      if (end <= from || start >= to) continue;
      parts.forEach((time, part) => {
        if (!time) return;
        step(Math.max(0, start - from) * scale, part, time / (end - start));
        step((Math.min(to, end) - from) * scale, part, -time / (end - start));
      });
    }
  }
  for (let at = PARTS; at < sums.length; at++) sums[at] += sums[at - PARTS];
  return sums.subarray(0, columns * PARTS);
}

/** @param {Float64Array} sums @param {number[]} parts */
function peakOf(sums, parts) {
  let most = 1;
  for (let at = 0; at < sums.length; at += PARTS) {
    most = Math.max(most, parts.reduce((sum, part) => sum + sums[at + part], 0));
  }
  return most;
}

/**
 * Neighbouring columns that look alike are drawn as one.
 * @param {CanvasRenderingContext2D} context @param {number} columns
 * @param {(column: number) => number} top @param {(column: number) => number} height
 */
function fillColumns(context, columns, top, height) {
  for (let first = 0, end = 1; first < columns; first = end++) {
    while (end < columns && height(end) === height(first) && top(end) === top(first)) end++;
    if (height(first)) context.fillRect(first, top(first), end - first, height(first));
  }
}

/**
 * Stacks the parts from the bottom up. However little of one there is, it shows.
 * @param {CanvasRenderingContext2D} context @param {Float64Array} sums @param {number[]} parts
 * @param {number} bottom @param {number} room
 */
function stackParts(context, sums, parts, bottom, room) {
  const columns = sums.length / PARTS, scale = room / peakOf(sums, parts);
  const tops = new Float64Array(columns).fill(bottom);
  for (const part of parts) {
    const threadState = part % STATE_NAMES.length, isOnPath = part >= STATE_NAMES.length;
    const heights = tops.map((top, column) => {
      const threads = sums[column * PARTS + part];
      return threads < MIN_THREADS ? 0 : Math.min(Math.max(1, Math.round(threads * scale)), top - bottom + room);
    });
    heights.forEach((height, column) => tops[column] -= height);
    context.fillStyle = shades(`state-${STATE_NAMES[threadState]}`)(0, 0);
    context.globalAlpha = (state.onPath && !isOnPath) || ![NONE, threadState].includes(state.threadState) ? FADED : 1;
    fillColumns(context, columns, column => tops[column], column => heights[column]);
  }
  context.globalAlpha = 1;
}

/**
 * A row of several threads leaves out the blocked ones, which are most. That of the path has only what is on it.
 * @param {HTMLElement} row @param {number[]} tracks @param {number[]} times @param {number} width
 * @param {boolean} [isPath]
 */
export function drawStateRow(row, tracks, times, width, isPath) {
  const height = Math.round(row.clientHeight * devicePixelRatio), line = Math.round(PATH_PIXELS * devicePixelRatio);
  const context = freshContext(/** @type {HTMLCanvasElement} */ (row.children[1]), width, row.clientHeight);
  const columns = context.canvas.width, sums = addUpColumns(tracks, times, columns);
  const shown = SHOWN_STATES.filter(threadState => isPath || tracks.length === 1 || threadState !== BLOCKED);
  const onPath = SHOWN_STATES.map(threadState => STATE_NAMES.length + threadState);
  context.resetTransform();
  stackParts(context, sums, isPath ? onPath : shown.flatMap(each => [STATE_NAMES.length + each, each]),
    height - 2 * line, height - 3 * line);
  if (isPath || tracks.length > 1) return;
  const lines = Array.from({ length: columns }, (_, column) =>
    Math.ceil(line * onPath.reduce((sum, part) => sum + sums[column * PARTS + part], -MIN_THREADS)));
  context.fillStyle = themeValue("text");
  fillColumns(context, columns, () => height - 2 * line, column => lines[column]);
}
