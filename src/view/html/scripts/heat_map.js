// The heat map of time, which shows bursts, pauses and what repeats. Dragging or the arrow keys choose the range.
import { amount, costText } from "./costs.js";
import { byId, fill, freshContext, make, remembered, snap, themeValue } from "./dom.js";
import { duration, roundNumber } from "./format.js";
import { heatCosts, heatGrid, heatSlots, heatState } from "./heat_cells.js";
import { profile } from "./profile.js";
import { found } from "./search.js";
import { state, update } from "./state.js";
import { STATE_NAMES } from "./states.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { offeredViews, showView } from "./views.js";

// In pixels. The axes are at the left and on top.
const HEAT_LEFT = 60;
const HEAT_TOP = 20;
const MIN_CELL_PIXELS = 3;
const MAX_CELL_WIDTH = 64;
const COLUMN_TICK_PIXELS = 64;
const ROW_TICK_PIXELS = 36;

/** @type {{anchor: number, head: number, range: unknown, grid: unknown} | null} the ends of a range made here */
let heatEnds = null;

const heatLayout = remembered(() => [byId("heat").clientWidth, byId("heat").clientHeight, state.stretch], () => {
  const width = Math.max(1, byId("heat").clientWidth - HEAT_LEFT - 2);
  const height = Math.max(1, byId("heat").clientHeight - HEAT_TOP - 2);
  const grid = heatGrid(Math.max(1, width / MIN_CELL_PIXELS), height / MIN_CELL_PIXELS);
  return { ...grid, cellWidth: Math.min(MAX_CELL_WIDTH, width / grid.columns), cellHeight: height / grid.rows };
});

const heatChoices = () => [heatLayout(), state.event, state.tracks, heatState(), state.onPath, found()];

const shownHeat = remembered(heatChoices, () => {
  const costs = heatCosts(heatLayout());
  return { ...costs, most: costs.weight.reduce((most, weight) => Math.max(most, weight), 0) };
});

/** @param {number} column @param {number} row @returns {[number, number]} */
function heatCorner(column, row) {
  return [snap(HEAT_LEFT + column * heatLayout().cellWidth), snap(HEAT_TOP + row * heatLayout().cellHeight)];
}

/** @param {CanvasRenderingContext2D} context */
function paintHeatAxes(context) {
  const { origin, step, rows, columns, cellWidth, cellHeight } = heatLayout(), { slotLength } = profile.facts;
  const across = roundNumber(number => number * cellWidth >= COLUMN_TICK_PIXELS), first = origin / step / rows;
  const down = roundNumber(number => number * cellHeight >= ROW_TICK_PIXELS), cell = step * slotLength;
  Object.assign(context, { font: `11px ${themeValue("sans")}`, fillStyle: themeValue("faint"), textBaseline: "top" });
  for (let column = (across - first % across) % across; column < columns; column += across) {
    const [x] = heatCorner(column, 0), text = duration((first + column) * rows * cell, rows * cell);
    context.fillRect(x, 4, 1, HEAT_TOP - 6);
    if (x + 4 + context.measureText(text).width <= byId("heat").clientWidth) context.fillText(text, x + 4, 4);
  }
  context.textAlign = "right";
  for (let row = 0; row < rows && (rows - row) * cellHeight > 11; row += down) {
    context.fillText(row ? `+${duration(row * cell, down * cell)}` : "+0", HEAT_LEFT - 5, heatCorner(0, row)[1]);
  }
}

// From the least weight that is not 0 to the greatest, through the theme's three colours.
function heatColours() {
  const stops = ["cool", "warm", "hot"].map(name => themeValue(name).split(" ").map(Number));
  return (/** @type {number} */ part) => {
    const [from, to] = stops.slice(Number(part > 0.5)), way = 2 * part - Number(part > 0.5);
    return `rgb(${from.map((level, at) => Math.round(level + way * (to[at] - level)))})`;
  };
}

/** @returns {[number, number] | null} the cells that the range touches: the first, and the one after the last */
function cellsInRange() {
  const { origin, step, size } = heatLayout();
  return state.range && [Math.max(0, Math.floor((state.range[0] - origin) / step)),
    Math.min(size, Math.ceil((state.range[1] - origin) / step))];
}

/** @param {CanvasRenderingContext2D} context @param {number} first @param {number} end */
function outlineCells(context, first, end) {
  const { rows } = heatLayout(), isIn = (/** @type {number} */ at) => first <= at && at < end;
  context.fillStyle = themeValue("accent");
  for (let at = first; at < end; at++) {
    const column = Math.floor(at / rows), row = at % rows;
    const [left, top] = heatCorner(column, row), [right, bottom] = heatCorner(column + 1, row + 1);
    if (!row || at === first) context.fillRect(left - 1, top - 1, right - left + 2, 2);
    if (row === rows - 1 || at === end - 1) context.fillRect(left - 1, bottom - 1, right - left + 2, 2);
    if (!isIn(at - rows)) context.fillRect(left - 1, top, 2, bottom - top);
    if (!isIn(at + rows)) context.fillRect(right - 1, top, 2, bottom - top);
  }
}

