// The side panel: the hottest functions, or the chosen one with its callers and callees.
import { amount, costText, functionCosts, isSpread, neighbours, nodeCosts, ranked } from "./costs.js";
import { button, byId, fill, firstClickOnly, make, remembered, titled, unfold, withShare } from "./dom.js";
import { revealInFlame, toggleFocus } from "./flame.js";
import { counted, percent } from "./format.js";
import { functionLabel } from "./functions.js";
import { hasCode } from "./listings.js";
import { rankedMatches } from "./matches.js";
import { NONE, profile } from "./profile.js";
import { shortName } from "./short_names.js";
import { state, update } from "./state.js";
import { hasValues } from "./values.js";
import { showView } from "./views.js";
import { waitDetails } from "./waits.js";

const MAX_HOTTEST = 30;
const MAX_NEIGHBOURS = 8;
const ENTRY_CHARACTERS = 32;
const HEADING_CHARACTERS = 120;

/**
 * @param {string} title @param {string} hint @param {import("./costs.js").Costs} costs
 * @param {number} whole @param {number} most @param {number[]} [matches] the only ones to list
 */
function functionList(title, hint, costs, whole, most, matches) {
  const order = matches || ranked(costs), rest = order.slice(most);
  const choose = (/** @type {number} */ fn) =>
    matches && state.view === "flame" ? revealInFlame(fn) : update({ chosen: fn });
  const entry = (/** @type {number} */ fn) => button(`entry ${profile.functions[fn].kind}`,
    firstClickOnly(() => choose(fn)),
    functionLabel("span", "", fn, ENTRY_CHARACTERS),
    make("span", "number", isSpread() ? make("small", "", `${amount(costs.weight[fn])}\u2002`) : null,
      percent(costs.weight[fn], whole)),
    withShare(make("span", "meter"), costs.weight[fn], state.chosen === NONE ? costs.weight[order[0]] : whole));
  /** @type {HTMLElement} */
  const more = button("entry faint", () => unfold(more, rest.map(entry)), `${counted(rest.length, "other")}…`);
  return [make("h3", "", title, make("small", "", order.length ? hint : "none")), ...order.slice(0, most).map(entry),
    rest.length && state.chosen !== NONE ? more : null];
}

/** @param {string} title @param {import("./costs.js").Costs} costs @param {number} fn */
function figure(title, costs, fn) {
  return make("div", "", make("small", "", title), make("b", "", percent(costs.weight[fn], nodeCosts().all.weight)),
    ...costText(costs.weight[fn], costs.samples[fn]).split(" · ").map(text => make("p", "faint", text)));
}

/** @param {number} fn */
export function functionHeading(fn) {
  const { name, place, symbol, object, kind } = profile.functions[fn];
  return [titled(make("h2", `dot ${kind}`, shortName(name, HEADING_CHARACTERS)), symbol),
    make("p", "faint", [place, object, kind === "inlined" ? "inlined" : ""].filter(Boolean).join(" · "))];
}

/** @param {number} fn */
export function focusButton(fn) {
  const focus = titled(button("", () => toggleFocus(fn), "Graph all its calls"), "From every caller together (f)");
  focus.setAttribute("aria-pressed", String(state.focus === fn));
  return focus;
}

/** @param {number} fn */
function functionDetails(fn) {
  const { kind } = profile.functions[fn], { self, total } = functionCosts(), { callers, callees } = neighbours(fn);
  return [
    ...functionHeading(fn),
    make("div", "figures", figure("Total", total, fn), kind === "inlined" ? null : figure("Self", self, fn)),
    make("div", "actions", focusButton(fn), hasCode(fn) ? button("", () => showView("code"), "Code") : null,
      hasValues(fn) ? button("", () => showView("values"), "Values") : null,
      button("", () => update({ chosen: NONE }), "Close")),
    ...functionList("Called by", "share of its total", callers, total.weight[fn], MAX_NEIGHBOURS),
    ...functionList("Calls", "share of its total", callees, total.weight[fn], MAX_NEIGHBOURS),
  ];
}

function overview() {
  const { isWait, isWall, unit } = profile.facts.events[state.event], { self, total } = functionCosts();
  const title = isWait ? "Where it waits" : isWall ? "Where the time goes" : unit === "bytes" ? "Most bytes" :
    "Hottest functions";
  const whole = nodeCosts().all.weight;
  return rankedMatches().length ? functionList("Matches", "total", total, whole, MAX_HOTTEST, rankedMatches()) :
    functionList(title, "self", self, whole, MAX_HOTTEST);
}

// A page that is not of one profile puts its own in their place.
export const detailParts = { chosen: functionDetails, overview };

const detailChoices = () =>
  [functionCosts(), rankedMatches(), state.chosen, state.focus, hasCode(state.chosen), hasValues(state.chosen),
    state.wait];

export const drawDetails = remembered(detailChoices, () => {
  const panel = byId("details"), hadFocus = panel.contains(document.activeElement);
  fill(panel, state.chosen !== NONE ? detailParts.chosen(state.chosen) :
    state.wait ? waitDetails(state.wait) : detailParts.overview());
  panel.classList.toggle("overview", state.chosen === NONE && !state.wait && !rankedMatches().length);
  panel.scrollTop = 0;
  if (hadFocus) panel.querySelector("button")?.focus();
});
