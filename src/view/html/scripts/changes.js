// The table of a comparison. Its figures are those of `diff --format json`.
import { comparison, judgedOf, percentChange, signedAmount } from "./comparison.js";
import { amount } from "./costs.js";
import { make, remembered, titled } from "./dom.js";
import { revealInFlame } from "./flame.js";
import { counted } from "./format.js";
import { NAME_COLUMNS } from "./functions.js";
import { NONE, profile } from "./profile.js";
import { found } from "./search.js";
import { state, update } from "./state.js";
import { sortableTable } from "./table.js";
import { showView } from "./views.js";

/** @typedef {import("./comparison.js").Judged} ChangeRow */

/** @type {Record<string, string>} in the order for sorting */
export const VERDICT_HINTS = {
  slower: "It costs more, beyond the noise and the thresholds",
  faster: "It costs less, beyond the noise and the thresholds",
  small: "The change is more than noise, but below the thresholds",
  noise: "Chance can explain the change",
  unknown: "One run of each cannot tell this from the machine's speed; see --runs",
};

// For each row the function that stands for it, which is not an inlined copy if there is another.
export const rowFunctions = remembered(() => [], () => {
  const functions = comparison.result.functions.map(() => NONE);
  comparison.rows.forEach((row, fn) => {
    if (row !== NONE && (functions[row] === NONE || profile.functions[fn].kind !== "inlined")) functions[row] = fn;
  });
  return functions;
});

/** @param {ChangeRow} row */
export function noiseText({ noise, before }) {
  if (noise === undefined) return "";
  return !before ? `±${amount(noise)}` : noise < 9.99 * before ? `±${(100 * noise / before).toFixed(1)}%` : ">999%";
}

/**
 * A bar for the change, over a band for the noise. Both start from the middle, and all rows have one scale.
 * @param {ChangeRow} row
 */
function changeBar({ change, noise = 0 }) {
  const full = Math.abs(comparison.result.functions[0].change) || 1, bar = make("div", "change-bar");
  const shares = { left: Math.min(change, 0), right: Math.max(change, 0), noise: Math.min(noise, full) };
  for (const [name, share] of Object.entries(shares)) bar.style.setProperty(`--${name}`, `${50 * share / full}%`);
  return titled(make("td", "", bar), `${signedAmount(change)} ±${amount(noise)}`);
}

/**
 * @param {string} id @param {string} title @param {string} hint @param {string} classes
 * @param {(row: ChangeRow) => number | string} value @param {(row: ChangeRow) => HTMLElement} cell
 * @returns {import("./table.js").Column<number>}
 */
function changeColumn(id, title, hint, classes, value, cell) {
  const rowOf = (/** @type {number} */ fn) => /** @type {ChangeRow} */ (judgedOf(fn));
  return { id, title, hint, classes, value: fn => value(rowOf(fn)), cell: fn => cell(rowOf(fn)) };
}

/** @param {"before" | "after"} side @param {string} title */
function sideColumn(side, title) {
  const cost = comparison.children ? "With all that it called" : "In its own code";
  return changeColumn(side, title, `${cost}, in the mean run`, "number side", row => row[side], row =>
    titled(make("td", "faint", row[side] ? amount(row[side]) : ""),
      counted((side === "before" ? row.before_samples : row.after_samples) || 0, "sample")));
}

function changeColumns() {
  const drift = comparison.hasDrift ? ", without the drift" : "", verdicts = Object.keys(VERDICT_HINTS);
  const mostly = changeColumn("mostly", "Mostly", "The state that has the most of the change", "kind state",
    row => row.mostly || "", row => make("td", "faint", row.mostly || ""));
  return [
    changeColumn("change", "Change", `After less before${drift}. It sorts by size, up or down`, "number",
      row => Math.abs(row.change), row => make("td", "judged", signedAmount(row.change))),
    changeColumn("rise", "− / +", "The change as a bar, over the noise in grey", "number plot",
      row => row.change, changeBar),
    changeColumn("percent", "Percent", "The change, as a part of the cost before", "number",
      row => row.percent ?? Infinity, row => make("td", "judged", percentChange(row))),
    changeColumn("noise", "Noise", "The largest change that chance explains", "number",
      row => row.before ? (row.noise || 0) / row.before : Infinity, row => make("td", "faint", noiseText(row))),
    changeColumn("verdict", "Verdict", "", "kind minor", row => verdicts.indexOf(row.verdict),
      row => titled(make("td", "judged", comparison.words[row.verdict]), VERDICT_HINTS[row.verdict])),
    ...comparison.result.total.mostly ? [mostly] : [],
    sideColumn("before", "Before"),
    sideColumn("after", "After"),
    ...NAME_COLUMNS,
  ];
}

export function showChosenInGraph() {
  showView("flame");
  if (state.chosen !== NONE) revealInFlame(state.chosen);
}

export const changeTable = sortableTable({
  id: "changes",
  inputs: () => [found()],
  columns: changeColumns,
  items: () => rowFunctions().filter(fn => found()?.functions[fn] ?? true),
  classes: fn => `${profile.functions[fn].kind} verdict-${judgedOf(fn)?.verdict}`,
  chosen: () => rowFunctions()[comparison.rows[state.chosen]] ?? NONE,
  choose: (chosen, gesture) => update({ chosen }, gesture),
  open: showChosenInGraph,
  emptyText: () => "No function with a cost of its own matches the search",
});
