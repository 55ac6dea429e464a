// A row for each thread, showing when it had samples and in which kind of code, or else its states. Dragging
// chooses a range, and a click a wait.
import { drawArrows } from "./arrows.js";
import { costText, isSpread, trackCosts, waitShare, waitStart } from "./costs.js";
import { button, byId, fill, freshContext, make, remembered, shades, snap, titled } from "./dom.js";
import { counted, duration, percent, roundNumber } from "./format.js";
import { NONE, profile } from "./profile.js";
import { found } from "./search.js";
import { isDark, state, update } from "./state.js";
import { drawStateRow } from "./state_rows.js";
import { RUNNING, SHOWN_STATES, STATE_NAMES, hasStates, spanAt, threadStates, timeIn, timeOnPath } from "./states.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {{tracks: number[], title: string, samples: number, element: HTMLElement}} Row */

const MAX_ROWS = 100;
const LAYERS = ["found", "native", "jit", "interpreted", "kernel", "unknown", "dimmed"];
const BAR_PIXELS = 4;
const SAMPLES_PER_BAR = 8;
const TICK_PIXELS = 90;
// A round step is up to 2.5 such spaces, which leaves room for a second tick.
const MIN_TICK_SPACES = 3.5;
const MIN_DRAG_PIXELS = 3;
const KEY_STEPS = 20;

/** @returns {import("./state.js").Slots} */
function shownSlots() {
  return state.stretch || [0, profile.facts.slotCount];
}

function shownTimes() {
  return shownSlots().map(slot => slot * profile.facts.slotLength);
}

/** @param {number[]} tracks @param {boolean} adds */
function chooseTracks(tracks, adds) {
  const others = state.tracks.filter(track => !tracks.includes(track));
  const were = state.tracks.length - others.length === tracks.length;
  update({ tracks: adds ? (were ? others : [...others, ...tracks]) : were && !others.length ? [] : tracks });
}

/**
 * @param {{track: number, samples: number}[]} members
 * @param {string} [name] for several threads @param {boolean} [isAll]
 * @returns {Row}
 */
function newRow(members, name, isAll) {
  const tracks = members.map(member => member.track), first = profile.facts.tracks[tracks[0]];
  const samples = members.reduce((sum, member) => sum + member.samples, 0);
  const label = button("track-name",
    event => isAll ? update({ tracks: [] }) : chooseTracks(tracks, event.ctrlKey || event.metaKey || event.shiftKey),
    make("span", "clip", name || first.name), name ? null : make("small", "", String(first.tid)),
    make("span", "number faint"));
  label.tabIndex = -1;
  const title = name || `${first.name}, thread ${first.tid} of process ${first.pid}`;
  return { tracks, title, samples, element: make("div", "track", label, make("canvas", "")) };
}

// The figures beside the names are those of the chosen time.
const drawFigures = remembered(() => [trackCosts()], () => {
  const costs = trackCosts(), whole = costs.weight.reduce((sum, weight) => sum + weight, 0);
  const verb = state.threadState === NONE ? "running" : STATE_NAMES[state.threadState];
  for (const { tracks, title, element } of timelineRows()) {
    const [weight, samples] = [costs.weight, costs.samples]
      .map(by => tracks.reduce((sum, track) => sum + by[track], 0));
    const label = /** @type {HTMLElement} */ (element.firstChild), figure = /** @type {Element} */ (label.lastChild);
    fill(figure, [hasStates(state.event) ? duration(weight) : percent(weight, whole)]);
    titled(label, `${title}: ${hasStates(state.event) ? `${verb} for ` : ""}${costText(weight, samples)}. ` +
      "Click to choose, with Ctrl to add.");
  }
});

/** @param {number} track @param {(segment: import("./states.js").Segment) => number} time */
function sumOfSegments(track, time) {
  return threadStates.segments[track].reduce((sum, segment) => sum + time(segment), 0);
}

