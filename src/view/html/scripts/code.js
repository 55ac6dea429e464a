// A hot function's source beside its instructions. Choosing a row on one side marks its rows on the other.
import { button, byId, fill, make, remembered, titled, withShare } from "./dom.js";
import { counted, lastPart, percent } from "./format.js";
import { NONE, jsonPart, profile } from "./profile.js";
import { state, update } from "./state.js";

/**
 * @typedef {{samples: number, period: number, file?: string, line?: number, text?: string}} Costed
 * @typedef {Costed & {offset: number, label?: string, inlined: {symbol: string}[]}} Instruction
 * @typedef {Costed & {address: string, instructions: Instruction[], lines: Costed[]}} Listing
 * @typedef {{fn: number, event: number, share: number, tier: string, cause?: string, cure?: string,
 *            listing?: Listing, context: [string, number, string][]}} HotFunction
 * @typedef {(item: Costed, classes: string, ...cells: HTMLElement[]) => HTMLElement} RowMaker
 */

const NEAR_INSTRUCTIONS = 4;
const LEAST_FOLD = 6;
const MOST_HEAT = 0.6;
const SLIGHT_SHARE = 0.005;
const HOT_SPOTS = 4;

/** @type {HotFunction[] | null} */
let hotFunctions = null;
/** @type {HotFunction | null} which of several compilations was picked */
let pickedCode = null;

export async function loadCode() {
  hotFunctions = await jsonPart("code");
}

function hotOfEvent() {
  return (hotFunctions || []).filter(hot => hot.event === state.event && hot.fn !== NONE);
}

/** @param {number} fn */
export function hasCode(fn) {
  return hotOfEvent().some(hot => hot.fn === fn && hot.listing);
}

/** @param {Costed} item */
function lineKey({ file, line }) {
  return file ? `${file}:${line || 0}` : "";
}

/** @param {HTMLElement} row */
function centreRow(row) {
  const pane = /** @type {HTMLElement} */ (row.closest(".pane"));
  pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
}

/**
 * Marks all the rows of a line, and shows the hottest of them in each pane but the one that was clicked.
 * @param {HTMLElement} clicked
 */
function linkRows(clicked) {
  for (const pane of byId("code").querySelectorAll(".pane")) {
    const linked = [...pane.querySelectorAll("tr")].filter(row =>
      row.classList.toggle("linked", row === clicked || row.dataset.line === (clicked.dataset.line || null)));
    linked.sort((a, b) => Number(b.dataset.samples) - Number(a.dataset.samples));
    if (linked.length && !pane.contains(clicked)) centreRow(linked[0]);
  }
}

/**
 * @param {Listing} listing @param {Costed[]} items
 * @returns {RowMaker}
 */
function rowMaker(listing, items) {
  const weigh = (/** @type {Costed} */ item) => listing.period ? item.period : item.samples;
  const most = items.reduce((heaviest, item) => Math.max(heaviest, weigh(item)), 0);
  return (item, classes, ...cells) => {
    const share = make("td", weigh(item) < SLIGHT_SHARE * weigh(listing) ? "number slight" : "number",
      item.samples ? percent(weigh(item), weigh(listing)) : "");
    const row = make("tr", classes, withShare(share, MOST_HEAT * weigh(item), most), ...cells);
    titled(share, counted(item.samples, "sample"));
    Object.assign(row.dataset, { line: lineKey(item), samples: item.samples });
    row.onclick = () => linkRows(row);
    return row;
  };
}

/** @param {string} classes @param {string} tag @param {import("./dom.js").Child} content */
function wideRow(classes, tag, content) {
  const cell = make(tag, "", content);
  cell.setAttribute("colspan", "4");
  return make("tr", classes, cell);
}

/**
 * Files by weight, and in each the lines that have samples with those around them.
 * @param {HotFunction} hot @param {Listing} listing
 */
function sourceRows({ context }, listing) {
  const newLine = rowMaker(listing, listing.lines), rows = [];
  /** @type {Map<string, Map<number, Costed>>} */
  const files = new Map();
  const around = context.map(([file, line, text]) => ({ file, line, text, samples: 0, period: 0 }));
  for (const item of [...listing.lines.filter(line => line.samples), ...around]) {
    if (!item.file) continue;
    const lines = files.get(item.file) || new Map();
    if (!lines.has(item.line || 0)) files.set(item.file, lines.set(item.line || 0, item));
  }
  for (const [file, lines] of files) {
    const hasText = [...lines.values()].some(item => item.text !== undefined);
    rows.push(titled(wideRow("", "th", lastPart(file) + (hasText ? "" : " (its text is not in this page)")), file));
    [...lines].sort((a, b) => a[0] - b[0]).forEach(([number, item], at) => {
      if (at && hasText && !lines.has(number - 1)) rows.push(wideRow("cold", "td", "⋯"));
      rows.push(newLine(item, item.samples ? "" : "cold", make("td", "number faint", number ? String(number) : "?"),
        make("td", "", item.text || "")));
    });
  }
  return rows;
}

