// The search field, the count beside it, and the steps from one match to the next.
import { functionCosts, nodeCosts, ranked } from "./costs.js";
import { byId, fill, remembered, titled } from "./dom.js";
import { revealInFlame } from "./flame.js";
import { count, counted, percent } from "./format.js";
import { found, searchFault } from "./search.js";
import { state, update } from "./state.js";
import { focusView } from "./views.js";

export const searchField = /** @type {HTMLInputElement} */ (byId("search"));

// The functions that match and have samples, heaviest first.
export const rankedMatches = remembered(() => [found(), functionCosts()], () =>
  found() ? ranked(functionCosts().total).filter(fn => found()?.functions[fn]) : []);

/** @param {number} direction 0 for the heaviest */
export function moveMatch(direction) {
  const all = rankedMatches(), now = direction ? all.indexOf(state.chosen) : -1;
  if (!all.length) return;
  const chosen = all[now < 0 ? 0 : (now + direction + all.length) % all.length];
  if (state.view === "flame") revealInFlame(chosen);
  else update({ chosen });
}

function matchesText() {
  const search = found(), { self, all } = nodeCosts(), { length } = rankedMatches();
  if (!search) return searchFault() && `Bad expression: ${searchFault()}`;
  if (!length) return /^[^/]*([|^$\\]|\.\*)/.test(state.search) ? "No match. Write an expression as /…/" : "No match";
  const weight = self.weight.reduce((sum, own, node) => sum + own * search.nodes[node], 0);
  const at = length > 1 ? rankedMatches().indexOf(state.chosen) + 1 : 0;
  return `${at ? `${count(at)} of ` : ""}${counted(length, "function")}, in ${percent(weight, all.weight)}`;
}

export function drawMatches() {
  const text = matchesText();
  if (searchField.value !== state.search) searchField.value = state.search;
  searchField.setAttribute("aria-invalid", String(Boolean(searchFault())));
  titled(fill(byId("matches"), [text]), text).classList.toggle("fault", Boolean(searchFault()));
  byId("match-steps").hidden = !rankedMatches().length;
}

export function startMatches() {
  byId("previous-match").onclick = () => moveMatch(-1);
  byId("next-match").onclick = () => moveMatch(1);
  searchField.oninput = () => update({ search: searchField.value }, "search");
  searchField.onkeydown = event => {
    if (event.isComposing || (event.key !== "Escape" && event.key !== "Enter")) return;
    event.preventDefault();
    if (event.key === "Escape") update({ search: "" });
    else if (!rankedMatches().length && state.search) return;
    else moveMatch(0);
    focusView();
  };
}
