// The views, each of which has a tab. A new one needs only an entry here.
import { changeTable } from "./changes.js";
import { drawCode } from "./code.js";
import { button, byId, make } from "./dom.js";
import { drawFlame, startFlame } from "./flame.js";
import { functionTable } from "./functions.js";
import { isLongRecording } from "./heat_cells.js";
import { drawHeatMap, startHeatMap } from "./heat_map.js";
import { drawLayouts } from "./layout.js";
import { hasPart } from "./profile.js";
import { drawSharing } from "./sharing.js";
import { state, update } from "./state.js";
import { drawValues } from "./values.js";
import { drawWaits, startWaits } from "./waits.js";

/**
 * @typedef {object} View
 * @property {string} id in the address, and of its section, which is made unless page.html has one
 * @property {string} title
 * @property {() => void} draw called after each change of the state while it is shown
 * @property {() => void} [start] called once before
 * @property {() => boolean} [isOffered] whether this page has it; without this, every page does
 */

/** @type {View[]} */
const VIEWS = [
  { id: "changes", title: "Changes", ...changeTable, isOffered: () => hasPart("diff") },
  { id: "flame", title: "Flame graph", draw: drawFlame, start: startFlame },
  { id: "functions", title: "Functions", ...functionTable, isOffered: () => !hasPart("diff") },
  { id: "code", title: "Code", draw: drawCode, isOffered: () => hasPart(`code-${state.frames}`) },
  { id: "waits", title: "Waits", draw: drawWaits, start: startWaits, isOffered: () => hasPart("states") },
  { id: "values", title: "Values", draw: drawValues, isOffered: () => hasPart("values") },
  { id: "sharing", title: "Cache lines", draw: drawSharing, isOffered: () => hasPart("sharing") },
  { id: "layout", title: "Structs", draw: drawLayouts, isOffered: () => hasPart("layout") },
  { id: "heat-map", title: "Heat map", draw: drawHeatMap, start: startHeatMap, isOffered: isLongRecording },
];

export function offeredViews() {
  return VIEWS.filter(view => !view.isOffered || view.isOffered());
}

export function focusView() {
  const section = byId(state.view), part = section.querySelector("[tabindex='0']:not([hidden]), #lost-zoom-out");
  /** @type {HTMLElement} */ (part || section).focus({ preventScroll: true });
}

/** @param {string} view */
export function showView(view) {
  update({ view });
  focusView();
}

export function drawViews() {
  for (const { id } of offeredViews()) {
    byId(id).hidden = id !== state.view;
    byId(`tab-${id}`).setAttribute("aria-selected", String(id === state.view));
  }
  VIEWS.find(({ id }) => id === state.view)?.draw();
}

export function startViews() {
  offeredViews().forEach(({ id, title, start }, at) => {
    const tab = Object.assign(button("", () => showView(id), title), { id: `tab-${id}`, title: `Key ${at + 1}` });
    tab.setAttribute("role", "tab");
    tab.setAttribute("aria-controls", id);
    byId("tabs").append(tab);
    if (!byId(id)) byId("details").before(Object.assign(make("section", ""), { id, tabIndex: 0, hidden: true }));
    byId(id).setAttribute("role", "tabpanel");
    byId(id).setAttribute("aria-labelledby", tab.id);
    start?.();
  });
  state.view = offeredViews()[0].id;
}
