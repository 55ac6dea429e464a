// The panes of source and of instructions. Choosing a row in one marks its rows in the other.
import { costText } from "./costs.js";
import { button, byId, make, titled, unfold, withShare } from "./dom.js";
import { counted, lastPart, percent } from "./format.js";
import { addWeight, chainIn, heavierFirst, lineKey, treeCode } from "./listings.js";
import { profile } from "./profile.js";

/**
 * @typedef {import("./listings.js").Weight} Weight
 * @typedef {import("./listings.js").Line} Line
 * @typedef {import("./listings.js").Instruction} Instruction
 */

const NEAR_INSTRUCTIONS = 4;
const NEAR_LINES = 3;
const MIN_FOLD = 6;
// Rows are slow to lay out. So only the heaviest are shown at first, with their neighbours, and a fold opens in parts.
const MAX_OPEN_SPOTS = 60;
const MAX_UNFOLDED = 500;
const MAX_HEAT = 0.6;
const SLIGHT_SHARE = 0.005;

/** @type {WeakMap<Element, {keys: string[], samples: number}>} the lines that a row is of, innermost first */
const rowLinks = new WeakMap();

/** @param {Weight} part @param {Weight} whole */
export function shareOf(part, whole) {
  return whole.period ? percent(part.period, whole.period) : percent(part.samples, whole.samples);
}

/**
 * Marks the rows of a line, and shows the hottest of them in each pane but the one that was clicked.
 * @param {string} key @param {HTMLElement} [clicked]
 */
export function linkRows(key, clicked) {
  for (const pane of byId("code").querySelectorAll(".pane")) {
    const linked = [...pane.querySelectorAll("tr")].filter(row =>
      row.classList.toggle("linked", row === clicked || Boolean(key && rowLinks.get(row)?.keys.includes(key))));
    linked.sort((a, b) => Number(rowLinks.get(b)?.samples) - Number(rowLinks.get(a)?.samples));
    if (linked.length && !pane.contains(clicked || null)) pane.scrollTop = linked[0].offsetTop - pane.clientHeight / 2;
  }
}

/** @param {Weight} part @param {Weight} whole @param {Weight} [most] without it the cell has no colour */
function weightCell(part, whole, most) {
  const by = whole.period ? "period" : "samples";
  const cell = make("td", part[by] < SLIGHT_SHARE * whole[by] ? "number slight" : "number",
    part.samples ? shareOf(part, whole) : "");
  const text = part.samples ? costText(part[by], part.samples) : "";
  return titled(most ? withShare(cell, MAX_HEAT * part[by], most[by]) : cell, text);
}

/** @param {Weight} weight @param {string[]} keys @param {(HTMLElement | null)[]} cells */
function codeRow({ samples }, keys, ...cells) {
  const row = make("tr", samples ? "" : "cold", ...cells);
  rowLinks.set(row, { keys, samples });
  row.onclick = () => linkRows(keys[0], row);
  return row;
}

/** @param {string} classes @param {string} tag @param {import("./dom.js").Child[]} content */
function wideRow(classes, tag, ...content) {
  return make("tr", classes, Object.assign(make(tag, "", make("span", "", ...content)), { colSpan: 4 }));
}

/**
 * @template {Weight} T
 * @param {T[]} run @param {string} noun @param {Weight} whole @param {(item: T) => HTMLElement[]} rowsOf
 * @returns {HTMLElement[]}
 */
function foldedRun(run, noun, whole, rowsOf) {
  if (run.length < MIN_FOLD) return run.flatMap(rowsOf);
  const weight = { samples: 0, period: 0 };
  for (const item of run) addWeight(weight, item);
  const open = () => unfold(fold,
    [...run.slice(0, MAX_UNFOLDED).flatMap(rowsOf), ...foldedRun(run.slice(MAX_UNFOLDED), noun, whole, rowsOf)]);
  const cost = weight.samples ? `with ${shareOf(weight, whole)}` : "without samples";
  const fold = wideRow("fold", "td", button("", open, `${counted(run.length, noun)} ${cost}`));
  return [fold];
}

/**
 * @template {Weight} T
 * @param {T[]} items @param {Set<Weight>} spots those to show @param {number} near how many to show beside each
 * @param {(run: T[]) => HTMLElement[]} fold @param {(item: T) => HTMLElement[]} rowsOf
 */
function foldedRows(items, spots, near, fold, rowsOf) {
  const isOpen = new Uint8Array(items.length), rows = [];
  items.forEach((item, at) => spots.has(item) && isOpen.fill(1, Math.max(0, at - near), at + near + 1));
  for (let at = 0, end = 1; at < items.length; at = end++) {
    while (!isOpen[at] && end < items.length && !isOpen[end]) end++;
    rows.push(...isOpen[at] ? rowsOf(items[at]) : fold(items.slice(at, end)));
  }
  return rows;
}

