// Makes this the page of a comparison: the verdict in place of the timeline, and changes in the graph and side panel.
import { VERDICT_HINTS, noiseText, rowFunctions, showChosenInGraph } from "./changes.js";
import { boxSides, changeColour, changesByCaller, comparison, directionOf } from "./comparison.js";
import { judgedOf, loadComparison, mostChangedBox, pairText, percentChange, signedAmount } from "./comparison.js";
import { detailParts, focusButton, functionHeading } from "./details.js";
import { button, byId, fill, firstClickOnly, make, titled } from "./dom.js";
import { boxLook, revealInFlame } from "./flame.js";
import { count, counted } from "./format.js";
import { functionLabel } from "./functions.js";
import { rankedMatches } from "./matches.js";
import { NONE, profile } from "./profile.js";
import { shortName } from "./short_names.js";
import { state, update } from "./state.js";

const MAX_CHANGES_LISTED = 30;
const CHANGE_CHARACTERS = 30;
const HEADLINE_CHARACTERS = 60;

/** @param {string} title @param {string} value @param {string} remark @param {string} [verdict] */
function verdictFigure(title, value, remark, verdict = "") {
  const figure = make("div", `verdict-${verdict}`, make("small", "", title), make("b", "judged", value),
    make("p", "faint", remark));
  return titled(figure, VERDICT_HINTS[verdict] || "");
}

/**
 * Says why a change is not the difference of its two sides.
 * @param {import("./comparison.js").Pair} sides
 */
function driftText(sides) {
  const { total, elapsed } = comparison.result;
  return comparison.hasDrift && sides !== total && sides !== elapsed && sides.before && sides.after ?
    " without the drift" : "";
}

/** @param {string} title @param {import("./comparison.js").Judged} judged */
function judgedFigure(title, judged) {
  const { verdict } = judged, remark = verdict === "unknown" ? "needs more runs to judge" : comparison.words[verdict];
  return verdictFigure(`${title}: ${pairText(judged)}`, percentChange(judged),
    [noiseText(judged), remark].filter(Boolean).join(", ") + driftText(judged), verdict);
}

/** @param {import("./comparison.js").Judged} judged */
function stateLines({ states = {} }) {
  return Object.entries(states).filter(([, { before, after }]) => before + after > 0)
    .map(([name, pair]) => `${name} ${pairText(pair)}`);
}

/** @param {string[]} paths @param {number} [samples] */
function sideText(paths, samples = 0) {
  const isWall = profile.facts.events[state.event].isWall;
  return counted(paths.length, "run") + (isWall ? "" : ` with ${counted(samples, "sample")}`);
}

function verdictSection() {
  const { result, regression, summary, children, hasDrift } = comparison, { total, elapsed, idle, drift } = result;
  const facts = [
    `${result.event}${children ? " with callees" : ""}: ${sideText(result.before, total.before_samples)} before, ` +
      `${sideText(result.after, total.after_samples)} after`,
    ...stateLines(total), ...idle && idle.before + idle.after > 0 ? [`idle and left out ${pairText(idle)}`] : [],
  ];
  const cause = rowFunctions().map(fn => profile.functions[fn]).find(fn => regression.startsWith(`${fn.symbol} is `));
  const words = cause ? regression.replace(cause.symbol, () => shortName(cause.name, HEADLINE_CHARACTERS)) : regression;
  const headline = regression ? `Regression: ${words}` : "No regression found";
  const section = make("section", regression ? "verdict-slower" : "",
    make("div", "", titled(make("h2", "judged", headline), regression), make("p", "", summary),
      titled(make("p", "faint", facts.join(" · ")), `${result.before.join(", ")} → ${result.after.join(", ")}`)),
    make("div", "figures", elapsed?.before ? judgedFigure("Elapsed", elapsed) : null, judgedFigure("Total", total),
      hasDrift ? verdictFigure("Drift of the typical function",
        percentChange({ before: 1, after: drift, change: drift - 1 }), "taken out of each change") : null));
  return Object.assign(section, { id: "verdict", ariaLabel: "Verdict" });
}

