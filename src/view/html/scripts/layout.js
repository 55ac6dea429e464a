// The layout of each busy struct, from the JSON of `mem --layout`: a map of its cache lines, and a row for each member.
import { button, byId, fill, make, remembered, titled, withShare } from "./dom.js";
import { count, counted, functionName, percent } from "./format.js";
import { panelParts } from "./profile.js";
import { shortenings } from "./short_names.js";

/**
 * @typedef {{samples?: number, reads?: number, writes?: number, latency?: {samples: number, total: number}}} Use
 * @typedef {Use & {kind: string, depth: number, name?: string, path?: string, type?: string, offset: number,
 *                  size: number, bit_offset?: number, bit_size?: number, cache_line: number, flexible?: boolean,
 *                  ambiguous?: boolean}} Member
 * @typedef {{members: number[], other_members: number[], problem: string, advice: string}} Finding
 * @typedef {Use & {name: string, size: number, hole_bytes: number, padding_bytes: number, samples: number,
 *                  objects?: number, memory: string[], start?: number, members: Member[], findings: Finding[],
 *                  functions: {symbol: string, dso: string, samples: number}[]}} Layout
 */

const MAX_TYPES = 30;
const MAX_OPEN_TYPES = 3;
const MAX_MAP_LINES = 8;
const MAX_UNFOLDED_ROWS = 40;
const MIN_FOLDED_ROWS = 3;
const COLD_SHARE = 0.01;

/** @param {Member} member */
function memberLabel({ kind, name }) {
  return name && kind !== "vtable-pointer" ? name : `(${kind === "field" ? "anonymous" : kind.replace("-", " ")})`;
}

/** @param {Member} member */
function isGap(member) {
  return member.samples === undefined;
}

/**
 * The members that tile the struct: the innermost, but no alternatives of a union.
 * @param {Member[]} members
 */
function tilesOf(members) {
  const shown = members.filter(member => member.size && (!member.ambiguous || member.bit_size) &&
    !(isGap(member) && member.bit_size));
  return shown.filter((member, at) => !(shown[at + 1]?.depth > member.depth));
}

/** @param {Member} member @param {Layout} layout @param {number} lineSize @param {number} line */
function tile(member, layout, lineSize, line) {
  const from = member.offset + (layout.start || 0) - line * lineSize, samples = member.samples || 0;
  const left = Math.max(from, 0), right = Math.min(from + member.size, lineSize);
  if (right <= left) return null;
  const kind = isGap(member) ? "gap" : !samples ? "unused" : (member.writes || 0) > samples / 50 ? "native" : "kernel";
  const name = member.path || memberLabel(member);
  const part = titled(make("span", `clip ${kind}`, isGap(member) ? "" : name),
    `${name}: ${counted(member.size, "byte")} at ${member.offset}` +
    (samples ? `, ${percent(samples, layout.samples)} of the accesses` : ""));
  part.style.left = `${100 * left / lineSize}%`;
  part.style.width = `${100 * (right - left) / lineSize}%`;
  part.classList.toggle("slight", samples > 0 && samples < COLD_SHARE * layout.samples);
  return part;
}

/**
 * Of a long struct, only the lines of its busiest members.
 * @param {Layout} layout @param {number} lineSize
 */
function lineMap(layout, lineSize) {
  const parts = tilesOf(layout.members), total = Math.ceil((layout.size + (layout.start || 0)) / lineSize);
  const busiest = parts.filter(part => part.samples).sort((a, b) => (b.samples || 0) - (a.samples || 0));
  const lines = total <= MAX_MAP_LINES ? [...Array(total).keys()] :
    [...new Set(busiest.map(part => part.cache_line))].slice(0, MAX_MAP_LINES).sort((a, b) => a - b);
  return make("div", "layout-map", ...lines.flatMap(line => {
    const bytes = make("div", "bytes", ...parts.map(part => tile(part, layout, lineSize, line)).filter(Boolean));
    bytes.style.setProperty("--word", `${800 / lineSize}%`);
    return [make("span", "faint", `Line ${line}`), bytes];
  }), make("span", ""), make("div", "legend", make("span", "dot kernel", "Read"), make("span", "dot native", "Written"),
    make("span", "dot unused", "No samples"), make("span", "dot gap", "Hole"),
    lines.length < total ? make("span", "", `The busiest of ${count(total)} lines`) : null));
}

/** @param {number | undefined} part @param {number | undefined} whole @param {string} kind @param {Member} member */
function useCell(part, whole, kind, member) {
  if (!part || !whole) return make("td", "");
  const text = percent(part, whole);
  return titled(withShare(make("td", `number meter ${kind}`, member.ambiguous ? `(${text})` : text), part, whole),
    counted(part, "sample") + (member.ambiguous ? " on bytes that it has in common with another member" : ""));
}

/** @param {Member} member @param {Layout} layout @param {boolean} isNamed */
function memberRow(member, layout, isNamed) {
  const { offset, size, bit_offset: bit, bit_size: bits, latency } = member;
  const name = titled(make("td", "clip", memberLabel(member)), member.path || memberLabel(member));
  name.style.paddingLeft = `${8 + 14 * member.depth}px`;
  return make("tr", isNamed ? "named" : member.samples ? "" : "faint",
    useCell(layout.reads || layout.writes ? member.reads : member.samples,
      layout.reads || layout.writes ? layout.reads : layout.samples, "kernel", member),
    useCell(member.writes, layout.writes, "native", member),
    layout.latency ? make("td", "number minor", latency ? count(latency.total / latency.samples) : "") : null,
    make("td", "number", bits ? `${offset}:${bit}` : String(offset)),
    make("td", "number minor", bits ? counted(bits, "bit") : `${size}${member.flexible ? "+" : ""}`),
    name, titled(make("td", "clip minor", member.type || ""), member.type || ""));
}

