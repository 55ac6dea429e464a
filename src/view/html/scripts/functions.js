// The table of functions.
import { amount, functionCosts, isSpread, nodeCosts, ranked, sampleNoun } from "./costs.js";
import { make, remembered, titled, withShare } from "./dom.js";
import { count, percent } from "./format.js";
import { profile } from "./profile.js";
import { found } from "./search.js";
import { shortName } from "./short_names.js";
import { state, update } from "./state.js";
import { sortableTable } from "./table.js";

/** @typedef {import("./table.js").Column<number>} FunctionColumn */

const NAME_CHARACTERS = 100;

/**
 * A function's name, and what tells it from others of that name.
 * @param {string} tag @param {string} classes @param {number} fn @param {number} room in characters
 */
export function functionLabel(tag, classes, fn, room) {
  const { name, place, symbol, object, kind } = profile.functions[fn];
  const remark = [place, kind === "inlined" && "inlined"].filter(Boolean).join(", ");
  return titled(make(tag, `clip ${classes}`, shortName(name, room), remark ? make("small", "", ` ${remark}`) : null),
    `${symbol}\u2003${object}`);
}

/** @type {FunctionColumn[]} */
export const NAME_COLUMNS = [
  { id: "name", title: "Function", hint: "", classes: "name", value: fn => profile.functions[fn].name.toLowerCase(),
    cell: fn => functionLabel("td", "dot", fn, Math.min(NAME_CHARACTERS, innerWidth / 14)) },
  { id: "object", title: "Object", hint: "Its program, library or runtime", classes: "object minor",
    value: fn => profile.functions[fn].object, cell: fn => make("td", "clip faint", profile.functions[fn].object) },
];

const heaviestSelf = remembered(() => [functionCosts()], () =>
  functionCosts().self.weight.reduce((most, weight) => Math.max(most, weight), 0));

/** @param {number} weight @param {number} full what fills the bar */
function shareCell(weight, full) {
  const text = weight ? percent(weight, nodeCosts().all.weight) : "";
  return withShare(titled(make("td", "meter", text), amount(weight)), weight, full);
}

/**
 * Where samples differ much in weight, their number says little, so the column has their sum.
 * @returns {FunctionColumn}
 */
function amountColumn() {
  const { weight, samples } = functionCosts().self, { unit } = profile.facts.events[state.event];
  const sums = isSpread() || unit === "bytes", noun = sums ? unit === "bytes" ? "byte" : "time" : sampleNoun();
  return { id: "amount", title: noun[0].toUpperCase() + noun.slice(1) + (noun === "time" ? "" : "s"),
    hint: "In its own code", classes: "number minor", value: fn => sums ? weight[fn] : samples[fn],
    cell: fn => make("td", "faint", !samples[fn] ? "" : sums ? amount(weight[fn]) : count(samples[fn])) };
}

/** @returns {FunctionColumn[]} */
function functionColumns() {
  const { self, total } = functionCosts();
  return [
    { id: "self", title: "Self", hint: "In its own code, and in all under it that has no Self", classes: "number",
      value: fn => self.weight[fn], cell: fn => shareCell(self.weight[fn], heaviestSelf()) },
    amountColumn(),
    { id: "total", title: "Total", hint: "With all that it called", classes: "number",
      value: fn => total.weight[fn], cell: fn => shareCell(total.weight[fn], nodeCosts().all.weight) },
    ...NAME_COLUMNS,
  ];
}

export const functionTable = sortableTable({
  id: "functions",
  inputs: () => [functionCosts(), found()],
  columns: functionColumns,
  items: () => ranked(functionCosts().total).filter(fn => found()?.functions[fn] ?? true),
  classes: fn => profile.functions[fn].kind,
  chosen: () => state.chosen,
  choose: (chosen, gesture) => update({ chosen }, gesture),
  open: () => update({ view: "code" }),
  emptyText: () => nodeCosts().all.samples ? "No function here matches the search" : `No ${sampleNoun()}s here`,
});
