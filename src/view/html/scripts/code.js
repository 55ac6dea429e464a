// The code of the chosen function: its source over all compilations and inlined copies, beside one's instructions.
import { instructionPane, linkRows, shareOf, sourcePane } from "./code_panes.js";
import { functionCosts, nodeCosts, ranked } from "./costs.js";
import { button, byId, fill, make, remembered } from "./dom.js";
import { percent } from "./format.js";
import { addWeight, chainIn, copiesOf, hasCode, heavierFirst, lineKey, linesOf, treeCode } from "./listings.js";
import { NONE, profile } from "./profile.js";
import { shortName } from "./short_names.js";
import { state, update } from "./state.js";

/**
 * @typedef {import("./listings.js").Weight} Weight
 * @typedef {import("./listings.js").Copy} Copy
 * @typedef {Weight & {key: string, title: string}} Spot
 */

const HOT_SPOTS = 4;
const MENU_CHARACTERS = 44;

/** @param {string} label @param {string[]} texts @param {number} chosen @param {(at: number) => void} choose */
function menu(label, texts, chosen, choose) {
  const element = /** @type {HTMLSelectElement} */ (make("select", "", ...texts.map(text => make("option", "", text))));
  element.selectedIndex = chosen;
  element.setAttribute("aria-label", label);
  element.onchange = () => choose(element.selectedIndex);
  return element;
}

// Those with code, as in the table. Those without a cost of their own follow, with their totals.
function listedFunctions() {
  const { self, total } = functionCosts();
  return ranked(total).filter(fn => copiesOf(fn).length).sort((a, b) => self.weight[b] - self.weight[a]);
}

/** @param {number[]} listed @param {number} shown */
function functionMenu(listed, shown) {
  const { self, total } = functionCosts(), whole = nodeCosts().all.weight;
  const all = shown === NONE || listed.includes(shown) ? listed : [shown, ...listed];
  return menu("Function", all.map(fn => {
    const { name, place, kind } = profile.functions[fn];
    const share = self.samples[fn] ? percent(self.weight[fn], whole) : `${percent(total.weight[fn], whole)} in total`;
    return `${share}\u2003` +
      [shortName(name, MENU_CHARACTERS), place, kind === "inlined" && "(inlined)"].filter(Boolean).join(" ");
  }), all.indexOf(shown), at => update({ chosen: all[at], listing: "" }, "menu"));
}

/** @param {Copy} copy */
function listingId({ listing }) {
  return listing.address || listing.tier;
}

/** @param {number} fn @param {Copy} shown @param {Weight} whole */
function copyMenu(fn, shown, whole) {
  const copies = copiesOf(fn);
  return copies.length < 2 ? null : menu("Compilation", copies.map(({ listing, weight }) =>
    `${shareOf(weight, whole)}\u2003${listing.fn === fn ? listing.tier || listing.address :
      `in ${shortName(profile.functions[listing.fn]?.name ?? listing.symbol, MENU_CHARACTERS)} ${listing.tier}`}`),
  copies.indexOf(shown), at => update({ chosen: fn, listing: listingId(copies[at]) }, "menu"));
}

/**
 * The hottest lines in the function's own file, or without lines its hottest instructions.
 * @param {number} fn @param {import("./listings.js").Line[]} lines @param {import("./listings.js").Listing} listing
 * @returns {Spot[]}
 */
function hotSpots(fn, lines, listing) {
  /** @type {Spot[]} */
  const spots = lines.length ?
    lines.filter(({ file }) => file === lines[0].file)
      .map(line => ({ ...line, key: lineKey(line), title: `Line ${line.line}` })) :
    listing.instructions.filter(item => chainIn(fn, listing, item).length)
      .map(item => ({ ...item, key: `+${item.offset.toString(16)}`, title: `+${item.offset.toString(16)}` }));
  return spots.filter(spot => spot.samples).sort(heavierFirst).slice(0, HOT_SPOTS);
}

/** @param {number} fn @param {HTMLElement} chooser */
function drawListing(fn, chooser) {
  const copies = copiesOf(fn), own = { samples: 0, period: 0 };
  const copy = copies.find(each => listingId(each) === state.listing) ||
    copies.find(each => !each.listing.fault) || copies[0];
  const { listing } = copy;
  for (const { weight } of copies) addWeight(own, weight);
  const whole = listing.whole || own, lines = listing.whole ? listing.lines : linesOf(fn);
  const spots = hotSpots(fn, lines, listing);
  const scope = listing.whole ? "its interpreted calls with their callees" :
    copies.length > 1 ? "all its code in this page" : "this function";
  fill(byId("code"), [
    make("div", "bar", chooser, copyMenu(fn, copy, own), ...spots.map(spot =>
      button("", () => linkRows(spot.key), `${spot.title} `, make("small", "", shareOf(spot, whole))))),
    listing.fault ? make("p", "empty", listing.fault) :
      make("div", "panes", lines.length ? sourcePane(lines, whole, Boolean(listing.whole)) : null,
        listing.whole ? null : instructionPane(fn, listing, whole)),
    make("p", "footnote faint", `Shares of ${scope}, over all threads and time`)]);
  if (spots.length) linkRows(spots[0].key);
}

export const drawCode = remembered(() => [treeCode(), functionCosts(), state.chosen, state.listing], () => {
  if (!treeCode()) return;
  const listed = listedFunctions();
  const fn = state.chosen === NONE ? listed.find(hasCode) ?? listed[0] ?? NONE : state.chosen;
  const chooser = functionMenu(listed, fn);
  if (fn !== NONE && copiesOf(fn).length) {
    drawListing(fn, chooser);
    return;
  }
  fill(byId("code"), [fn === NONE ? null : make("div", "bar", chooser),
    make("p", "empty", fn === NONE ? "No function whose code is in this page has samples here." :
      `This page has the code of the functions with most samples of their own, and ${profile.functions[fn].name} is ` +
      "not among them. With the recording, `sonde annotate` shows any function.")]);
});
