// A hot function's source beside its instructions. Choosing a row on one side marks its rows on the other.
import { button, byId, fill, make, remembered, titled, withShare } from "./dom.js";
import { counted, lastPart, percent } from "./format.js";
import { NONE, jsonPart, profile } from "./profile.js";
import { state, update } from "./state.js";

/**
 * @typedef {{samples: number, period: number, file?: string, line?: number, text?: string}} Costed
 * @typedef {Costed & {offset: number, label: number, inlined: string}} Instruction
 * @typedef {Costed & {address: string, instructions: Instruction[], lines: Costed[]}} Listing
 * @typedef {[number, number, number, number, string, number, string | 0, string | 0]} InstructionRow
 * @typedef {[number, number, number, number, number, string | 0, string?]} LineRow
 * @typedef {{fn: number, event: number, share: number, tier: string, cause?: string, cure?: string, address: string,
 *            instructions?: InstructionRow[], source: [number, string, string | 0][],
 *            lines?: LineRow[], whole: [number, number]}} HotFunction
 * @typedef {(item: Costed, classes: string, ...cells: HTMLElement[]) => HTMLElement} RowMaker
 */

const NEAR_INSTRUCTIONS = 4;
const MIN_FOLD = 6;
const MAX_HEAT = 0.6;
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

/** @param {HotFunction} hot */
function isListed(hot) {
  return Boolean(hot.instructions || hot.lines);
}

/** @param {number} fn */
export function hasCode(fn) {
  return hotOfEvent().some(hot => hot.fn === fn && isListed(hot));
}

/** @param {Costed} item */
function lineKey({ file, line }) {
  return file ? `${file}:${line || 0}` : "";
}

/**
 * Its lines are those that have samples, heaviest first, and then those around them.
 * @param {HotFunction} hot
 * @returns {Listing}
 */