/** @param {number} fn @param {import("./comparison.js").Change | undefined} sides @param {string} [verdict] */
function changeEntry(fn, sides, verdict = "") {
  const choose = () => state.view === "flame" ? revealInFlame(fn) : update({ chosen: fn });
  return button(`entry verdict-${verdict}`, firstClickOnly(choose), functionLabel("span", "", fn, CHANGE_CHARACTERS),
    sides ? titled(make("span", "number judged", signedAmount(sides.change)), pairText(sides)) : null);
}

/** @param {string} title @param {string} hint @param {HTMLElement[]} entries @param {number} all their number */
function changeList(title, hint, entries, all) {
  return [make("h3", "", title, make("small", "", all ? hint : "none")), ...entries,
    all > entries.length ? make("p", "faint", `and ${count(all - entries.length)} more`) : null];
}

/** @param {string} title @param {number[]} functions */
function listOfRows(title, functions) {
  return changeList(title, "change", functions.slice(0, MAX_CHANGES_LISTED)
    .map(fn => changeEntry(fn, judgedOf(fn), judgedOf(fn)?.verdict)), functions.length);
}

/** @param {string} verdict */
function verdictTitle(verdict) {
  return comparison.words[verdict].replace(/./, first => first.toUpperCase());
}

function changeOverview() {
  if (rankedMatches().length) return listOfRows("Matches", rankedMatches());
  return [...listOfRows(verdictTitle("slower"), rowFunctions().filter(fn => directionOf(fn) > 0)),
    ...listOfRows(verdictTitle("faster"), rowFunctions().filter(fn => directionOf(fn) < 0))];
}

/** @param {number} fn */
function changeDetails(fn) {
  const { kind } = profile.functions[fn], row = judgedOf(fn), callers = changesByCaller(fn);
  const figures = row ? [make("div", "figures", judgedFigure(comparison.children ? "Total" : "Self", row)),
    ...stateLines(row).map(line => make("p", "faint", line))] :
    [make("p", "no-row", kind === "inlined" ? "Its cost is judged with the function that it is inlined in." :
      "It has no cost of its own. To judge it with its callees, use --children.")];
  return [
    ...functionHeading(fn),
    ...figures,
    make("div", "actions", button("", showChosenInGraph, "Show in graph"), focusButton(fn),
      button("", () => update({ chosen: NONE }), "Close")),
    ...row ? changeList("By caller", "change", callers.slice(0, MAX_CHANGES_LISTED)
      .map(([caller, sides]) => changeEntry(caller, sides)), callers.length) : [],
  ];
}

/**
 * The total is judged with its drift.
 * @param {import("./boxes.js").Box} box
 */
function shownSides(box) {
  return box.parent || state.focus !== NONE ? boxSides(box) : comparison.result.total;
}

/** @type {typeof boxLook} */
const CHANGE_LOOK = {
  colour: (box, usual) => box.parent ? changeColour(box) : usual,
  figure: box => percentChange(shownSides(box)),
  cost(box) {
    const sides = shownSides(box);
    return `${pairText(sides)} · ${signedAmount(sides.change)} · ${percentChange(sides)}${driftText(sides)}`;
  },
  find: mostChangedBox,
  part(box) {
    const row = judgedOf(box.fn), cost = comparison.children ? "With callees" : "Its own code";
    if (!row) return "";
    return `${cost}, from all callers: ${percentChange(row)} ${noiseText(row)}, ${comparison.words[row.verdict]}`;
  },
};

export async function startComparison() {
  await loadComparison();
  Object.assign(boxLook, CHANGE_LOOK);
  Object.assign(detailParts, { chosen: changeDetails, overview: changeOverview });
  document.body.classList.add("comparing");
  byId("timeline").before(verdictSection());
  const legend = /** @type {HTMLElement} */ (byId("flame").querySelector(".legend"));
  fill(legend, [make("li", "verdict-slower", verdictTitle("slower")),
    make("li", "verdict-faster", verdictTitle("faster")), make("li", "verdict-noise", "Not flagged")]);
  titled(legend, "A width is the mean of before and after. Pale boxes lead to what changed.");
}