// With several threads, the first row has them all. With states, a thread weighs its running time, and also rises by
// its time on the critical path.
const timelineRows = remembered(() => [state.event], () => {
  const sums = profile.facts.tracks.map((_, track) => ({ track, weight: 0, samples: 0, onPath: 0 }));
  for (const { track, first, end } of profile.series) {
    for (let cell = first; cell < end; cell++) {
      sums[track].weight += profile.weight[cell];
      sums[track].samples += profile.samples[cell];
    }
  }
  const threads = sums.filter(({ track }) => profile.facts.tracks[track].event === state.event);
  for (const thread of hasStates(state.event) ? threads : []) {
    thread.weight = sumOfSegments(thread.track, segment => timeIn(segment, RUNNING));
    thread.onPath = sumOfSegments(thread.track, timeOnPath);
  }
  threads.sort((a, b) => b.weight + b.onPath - a.weight - a.onPath || a.track - b.track);
  const rest = threads.slice(MAX_ROWS);
  const rows = threads.slice(0, MAX_ROWS).map(thread => newRow([thread], "", threads.length === 1));
  if (rest.length) rows.push(newRow(rest, counted(rest.length, "other thread")));
  if (rows.length > 1) rows.unshift(newRow(threads, `All ${counted(threads.length, "thread")}`, true));
  fill(byId("tracks"), rows.map(row => row.element));
  return rows;
});

function laneWidth() {
  const [first] = timelineRows();
  return first ? first.element.children[1].clientWidth : 0;
}

/**
 * For each row, the weight in each bar and layer.
 * @param {Row[]} rows @param {number} slotsPerBar
 */
function addUpBars(rows, slotsPerBar) {
  const [from, to] = shownSlots(), search = found(), isWait = isSpread();
  const bars = rows.map(() => new Float64Array(Math.ceil((to - from) / slotsPerBar) * LAYERS.length));
  const rowOfTrack = new Map(rows.flatMap((row, index) => row.tracks.map(track => [track, index])));
  for (const { track, node, first, end } of profile.series) {
    const row = rowOfTrack.get(track);
    if (row === undefined) continue;
    const kind = search ? (search.nodes[node] ? "found" : "dimmed") :
      profile.functions[profile.fn[profile.holder[node]]].kind;
    const layer = LAYERS.indexOf(kind);
    for (let cell = first; cell < end; cell++) {
      const last = Math.min(profile.slot[cell], to - 1);
      const start = Math.max(from, isWait ? waitStart(cell) : profile.slot[cell]);
      if (start >= last + 1) continue;
      for (let bar = Math.floor((start - from) / slotsPerBar); from + bar * slotsPerBar <= last; bar++) {
        const left = from + bar * slotsPerBar, at = bar * LAYERS.length + layer;
        const weight = profile.weight[cell] * (isWait ? waitShare(cell, left, Math.min(to, left + slotsPerBar)) : 1);
        bars[row][at] += weight;
        if (row) bars[0][at] += weight;
      }
    }
  }
  return bars;
}

/** @param {Float64Array} bars */
function tallest(bars) {
  let most = 0;
  for (let at = 0; at < bars.length; at += LAYERS.length) {
    most = Math.max(most, bars.subarray(at, at + LAYERS.length).reduce((sum, weight) => sum + weight));
  }
  return most;
}

/** @param {Row[]} rows @param {number} width */
function drawBars(rows, width) {
  const [from, to] = shownSlots();
  const samples = isSpread() ? Infinity : rows[0].samples * (to - from) / profile.facts.slotCount;
  const slotsPerBar = Math.ceil((to - from) / Math.min(width / BAR_PIXELS, Math.max(40, samples / SAMPLES_PER_BAR)));
  const bars = addUpBars(rows, slotsPerBar), peaks = bars.map(tallest), step = width * slotsPerBar / (to - from);
  const colours = LAYERS.map(layer => shades(layer)(!isDark() ? -6 : layer === "dimmed" ? 10 : -2, 0));
  const height = rows.map(row => row.element.clientHeight), threadPeak = Math.max(...peaks.slice(1));
  rows.forEach((row, index) => {
    const context = freshContext(/** @type {HTMLCanvasElement} */ (row.element.children[1]), width, height[index]);
    const scale = (height[index] - 5) / (index ? threadPeak : peaks[0]);
    let y = 0;
    bars[index].forEach((weight, at) => {
      const bar = Math.floor(at / LAYERS.length), left = snap(bar * step);
      if (at % LAYERS.length === 0) y = height[index] - 1;
      if (!weight) return;
      context.fillStyle = colours[at % LAYERS.length];
      context.fillRect(left, y -= weight * scale, snap((bar + 1) * step) - left, Math.max(weight * scale, 0.5));
    });
  });
}