function paintHeat() {
  const { rows, size, cellWidth, cellHeight } = heatLayout(), { weight, most } = shownHeat(), colour = heatColours();
  const canvas = /** @type {HTMLCanvasElement} */ (byId("heat-cells")), [first, end] = cellsInRange() || [0, size];
  const context = freshContext(canvas, byId("heat").clientWidth, byId("heat").clientHeight), idle = themeValue("panel");
  const gap = Math.min(cellWidth, cellHeight) >= 7 ? 1 : 0;
  paintHeatAxes(context);
  for (let at = 0; at < size; at++) {
    const column = Math.floor(at / rows), [left, top] = heatCorner(column, at % rows);
    const [right, bottom] = heatCorner(column + 1, at % rows + 1);
    context.globalAlpha = first <= at && at < end ? 1 : 0.45;
    context.fillStyle = weight[at] ? colour(weight[at] / most) : idle;
    context.fillRect(left, top, right - left - gap, bottom - top - gap);
  }
  context.globalAlpha = 1;
  if (state.range) outlineCells(context, first, end);
  byId("heat-scale").style.background = `linear-gradient(90deg, ${[0, 0.25, 0.5, 0.75, 1].map(colour)})`;
}

export function drawHeatMap() {
  const { step, rows } = heatLayout(), { most } = shownHeat(), cell = step * profile.facts.slotLength;
  const kinds = [STATE_NAMES[heatState()], found() && "matches"].filter(Boolean).join(", ");
  fill(byId("heat-about"), [`A column is ${duration(rows * cell, rows * cell)}, and a cell ${duration(cell, cell)}. `,
    state.range ? `Enter shows the range in the ${offeredViews()[0].title.toLowerCase()}.` :
      "Drag, or use the arrow keys and Shift, to choose a range."]);
  fill(byId("heat-most"), [most ? amount(most) : "nothing", kinds && ` (${kinds})`]);
  paintHeat();
}

/** @param {MouseEvent} event @returns {{at: number, isInside: boolean}} the nearest cell */
function heatCellAt({ clientX, clientY }) {
  const { rows, columns, size, cellWidth, cellHeight } = heatLayout(), { x, y } = byId("heat").getBoundingClientRect();
  const column = Math.floor((clientX - x - HEAT_LEFT) / cellWidth);
  const row = Math.floor((clientY - y - HEAT_TOP) / cellHeight);
  const at = Math.max(0, Math.min(columns - 1, column)) * rows + Math.max(0, Math.min(rows - 1, row));
  return { at: Math.min(size - 1, at), isInside: column >= 0 && at === column * rows + row && at < size };
}

/** @param {MouseEvent} event */
function describeHeat(event) {
  const { at, isInside } = heatCellAt(event), { weight, samples } = shownHeat(), { slotLength } = profile.facts;
  if (!isInside || event.buttons) return hideTooltip();
  const { step } = heatLayout();
  const times = heatSlots(heatLayout(), at, at).map(slot => duration(slot * slotLength, step * slotLength));
  return showTooltip(event, [make("b", "", times.join(" to ")),
    make("p", "", weight[at] ? costText(weight[at], samples[at]) : "Nothing")]);
}

function rangeEnds() {
  const [first, end] = cellsInRange() || [0, 0];
  if (heatEnds?.range === state.range && heatEnds.grid === heatLayout()) return heatEnds;
  return first < end ? { anchor: first, head: end - 1 } : null;
}

/** @param {number} anchor @param {number} head @param {string} gesture */
function chooseCells(anchor, head, gesture) {
  const range = heatSlots(heatLayout(), anchor, head);
  heatEnds = { anchor, head, range, grid: heatLayout() };
  update({ range }, gesture);
}

/** @param {PointerEvent} start */
function dragHeat(start) {
  const area = byId("heat"), { at, isInside } = heatCellAt(start), gesture = `heat ${start.timeStamp}`;
  if (start.button || !isInside) return;
  const anchor = (start.shiftKey ? rangeEnds()?.anchor : at) ?? at;
  area.setPointerCapture(start.pointerId);
  area.onpointermove = event => {
    const head = heatCellAt(event).at;
    if (head !== heatEnds?.head) chooseCells(anchor, head, gesture);
  };
  area.onpointerup = area.onpointercancel = () => area.onpointermove = area.onpointerup = area.onpointercancel = null;
  chooseCells(anchor, at, gesture);
}

/**
 * An arrow moves the range, or with Shift one end of it. Space widens it to whole columns.
 * @param {KeyboardEvent} event
 */
function takeHeatKey(event) {
  const { rows, size } = heatLayout(), ends = rangeEnds(), { anchor, head } = ends || { anchor: 0, head: 0 };
  const [first, last] = [Math.min(anchor, head), Math.max(anchor, head)];
  /** @type {Record<string, number>} */
  const moves = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -rows, ArrowRight: rows, PageUp: -10 * rows,
    PageDown: 10 * rows, Home: -size, End: size };
  const move = ends || event.key === "End" ? moves[event.key] : 0;
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter") {
    showView(offeredViews()[0].id);
  } else if (event.key === " ") {
    chooseCells(first - first % rows, Math.min(size, last - last % rows + rows) - 1, "heat keys");
  } else if (!(event.key in moves)) {
    return;
  } else if (event.shiftKey) {
    chooseCells(anchor, Math.max(0, Math.min(size - 1, head + move)), "heat keys");
  } else {
    const shift = Math.max(-first, Math.min(size - 1 - last, move));
    chooseCells(anchor + shift, head + shift, "heat keys");
  }
  event.preventDefault();
}

export function startHeatMap() {
  const area = byId("heat");
  area.onpointerdown = dragHeat;
  area.onmousemove = describeHeat;
  area.onmouseleave = area.onblur = hideTooltip;
  area.onkeydown = takeHeatKey;
}