function readListing(hot) {
  const whole = { samples: 0, period: 0 }, last = { file: "", inlined: "" };
  /** @type {Map<string, Costed>} */
  const lines = new Map();
  /** @param {string} file @param {number} line */
  const lineAt = (file, line) => {
    const item = lines.get(`${file}:${line}`) || { file, line, samples: 0, period: 0 };
    lines.set(`${file}:${line}`, item);
    return item;
  };
  const instructions = (hot.instructions || []).map(([samples, period, offset, label, text, line, file, inlined]) => {
    if (file !== 0) last.file = file;
    if (inlined !== 0) last.inlined = inlined;
    for (const sum of samples ? [whole, lineAt(last.file, line)] : []) {
      sum.samples += samples;
      sum.period += period;
    }
    return { samples, period, offset, label, text, line, ...last };
  });
  for (const [line, text, file] of hot.source) lineAt(last.file = file || last.file, line).text = text;
  return { ...whole, address: hot.address, instructions,
    lines: [...lines.values()].sort((a, b) => b.period - a.period || b.samples - a.samples) };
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
 * @param {Costed} listing @param {Costed[]} items
 * @returns {RowMaker}
 */
function rowMaker(listing, items) {
  const weigh = (/** @type {Costed} */ item) => listing.period ? item.period : item.samples;
  const most = items.reduce((heaviest, item) => Math.max(heaviest, weigh(item)), 0);
  return (item, classes, ...cells) => {
    const share = make("td", weigh(item) < SLIGHT_SHARE * weigh(listing) ? "number slight" : "number",
      item.samples ? percent(weigh(item), weigh(listing)) : "");
    const row = make("tr", classes, withShare(share, MAX_HEAT * weigh(item), most), ...cells);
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
 * @param {Listing} listing
 */
function sourceRows(listing) {
  const newLine = rowMaker(listing, listing.lines), rows = [];
  /** @type {Map<string, Map<number, Costed>>} */
  const files = new Map();
  for (const item of listing.lines) {
    if (item.file) files.set(item.file, (files.get(item.file) || new Map()).set(item.line, item));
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
 * An interpreted function's lines in order, each with its total and then its own share.
 * @param {HotFunction} hot
 */
function interpretedRows({ whole: [samples, period], lines = [] }) {
  let lastFile = "";
  const items = lines.map(([count, weight, ownSamples, ownPeriod, line, file, text]) =>
    ({ samples: count, period: weight, ownSamples, ownPeriod, line, text,
      file: lastFile = file === 0 ? lastFile : file }));
  const newLine = rowMaker({ samples, period }, items);
  return items.flatMap((item, at) => {
    const last = items[at - 1], rows = [];
    if (!last || last.file !== item.file) {
      const note = item.text === undefined ? " (its text is not in this page)" : "";
      rows.push(titled(wideRow("", "th", `Total and self in ${lastPart(item.file) || "no file"}${note}`), item.file));
    } else if (item.text !== undefined && last.line + 1 < item.line) {
      rows.push(wideRow("cold", "td", "⋯"));
    }
    const own = !item.ownSamples ? "" : period ? percent(item.ownPeriod, period) : percent(item.ownSamples, samples);
    return [...rows, newLine(item, item.samples ? "" : "cold",
      titled(make("td", "number", own), `${counted(item.ownSamples, "sample")} of its own`),
      make("td", "number faint", item.line ? String(item.line) : "?"), make("td", "", item.text || ""))];
  });
}

/**
 * Long runs without samples are folded, and made into rows only when they are opened.
 * @param {Listing} listing
 */
function instructionRows(listing) {
  const { instructions } = listing, newLine = rowMaker(listing, instructions);
  const rows = [wideRow("", "th", `Instructions at ${listing.address}`)];
  const rowOf = (/** @type {Instruction} */ item) => titled(newLine(item, item.samples ? "" : "cold",
    make("td", "number faint", item.offset.toString(16)), make("td", "faint", item.label ? `L${item.label}:` : ""),
    make("td", "", item.text || "")),
  lastPart(lineKey(item)) + (item.inlined && `, inlined from ${item.inlined}`));
  const isNear = (/** @type {number} */ at) =>
    instructions.slice(Math.max(0, at - NEAR_INSTRUCTIONS), at + NEAR_INSTRUCTIONS + 1).some(item => item.samples);
  for (let at = 0, end = 0; at < instructions.length; at = end) {
    while (end < instructions.length && !isNear(end)) end++;
    if (end === at) end++;
    const run = instructions.slice(at, end);
    if (run.length < MIN_FOLD) {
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
  if (hot.lines) return make("div", "panes", codePane(interpretedRows(hot)));
  if (!hot.instructions) return make("p", "empty", [hot.cause, hot.cure].filter(Boolean).join("; "));
  const listing = readListing(hot), source = sourceRows(listing);
  return make("div", "panes", source.length ? codePane(source) : null, codePane(instructionRows(listing)));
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
  };
  return chooser;
}

/**
 * Buttons that lead to the hottest lines, or without lines to the hottest instructions.
 * @param {HTMLElement} body @param {boolean} isInterpreted
 */
function hotSpots(body, isInterpreted) {
  const rows = [...body.querySelectorAll("tr")].filter(row =>
    row.closest(".pane:first-child") && Number(row.dataset.samples));
  rows.sort((a, b) => Number(b.dataset.samples) - Number(a.dataset.samples));
  return rows.slice(0, HOT_SPOTS).map(row => button("", () => {
    linkRows(row);
    centreRow(row);
  }, `${body.children.length > 1 || isInterpreted ? "Line " : "+"}${row.cells[isInterpreted ? 2 : 1].textContent} `,
  make("small", "", row.cells[0].textContent)));
}

export const drawCode = remembered(() => [hotFunctions, state.event, state.chosen, pickedCode], () => {
  if (!hotFunctions) return;
  const fitting = hotOfEvent().filter(hot => state.chosen === NONE ? isListed(hot) : hot.fn === state.chosen);
  const shown = fitting.find(hot => hot === pickedCode) || fitting[0] ||
    (state.chosen === NONE ? hotOfEvent()[0] : undefined);
  const body = codeBody(shown), spots = hotSpots(body, Boolean(shown && shown.lines));
  fill(byId("code"), [make("div", "bar", codeChooser(shown), ...spots), body,
    make("p", "footnote faint", "Shares of this function, over all threads and time")]);
  if (spots.length) spots[0].click();
});