/**
 * Long runs without samples are folded, and made into rows only when they are opened.
 * @param {Listing} listing
 */
function instructionRows(listing) {
  const { instructions } = listing, newLine = rowMaker(listing, instructions);
  const rows = [wideRow("", "th", `Instructions at ${listing.address}`)];
  const rowOf = (/** @type {Instruction} */ item) => titled(newLine(item, item.samples ? "" : "cold",
    make("td", "number faint", item.offset.toString(16)), make("td", "faint", item.label ? `${item.label}:` : ""),
    make("td", "", item.text || "")),
  [lastPart(lineKey(item)), ...item.inlined.map(call => `inlined from ${call.symbol}`)].join(", "));
  const isNear = (/** @type {number} */ at) =>
    instructions.slice(Math.max(0, at - NEAR_INSTRUCTIONS), at + NEAR_INSTRUCTIONS + 1).some(item => item.samples);
  for (let at = 0, end = 0; at < instructions.length; at = end) {
    while (end < instructions.length && !isNear(end)) end++;
    if (end === at) end++;
    const run = instructions.slice(at, end);
    if (run.length < LEAST_FOLD) {
      rows.push(...run.map(rowOf));
      continue;
    }
    const open = () => {
      for (const item of run) fold.before(rowOf(item));
      fold.remove();
    };
    const fold = wideRow("fold", "td", button("", open, `${counted(run.length, "instruction")} without samples`));
    rows.push(fold);
  }
  return rows;
}

/** @param {HTMLElement[]} rows */
function codePane(rows) {
  const pane = make("div", "pane", fill(make("table", ""), rows));
  pane.tabIndex = 0;
  return pane;
}

/** @param {HotFunction | undefined} hot */
function codeBody(hot) {
  if (!hot) {
    return make("p", "empty", state.chosen === NONE ? "No function with a name has samples." :
      `This page has the code of the hottest functions only, and ${profile.functions[state.chosen].name} is not ` +
      "among them. With the recording, `sonde annotate` shows any function.");
  }
  if (!hot.listing) return make("p", "empty", [hot.cause, hot.cure].filter(Boolean).join("; "));
  const source = sourceRows(hot, hot.listing);
  return make("div", "panes", source.length ? codePane(source) : null, codePane(instructionRows(hot.listing)));
}

/** @param {HotFunction | undefined} shown */
function codeChooser(shown) {
  const all = hotOfEvent(), chooser = /** @type {HTMLSelectElement} */ (make("select", ""));
  fill(chooser, all.map(hot => make("option", "",
    `${percent(hot.share, 100)}\u2003${profile.functions[hot.fn].name.slice(0, 200)}${hot.tier && ` (${hot.tier})`}`)));
  chooser.selectedIndex = shown ? all.indexOf(shown) : -1;
  chooser.setAttribute("aria-label", "Function");
  chooser.onchange = () => {
    pickedCode = all[chooser.selectedIndex];
    update({ chosen: pickedCode.fn });
    /** @type {HTMLElement} */ (byId("code").querySelector("select")).focus();
  };
  return chooser;
}

/**
 * Buttons that lead to the hottest lines, or without lines to the hottest instructions.
 * @param {HTMLElement} body
 */
function hotSpots(body) {
  const rows = [...body.querySelectorAll("tr")].filter(row =>
    row.closest(".pane:first-child") && Number(row.dataset.samples));
  rows.sort((a, b) => Number(b.dataset.samples) - Number(a.dataset.samples));
  return rows.slice(0, HOT_SPOTS).map(row => button("", () => {
    linkRows(row);
    centreRow(row);
  }, `${body.children.length > 1 ? "Line " : "+"}${row.cells[1].textContent} `,
  make("small", "", row.cells[0].textContent)));
}

export const drawCode = remembered(() => [hotFunctions, state.event, state.chosen, pickedCode], () => {
  if (!hotFunctions) return;
  const fitting = hotOfEvent().filter(hot => state.chosen === NONE ? hot.listing : hot.fn === state.chosen);
  const shown = fitting.find(hot => hot === pickedCode) || fitting[0] ||
    (state.chosen === NONE ? hotOfEvent()[0] : undefined);
  const body = codeBody(shown), spots = hotSpots(body);
  fill(byId("code"), [make("div", "bar", codeChooser(shown), ...spots,
    make("span", "faint clip", "Shares of this function, over all threads and time")), body]);
  if (spots.length) spots[0].click();
});