const rowChoices = () =>
  [timelineRows(), profile.fn, state.stretch, found(), laneWidth(), isDark(), state.threadState, state.onPath];

// During a search the rows show where it matches, and not their states.
const drawRows = remembered(rowChoices, () => {
  const rows = timelineRows(), width = laneWidth();
  if (!width) return;
  if (!hasStates(state.event) || found()) drawBars(rows, width);
  else for (const { element, tracks } of rows) drawStateRow(element, tracks, shownTimes(), width);
  if (byId("path").hidden) return;
  byId("path-states").style.width = `${width}px`;
  drawStateRow(byId("path"), rows[0].tracks, shownTimes(), width, true);
});

/** @param {number} track */
function rowOf(track) {
  const rows = timelineRows();
  return (rows.slice(1).find(row => row.tracks.includes(track)) || rows[0]).element;
}

/** @param {import("./states.js").Wait} wait @param {string} [gesture] */
export function chooseWait(wait, gesture) {
  const [from, to] = shownTimes();
  for (const track of [wait.waker, wait.track]) {
    if (track !== NONE) rowOf(track).scrollIntoView({ block: "nearest" });
  }
  update({ wait, chosen: NONE, stretch: wait.end <= from || wait.start >= to ? null : state.stretch }, gesture);
}

/**
 * What is under the pointer, in a row of one thread's states.
 * @param {MouseEvent} event
 */
function pointedAt({ target, clientX }) {
  const row = timelineRows().find(({ element }) => element.children[1] === target);
  if (!row || row.tracks.length > 1 || !hasStates(state.event)) return {};
  const lane = byId("lane").getBoundingClientRect(), [from, to] = shownTimes(), [track] = row.tracks;
  const time = from + (to - from) * (clientX - lane.left) / lane.width;
  return { segment: spanAt(threadStates.segments[track], time), wait: spanAt(threadStates.waits[track], time) };
}

/** @param {MouseEvent} event */
function describeStates(event) {
  const { segment, wait } = pointedAt(event);
  if (!segment || event.buttons) return hideTooltip();
  const lines = wait ? [`blocked for ${duration(wait.end - wait.start)}`, `${wait.kind} ${wait.object}`] :
    SHOWN_STATES.filter(each => timeIn(segment, each))
      .map(each => `${STATE_NAMES[each]} for ${duration(timeIn(segment, each))}`);
  return showTooltip(event, [...lines.map(line => make("p", "", line)),
    timeOnPath(segment) ? make("p", "faint", "On the critical path") : null]);
}

// A timeline without rows, as that of an empty event, has no width.
function drawTicks() {
  const [from, to] = shownTimes(), width = laneWidth(), pixels = Math.min(TICK_PIXELS, width / MIN_TICK_SPACES);
  if (!width) return;
  const step = roundNumber(length => length >= (to - from) * pixels / width), ticks = [];
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const tick = make("span", "", time ? duration(time, step) : "0");
    const left = width * (time - from) / (to - from);
    tick.style.left = `${left}px`;
    if (left + TICK_PIXELS / 2 < width) ticks.push(tick);
  }
  fill(byId("ticks"), ticks);
}

/** @param {import("./state.js").Slots | null} range */
function drawRange(range) {
  const [from, to] = shownSlots(), { style } = byId("range");
  byId("range").hidden = !range;
  byId("lane").style.width = `${laneWidth()}px`;
  if (!range) return;
  style.left = `${100 * (range[0] - from) / (to - from)}%`;
  style.width = `${100 * (range[1] - range[0]) / (to - from)}%`;
}

export function drawTimeline() {
  const rows = timelineRows();
  byId("timeline").hidden = !rows.length;
  byId("timeline").classList.toggle("with-states", hasStates(state.event));
  byId("path").hidden = !hasStates(state.event) || !threadStates.hasWakers;
  rows.forEach((row, index) => {
    const chosen = state.tracks.includes(row.tracks[0]) && index > 0;
    row.element.classList.toggle("left-out", state.tracks.length > 0 && !chosen);
    row.element.children[0].setAttribute("aria-pressed", String(chosen));
  });
  drawFigures();
  drawRows();
  drawTicks();
  drawRange(state.range);
  drawArrows(rowOf, shownTimes());
}

