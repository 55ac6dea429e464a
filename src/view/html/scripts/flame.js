// The flame graph, with callers above their callees. The canvas covers only the part that is scrolled into view.
import { boxAt, boxOf, childrenOf, pathOf, rootBox } from "./boxes.js";
import { costText, isSpread, nodeCosts, sampleNoun } from "./costs.js";
import { byId, fill, firstClickOnly, freshContext, make, remembered, shades, snap, themeValue } from "./dom.js";
import { percent } from "./format.js";
import { NONE, profile } from "./profile.js";
import { found } from "./search.js";
import { shortenings } from "./short_names.js";
import { state, update } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {{box: Box, x: number, width: number, crumbs?: {x: number, width: number}}} Placed
 *   `crumbs` are the children that are too narrow to draw. Left blank, they would look like the box's own cost.
 */

const KINDS = ["native", "jit", "interpreted", "kernel", "inlined", "unknown", "dimmed", "found"];
const ROW_PIXELS = 20;
const MIN_BOX_PIXELS = 0.75;
const MIN_LABEL_PIXELS = 30;
const LABEL_MARGIN = 5;
const CALLERS_IN_VIEW = 3;
const TRUNK_SHARE = 0.8;
const MIN_MATCH_PIXELS = 60;

/** @type {{path: number[], zoom: number[]} | null} the box that the keys have reached, while that zoom lasts */
let keyCursor = null;
/** @type {Box | null} */
let hoveredBox = null;

function cursorBox() {
  return boxAt(keyCursor?.zoom === state.zoom ? keyCursor.path : state.zoom);
}

// The boxes that are wide enough to see, by depth.
const placedRows = remembered(() => [rootBox(), state.zoom, byId("graph").clientWidth], () => {
  const zoomed = boxAt(state.zoom), width = byId("graph").clientWidth, scale = width / zoomed.weight;
  /** @type {Placed[][]} */
  const rows = [];
  for (let box = /** @type {Box | null} */ (zoomed); box; box = box.parent) rows[box.depth] = [{ box, x: 0, width }];
  for (;;) {
    const row = [];
    for (const placed of rows[rows.length - 1]) {
      let x = placed.x, crumbs = 0;
      for (const box of childrenOf(placed.box)) {
        if (box.weight * scale >= MIN_BOX_PIXELS) {
          row.push({ box, x, width: box.weight * scale });
          x += box.weight * scale;
        } else {
          crumbs += box.weight * scale;
        }
      }
      placed.crumbs = { x, width: crumbs };
    }
    if (!row.length) return rows;
    rows.push(row);
  }
});

/** @param {Box} box */
function boxName(box) {
  if (box.parent) return profile.functions[box.fn].name;
  const things = isSpread() ? "time" : `${sampleNoun()}s`;
  if (!box.samples) return `No ${things} here`;
  return state.focus !== NONE ? "All calls" : `All ${things}${state.inverted ? ", from the innermost function" : ""}`;
}

/** @param {Box} box */
function boxKind(box) {
  return box.parent ? profile.functions[box.fn].kind : "dimmed";
}

// What is drawn and said for a box. A page that is not of one profile puts its own in their place.
export const boxLook = {
  /** @type {(box: Box, usual: string) => string} */
  colour: (_, usual) => usual,
  /** @type {(box: Box) => string} at its right end */
  figure: box => percent(box.weight, nodeCosts().all.weight),
  /** @type {(box: Box) => string} in its tooltip, and above the graph */
  cost: box => `${boxLook.figure(box)} · ${costText(box.weight, box.samples)}`,
  /** @type {(box: Box, caller: Box) => string} in its tooltip */
  part: (box, caller) => `${percent(box.weight, caller.weight)} of ${boxName(caller)}`,
  /** @type {(fn: number) => Box | null} the one to go to */
  find: boxOf,
};

/**
 * From -1 to 1, and the same for a name in every profile.
 * @param {string} name
 */