/**
 * A row across the table, with the columns that a narrow page hides left out.
 * @param {HTMLElement} content
 */
function rowAcross(content) {
  return make("tr", "across", Object.assign(make("td", "", content), { colSpan: 4 }));
}

/** @param {HTMLElement[]} rows @param {Member[]} members */
function foldColdMembers(rows, members) {
  if (members.length < MIN_FOLDED_ROWS) return rows;
  const row = rowAcross(button("clip", () => row.replaceWith(...rows),
    `${counted(members.length, "more row")}, from byte ${members[0].offset}`));
  return [row];
}

/** @param {Layout} layout @param {number} lineSize */
function memberTable(layout, lineSize) {
  const named = new Set(layout.findings.flatMap(finding => [...finding.members, ...finding.other_members]));
  const body = make("tbody", "");
  /** @type {{rows: HTMLElement[], members: Member[]}} */
  let cold = { rows: [], members: [] };
  let line = layout.size + (layout.start || 0) > lineSize ? -1 : Infinity;
  layout.members.forEach((member, at) => {
    const rows = [memberRow(member, layout, named.has(at))];
    if (member.cache_line > line && !member.ambiguous) rows[0].classList.add("starts-line");
    if (!member.ambiguous) line = Math.max(line, member.cache_line);
    if (layout.members.length > MAX_UNFOLDED_ROWS && !named.has(at) &&
        (member.samples || 0) < COLD_SHARE * layout.samples) {
      cold.rows.push(...rows);
      cold.members.push(member);
      return;
    }
    body.append(...foldColdMembers(cold.rows, cold.members), ...rows);
    cold = { rows: [], members: [] };
  });
  body.append(...foldColdMembers(cold.rows, cold.members));
  const knowsKinds = layout.reads || layout.writes;
  return make("table", "", make("thead", "", make("tr", "", make("th", "number", knowsKinds ? "Reads" : "Share"),
    make("th", "number", knowsKinds ? "Writes" : ""), layout.latency ? make("th", "number minor", "Cycles") : null,
    make("th", "number", "Offset"), make("th", "number minor", "Size"), make("th", "", "Member"),
    make("th", "minor", "Type"))), body);
}

/** @param {Layout} layout */
function factsOf(layout) {
  const { size, hole_bytes: holes, padding_bytes: padding, objects, memory, start, functions, samples } = layout;
  const { reads = 0, writes = 0 } = layout;
  const uses = reads + writes ? `${counted(reads, "read")} and ${counted(writes, "write")}` :
    counted(samples, "sample");
  const places = [...new Set(memory.map(kind => kind === "anonymous" ? "heap" : kind))].join(", ");
  const users = functions.slice(0, 3).map(fn => `${shortenings(functionName(fn))[1]} ${percent(fn.samples, samples)}`);
  return [counted(size, "byte"), holes && `${count(holes)} in holes`, padding && `${count(padding)} of padding`,
    objects && `seen at ${count(objects)} ${objects === 1 ? "address" : "addresses"} (${places})`,
    start === undefined ? objects && "starts anywhere in a cache line (drawn at byte 0)" :
      `starts at byte ${start} of a cache line`, `${uses} by ${users.join(", ")}`].filter(Boolean).join(" · ");
}

/**
 * What stands between backquotes is code.
 * @param {string} text
 */
function withCode(text) {
  return text.split("`").map((part, at) => at % 2 ? make("code", "", part) : part);
}

/** @param {Layout} layout @param {boolean} isOpen @param {{addressed: number, line_size: number}} all */
function layoutCard(layout, isOpen, { addressed, line_size: lineSize }) {
  const card = /** @type {HTMLDetailsElement} */ (make("details", "card layout", make("summary", "",
    titled(make("h2", "clip", layout.name), layout.name),
    layout.findings.length ? make("small", "advised", "advice") : null,
    make("span", "number", percent(layout.samples, addressed)))));
  const draw = () => {
    if (card.children.length > 1) return;
    const findings = layout.findings.map(({ problem, advice }) => make("div", "finding",
      make("p", "", ...withCode(problem)), make("p", "", make("b", "", "Fix: "), ...withCode(advice))));
    card.append(make("p", "faint", factsOf(layout)), ...findings, lineMap(layout, lineSize),
      memberTable(layout, lineSize));
  };
  card.ontoggle = draw;
  card.open = isOpen;
  if (isOpen) draw();
  return card;
}

/** @param {{addressed: number, in_structs: number, line_size: number, types: Layout[]}} all @param {string} source */
function layoutCards(all, source) {
  const shown = all.types.filter((layout, at) => at < MAX_TYPES || layout.findings.length);
  const rest = shown.length < all.types.length ? `; these are the first ${shown.length}` : "";
  return [make("p", "lead faint", `${percent(all.in_structs, all.addressed)} of the ${count(all.addressed)} sampled ` +
    `addresses${source}, over all threads and time, are in ${counted(all.types.length, "struct")}${rest}`),
  ...shown.map((layout, at) => layoutCard(layout, at < MAX_OPEN_TYPES || layout.findings.length > 0, all))];
}

export const drawLayouts = remembered(() => [], async () => {
  fill(byId("layout"), await panelParts("layout", layoutCards));
});
