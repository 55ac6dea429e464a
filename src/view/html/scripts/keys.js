// The keys that work everywhere.
import { byId } from "./dom.js";
import { reshapeFlame, toggleFocus } from "./flame.js";
import { moveMatch, searchField } from "./matches.js";
import { NONE } from "./profile.js";
import { state, update } from "./state.js";
import { nextState, togglePath } from "./state_bar.js";
import { toggleStretch } from "./timeline.js";
import { nextFrames } from "./trees.js";
import { focusView, offeredViews, showView } from "./views.js";
import { followWaker, moveWait } from "./waits.js";

function undoOneChoice() {
  if (state.search) update({ search: "" });
  else if (state.zoom.length && state.view === "flame") reshapeFlame({ chosen: NONE });
  else if (state.focus !== NONE) reshapeFlame({ focus: NONE });
  else if (state.chosen !== NONE) update({ chosen: NONE });
  else if (state.wait) update({ wait: null });
  else if (state.threadState !== NONE) update({ threadState: NONE });
  else if (state.onPath) togglePath();
  else if (state.range || state.stretch) update({ range: null, stretch: null });
  else update({ tracks: [] });
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": () => searchField.select(),
  "?": () => byId("show-help").click(),
  Escape: undoOneChoice,
  b: followWaker,
  f: () => toggleFocus(state.chosen),
  i: () => reshapeFlame({ inverted: !state.inverted, view: "flame" }),
  m: () => moveMatch(1),
  M: () => moveMatch(-1),
  n: () => byId("inlined").hidden || byId("inlined").click(),
  p: togglePath,
  r: () => byId("tracks").focus(),
  s: nextState,
  t: () => byId("theme").click(),
  v: nextFrames,
  w: () => moveWait(1),
  W: () => moveWait(-1),
  z: toggleStretch,
};

/**
 * In a field or a menu, keys are for typing. Escape leaves it.
 * @param {KeyboardEvent} event
 */
export function takeKey(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  const view = offeredViews()[Number(event.key) - 1];
  if (/** @type {Element} */ (event.target).closest("input, select")) {
    if (event.key === "Escape") focusView();
    return;
  }
  if (view) showView(view.id);
  else if (KEYS[event.key]) KEYS[event.key]();
  else return;
  event.preventDefault();
}