function shadeOf(name) {
  let hash = 0;
  for (let at = Math.max(0, name.length - 24); at < name.length; at++) hash = (hash * 31 + name.charCodeAt(at)) % 1009;
  return hash / 504 - 1;
}

/** @param {CanvasRenderingContext2D} context @param {Placed} placed @param {number} y */
function drawLabel(context, { box, x, width }, y) {
  const widthOf = (/** @type {string} */ text) => context.measureText(text).width;
  const room = width - 2 * LABEL_MARGIN, ways = shortenings(boxName(box));
  let label = ways.find(way => way.length < room && widthOf(way) <= room);
  if (!label) {
    const shortest = ways[ways.length - 1].slice(0, room);
    let length = Math.floor(shortest.length * room / widthOf(shortest));
    while (length > 1 && widthOf(`${shortest.slice(0, length)}…`) > room) length--;
    label = `${shortest.slice(0, length)}…`;
  }
  context.fillText(label, x + LABEL_MARGIN, y);
  const left = room - widthOf(label) - 2 * LABEL_MARGIN, share = boxLook.figure(box);
  const place = box.parent ? profile.functions[box.fn].place : "";
  if (left < widthOf(share)) return;
  context.globalAlpha *= 0.65;
  context.fillText(share, x + width - LABEL_MARGIN - widthOf(share) - 1, y);
  if (widthOf(place + share) + LABEL_MARGIN < left) context.fillText(place, x + widthOf(label) + 2 * LABEL_MARGIN, y);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @returns {(placed: Placed, y: number) => void}
 */
function boxPainter(context) {
  const palette = new Map(KINDS.map(kind => [kind, shades(kind)]));
  const [text, faint] = ["box-text", "faint"].map(themeValue);
  const search = found(), zoomDepth = boxAt(state.zoom).depth;
  const cursor = keyCursor?.zoom === state.zoom || byId("graph").matches(".typing :focus") ? cursorBox() : null;
  context.font = `11.5px ${themeValue("sans")}`;
  context.strokeStyle = themeValue("text");
  return (placed, y) => {
    const { box, crumbs } = placed, x = snap(placed.x), isCaller = box.depth < zoomDepth;
    const width = Math.max(snap(placed.x + placed.width) - x - (placed.width > 2.5 ? 1 : 0), 0.5);
    const kind = search ? (search.functions[box.fn] ? "found" : "dimmed") : boxKind(box);
    const shade = kind === "dimmed" ? 0 : shadeOf(boxName(box)), colour = palette.get(kind) || shades(kind);
    const usual = colour(3 * shade, -3 * shade);
    context.fillStyle = search ? usual : boxLook.colour(box, usual);
    context.globalAlpha = box.parent ? 0.35 : 1;
    if (crumbs) context.fillRect(crumbs.x, y + ROW_PIXELS, crumbs.width, ROW_PIXELS - 1);
    context.globalAlpha = isCaller ? 0.35 : 1;
    context.beginPath();
    // @ts-ignore: TypeScript 4 does not know roundRect().
    context.roundRect(x, y, width, ROW_PIXELS - 1, width > 6 ? 2.5 : 0);
    context.fill();
    context.globalAlpha = 1;
    if (box === cursor || (hoveredBox && box.fn === hoveredBox.fn && width > 3)) {
      context.lineWidth = box === cursor ? 2 : 1;
      context.strokeRect(x + 0.5, y + 0.5, width - 1, ROW_PIXELS - 2);
    }
    context.fillStyle = kind === "dimmed" ? faint : isCaller ? context.strokeStyle : text;
    if (width >= MIN_LABEL_PIXELS) drawLabel(context, placed, y + 13.5);
  };
}

function paintFlame() {
  const graph = byId("graph"), canvas = /** @type {HTMLCanvasElement} */ (byId("boxes"));
  const { clientWidth, clientHeight } = graph, rows = placedRows();
  const minHeight = Math.max(0, boxAt(state.zoom).depth - CALLERS_IN_VIEW) * ROW_PIXELS + clientHeight;
  byId("graph-height").style.height = `${Math.max(rows.length * ROW_PIXELS, minHeight)}px`;
  Object.assign(canvas.style, { width: `${clientWidth}px`, height: `${clientHeight}px` });

  const paint = boxPainter(freshContext(canvas, clientWidth, clientHeight)), top = Math.round(graph.scrollTop);
  for (const placed of rows.slice(Math.max(0, top / ROW_PIXELS - 1), (top + clientHeight) / ROW_PIXELS + 1).flat()) {
    paint(placed, placed.box.depth * ROW_PIXELS - top);
  }
}

// A runtime's stacks share dozens of outer calls. Where those would fill the view, it starts near their end.
function firstDepth() {
  const zoomed = boxAt(state.zoom);
  let box = zoomed;
  while (childrenOf(box).length && childrenOf(box)[0].weight >= TRUNK_SHARE * zoomed.weight) [box] = childrenOf(box);
  const isLong = !zoomed.parent && !state.inverted && box.depth * ROW_PIXELS > byId("graph").clientHeight / 2;
  return (isLong ? box : zoomed).depth - CALLERS_IN_VIEW;
}

const scrollToZoom = remembered(() => [state.zoom], () => {
  byId("graph").scrollTop = firstDepth() * ROW_PIXELS;
});

// A zoom stays while other threads or times are tried, so it can be on something that they lack.
function lostFunction() {
  const { depth } = boxAt(state.zoom);
  return depth < state.zoom.length ? state.zoom[state.zoom.length - 1] : rootBox().samples ? NONE : state.focus;
}

// The legend and the switch for inlined calls are only for what the tree has.
const drawLegend = remembered(() => [profile.fn], () => {
  const kinds = new Set();
  for (const fn of profile.fn) kinds.add(profile.functions[fn]?.kind);
  for (const item of byId("flame").querySelectorAll("li")) item.hidden = !kinds.has(item.className);
  byId("inlined").hidden = !kinds.has("inlined");
});

export function drawFlame() {
  drawLegend();
  const box = cursorBox(), lost = lostFunction(), { hasStacks } = profile.facts.events[state.event];
  byId("invert").setAttribute("aria-pressed", String(state.inverted));
  byId("inlined").setAttribute("aria-pressed", String(state.inlined));
  byId("graph").hidden = lost !== NONE;
  byId("lost-zoom").hidden = lost === NONE;
  fill(byId("cursor"), [lost !== NONE ? "" : box.parent ? `${boxName(box)}: ${boxLook.cost(box)}` :
    hasStacks ? "Click a box to zoom into it" : "This recording has no call stacks. Record with -g to see callers."]);
  hoveredBox = null;
  if (lost !== NONE) {
    fill(byId("lost-name"), [profile.functions[lost].name]);
    return;
  }
  paintFlame();
  scrollToZoom();
}

/** @param {MouseEvent} event */
function boxUnder({ offsetX, offsetY }) {
  const row = placedRows()[Math.floor((offsetY + byId("graph").scrollTop) / ROW_PIXELS)] || [];
  const placed = row.find(({ x, width }) => x <= offsetX && offsetX < x + width);
  return placed ? placed.box : null;
}

/** @param {Box} box */
function describeBox(box) {
  const fn = profile.functions[box.fn];
  return [
    make("b", fn ? `dot ${boxKind(box)}` : "", fn ? fn.symbol : boxName(box)),
    fn ? make("p", "faint", (fn.kind === "inlined" ? "Inlined · " : "") + fn.object) : null,
    make("p", "", boxLook.cost(box)),
    box.parent?.parent ? make("p", "faint", boxLook.part(box, box.parent)) : null,
  ];
}

/** @param {Box | null} box */
function hover(box) {
  if (!box) hideTooltip();
  if (box === hoveredBox || byId("graph").closest("[hidden]")) return;
  hoveredBox = box;
  byId("boxes").style.cursor = box ? "pointer" : "";
  paintFlame();
}

/** @param {Box} box */
function zoomTo(box) {
  hideTooltip();
  update({ zoom: pathOf(box), chosen: box.fn });
}

/**
 * The box that an arrow key leads to, among those that are drawn.
 * @param {Box} box @param {string} key
 * @returns {Placed | undefined}
 */
function boxToward(box, key) {
  const rows = placedRows(), row = rows[box.depth] || [], at = row.findIndex(placed => placed.box === box);
  if (at < 0) return rows[boxAt(state.zoom).depth][0];
  if (key === "ArrowUp") return (rows[box.depth - 1] || []).find(placed => placed.box === box.parent);
  if (key === "ArrowDown") return (rows[box.depth + 1] || []).find(placed => placed.box.parent === box);
  return row[key === "ArrowLeft" ? at - 1 : at + 1];
}

/** @param {Box} box @param {number} margin the rows to show on either side @param {string} [gesture] */
function placeCursor(box, margin, gesture) {
  const graph = byId("graph"), y = box.depth * ROW_PIXELS;
  keyCursor = { path: pathOf(box), zoom: state.zoom };
  update({ chosen: box.fn }, gesture);
  graph.scrollTop = Math.min(y - margin * ROW_PIXELS,
    Math.max(graph.scrollTop, y + (margin + 1) * ROW_PIXELS - graph.clientHeight));
}

/** @param {string} key */
function moveCursor(key) {
  const next = boxToward(cursorBox(), key);
  if (next) placeCursor(next.box, 1, "cursor");
}

/**
 * Puts the cursor on a box of the function. The zoom changes only if the box would not be legible.
 * @param {number} fn
 */
export function revealInFlame(fn) {
  const box = boxLook.find(fn), width = byId("flame").clientWidth;
  if (!box) return update({ chosen: fn }, "matches");
  const isLegibleIn = (/** @type {Box} */ zoomed) => box.weight * width >= zoomed.weight * MIN_MATCH_PIXELS;
  const callers = [box];
  while (callers[0].parent) callers.unshift(callers[0].parent);
  const zoomed = boxAt(state.zoom), stays = lostFunction() === NONE && callers.includes(zoomed) && isLegibleIn(zoomed);
  if (!stays) update({ zoom: pathOf(callers.find(isLegibleIn) || box) }, "matches");
  return placeCursor(box, CALLERS_IN_VIEW, "matches");
}

/**
 * Changes which tree is drawn, so that no path in the last one holds.
 * @param {Partial<typeof state>} changes
 */
export function reshapeFlame(changes) {
  update({ zoom: [], ...changes });
}

/** @param {number} fn */
export function toggleFocus(fn) {
  reshapeFlame({ focus: state.focus === fn && state.view === "flame" ? NONE : fn, view: "flame" });
}

export function startFlame() {
  const canvas = byId("boxes"), graph = byId("graph");
  byId("invert").onclick = () => reshapeFlame({ inverted: !state.inverted });
  byId("inlined").onclick = () => reshapeFlame({ inlined: !state.inlined });
  graph.onscroll = graph.onblur = graph.onkeyup = () => {
    hideTooltip();
    if (state.view === "flame" && !graph.hidden) paintFlame();
  };
  byId("lost-zoom-out").onclick = () => reshapeFlame(rootBox().samples ? {} : { focus: NONE });
  canvas.onmouseleave = () => hover(null);
  canvas.onmousemove = event => {
    hover(boxUnder(event));
    if (hoveredBox) showTooltip(event, describeBox(hoveredBox));
  };
  canvas.onclick = firstClickOnly(event => {
    const box = boxUnder(event);
    if (box) zoomTo(box);
  });
  graph.onkeydown = event => {
    if (event.altKey) return;
    if (event.key.startsWith("Arrow")) moveCursor(event.key);
    else if (event.key === "Enter") zoomTo(cursorBox());
    else if (event.key === "Backspace") zoomTo(boxAt(state.zoom).parent || rootBox());
    else return;
    event.preventDefault();
  };
}