/** @param {Weight[]} items */
function heaviest(items) {
  return items.filter(item => item.samples).sort(heavierFirst).slice(0, MAX_OPEN_SPOTS);
}

/** @param {HTMLElement[][]} groups each starts with a heading, which stays in view @param {string} label */
function codePane(groups, label) {
  const pane = make("div", "pane", make("table", "", ...groups.map(rows => make("tbody", "", ...rows))));
  pane.tabIndex = 0;
  pane.setAttribute("aria-label", label);
  return pane;
}

/**
 * In order, with the lines around them whose text the page has.
 * @param {Line[]} lines of one file @param {number} near
 */
function withContext(lines, near) {
  const all = new Map(lines.map(line => [line.line, line])), none = { samples: 0, period: 0 };
  for (const { file, line: middle } of lines) {
    for (let line = middle - near; line <= middle + near; line++) {
      const cold = { ...none, own: none, file, line };
      if (!all.has(line) && treeCode()?.texts.has(lineKey(cold))) all.set(line, cold);
    }
  }
  return [...all.values()].sort((a, b) => a.line - b.line);
}

/**
 * The first line's file comes first, and then the others by weight.
 * @param {Line[]} lines @param {Weight} whole @param {boolean} hasCallees whether the first column includes them
 */
export function sourcePane(lines, whole, hasCallees) {
  const spots = heaviest(lines), textOf = (/** @type {Line} */ line) => treeCode()?.texts.get(lineKey(line));
  const hasBoth = hasCallees || lines.some(line => line.samples !== line.own.samples);
  const files = new Set([lines[0], ...[...lines].sort(heavierFirst)].map(line => line.file));
  return codePane([...files].map(file => {
    const items = withContext(lines.filter(line => line.file === file), hasCallees ? 0 : NEAR_LINES);
    const hasText = items.some(line => textOf(line) !== undefined);
    const afterGaps = new Set(items.filter((line, at) => hasText && at && items[at - 1].line + 1 < line.line));
    const rowsOf = (/** @type {Line} */ line) => [...afterGaps.has(line) ? [wideRow("cold", "td", "⋯")] : [],
      codeRow(line, [lineKey(line)], weightCell(line, whole, spots[0]), hasBoth ? weightCell(line.own, whole) : null,
        make("td", "number faint", line.line ? String(line.line) : "?"), make("td", "", textOf(line) || ""))];
    const fold = (/** @type {Line[]} */ run) => foldedRun(run.map(line => ({ ...line.own, line })), "line", whole,
      ({ line }) => rowsOf(line));
    const remarks = [hasBoth && (hasCallees ? "total, self" : "with inlined calls, self"),
      !hasText && "its text is not in this page"];
    return [titled(wideRow("", "th", lastPart(file) || "No file",
      make("small", "", ` ${remarks.filter(Boolean).join(" · ")}`)), file),
    ...foldedRows(items, new Set(spots), NEAR_LINES, fold, rowsOf)];
  }), "Source");
}

/** @param {import("./listings.js").Position | null} position */
function positionText(position) {
  const inlined = position?.caller && (position.name || profile.functions[position.fn].name);
  return lastPart(lineKey(position)) + (inlined ? `, inlined from ${inlined}` : "");
}

/**
 * Only the instructions of that function have their weight, since the listing may be that of its caller.
 * @param {number} fn @param {import("./listings.js").Listing} listing @param {Weight} whole
 */
export function instructionPane(fn, listing, whole) {
  const items = listing.instructions.map(item =>
    !item.samples || chainIn(fn, listing, item).length ? item : { ...item, samples: 0, period: 0 });
  const spots = heaviest(items);
  const gap = (/** @type {number} */ length) =>
    length ? [wideRow("cold", "td", `⋯ ${counted(length, "instruction")} without samples, not in this page`)] : [];
  const rowsOf = (/** @type {Instruction} */ item) => [...gap(item.leftOut),
    titled(codeRow(item, [...chainIn(fn, listing, item).map(lineKey), `+${item.offset.toString(16)}`].filter(Boolean),
      weightCell(item, whole, spots[0]), make("td", "number faint", item.offset.toString(16)),
      make("td", "faint", item.label ? `L${item.label}:` : ""), make("td", "", item.text)),
    positionText(item.position))];
  const holder = listing.fn === fn ? "" : ` inlined in ${profile.functions[listing.fn]?.name ?? listing.symbol}`;
  const heading = wideRow("", "th", `Instructions at ${listing.address}`, make("small", "", holder.slice(0, 200)));
  return codePane([[heading, ...foldedRows(items, new Set(spots), NEAR_INSTRUCTIONS,
    run => foldedRun(run, "instruction", whole, rowsOf), rowsOf), ...gap(listing.leftOut)]], "Instructions");
}