/** @param {PointerEvent} start */
function dragRange(start) {
  const lane = byId("lane").getBoundingClientRect(), [from, to] = shownSlots(), area = byId("timeline");
  if (start.button || start.clientX < lane.left || start.clientX > lane.right) return;
  const { wait } = pointedAt(start), earlier = state.range, gesture = `drag at ${start.timeStamp}`;
  /** @param {number} x */
  const slotAt = x => from + (to - from) * Math.max(0, Math.min(1, (x - lane.left) / lane.width));
  /** @param {PointerEvent} event @returns {import("./state.js").Slots | null} */
  const rangeTo = ({ clientX }) => Math.abs(clientX - start.clientX) < MIN_DRAG_PIXELS ? null :
    [Math.floor(slotAt(Math.min(clientX, start.clientX))), Math.ceil(slotAt(Math.max(clientX, start.clientX)))];
  area.setPointerCapture(start.pointerId);
  area.onpointermove = event => update({ range: rangeTo(event) || earlier }, gesture);
  area.onpointerup = area.onpointercancel = event => {
    area.onpointermove = area.onpointerup = area.onpointercancel = null;
    const range = event.type === "pointerup" ? rangeTo(event) : null;
    update({ range: range || (wait ? earlier : null) }, gesture);
    if (wait && !range) chooseWait(wait);
  };
}

/**
 * @param {number} direction @param {boolean} onlyEnd
 * @returns {import("./state.js").Slots}
 */
function movedRange(direction, onlyEnd) {
  const [from, to] = shownSlots(), step = Math.ceil((to - from) / KEY_STEPS);
  if (!state.range) return direction > 0 ? [from, from + step] : [to - step, to];
  const [first, end] = state.range;
  if (onlyEnd) return [first, Math.max(first + 1, Math.min(to, end + direction * step))];
  const shift = Math.max(from - first, Math.min(to - end, direction * step));
  return [first + shift, end + shift];
}

/**
 * As in a list of files: the thread is chosen alone, with Shift it is added, and with Ctrl it only gets the focus,
 * for Space to add or drop it.
 * @param {number} direction @param {KeyboardEvent} event
 */
function moveThread(direction, { shiftKey, ctrlKey, metaKey }) {
  const rows = timelineRows(), focused = rows.findIndex(row => row.element.contains(document.activeElement));
  const now = focused >= 0 ? focused : rows.findIndex((row, index) => index && row.tracks[0] === state.tracks[0]);
  const next = Math.max(0, Math.min(rows.length - 1, Math.max(0, now) + direction));
  /** @type {HTMLElement} */ (rows[next].element.firstChild).focus();
  if (ctrlKey || metaKey || (shiftKey && !next)) return;
  update({ tracks: next ? [...new Set([...shiftKey ? state.tracks : [], ...rows[next].tracks])] : [] }, "threads");
}

/** @param {KeyboardEvent} event */
function takeTimelineKey(event) {
  const { key, altKey, shiftKey } = event, direction = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  const row = timelineRows().slice(1).find(({ element }) => element.firstChild === event.target);
  if (altKey) return;
  if (key === "ArrowLeft" || key === "ArrowRight") update({ range: movedRange(direction, shiftKey) }, "range");
  else if (key === "ArrowUp" || key === "ArrowDown") moveThread(direction, event);
  else if (key === " " && row) chooseTracks(row.tracks, true);
  else return;
  event.preventDefault();
}

export function toggleStretch() {
  update({ stretch: String(state.range) === String(state.stretch) ? null : state.range });
}

export function startTimeline() {
  byId("timeline").onpointerdown = dragRange;
  byId("tracks").onmousemove = describeStates;
  byId("tracks").onmouseleave = hideTooltip;
  byId("tracks").onscroll = () => drawArrows(rowOf, shownTimes());
  byId("tracks").onkeydown = takeTimelineKey;
  byId("tracks").onkeyup = event => {
    if (event.key === " " && event.target !== timelineRows()[0].element.firstChild) event.preventDefault();
  };
}
