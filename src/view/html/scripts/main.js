// Starts the page, switches between its views, and takes the keys that work everywhere.
import { drawCode, loadCode } from "./code.js";
import { drawDetails } from "./details.js";
import { byId, fill } from "./dom.js";
import { drawFlame, reshapeFlame, startFlame, toggleFocus } from "./flame.js";
import { drawFunctions, startFunctions } from "./functions.js";
import { drawHeading, startHeading } from "./heading.js";
import { NONE, hasPart, loadProfile, profile } from "./profile.js";
import { drawSharing } from "./sharing.js";
import { observers, state, update } from "./state.js";
import { drawStateBar, nextState, startStateBar, togglePath } from "./state_bar.js";
import { loadStates } from "./states.js";
import { drawTimeline, startTimeline, toggleStretch } from "./timeline.js";
import { drawValues } from "./values.js";
import { drawWaits, followWaker, moveWait, startWaits } from "./waits.js";

/** @type {Record<string, () => void>} */
const VIEWS = {
  flame: drawFlame, functions: drawFunctions, code: drawCode, waits: drawWaits,
  values: drawValues, sharing: drawSharing,
};

const searchField = /** @type {HTMLInputElement} */ (byId("search"));

function focusView() {
  /** @type {HTMLElement} */ (byId(state.view).querySelector("#graph, .pane, select") || byId(state.view)).focus();
}

function drawPage() {
  const switched = byId(state.view).hidden;
  document.documentElement.classList.toggle("dark", state.dark);
  for (const view of Object.keys(VIEWS)) {
    byId(view).hidden = view !== state.view;
    byId(`tab-${view}`).setAttribute("aria-selected", String(view === state.view));
  }
  if (searchField.value !== state.search) searchField.value = state.search;
  drawStateBar();
  drawTimeline();
  drawHeading();
  drawDetails();
  VIEWS[state.view]();
  if (switched) focusView();
}

function undoOneChoice() {
  if (state.search) update({ search: "" });
  else if (state.zoom.length && state.view === "flame") reshapeFlame({ chosen: NONE });
  else if (state.focus !== NONE) reshapeFlame({ focus: NONE });
  else if (state.chosen !== NONE) reshapeFlame({ chosen: NONE });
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
  n: () => byId("inlined").click(),
  p: togglePath,
  r: () => byId("tracks").focus(),
  s: nextState,
  t: () => byId("theme").click(),
  w: () => moveWait(1),
  W: () => moveWait(-1),
  z: toggleStretch,
};

/** @param {KeyboardEvent} event */
function takeKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const tab = /** @type {HTMLElement} */ (byId("tabs").querySelectorAll(":not([hidden])")[Number(event.key) - 1]);
  if (event.target === searchField) {
    if (event.key !== "Escape" && event.key !== "Enter") return;
    if (event.key === "Escape") update({ search: "" });
    focusView();
  } else if (tab) {
    tab.click();
  } else if (KEYS[event.key]) {
    KEYS[event.key]();
  } else {
    return;
  }
  event.preventDefault();
}

function startControls() {
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  state.dark = darkness.matches;
  darkness.onchange = () => update({ dark: darkness.matches });
  byId("theme").onclick = () => update({ dark: !state.dark });
  searchField.oninput = () => update({ search: searchField.value });
  for (const view of Object.keys(VIEWS)) {
    byId(`tab-${view}`).onclick = () => {
      update({ view });
      focusView();
    };
    if (hasPart(view === "waits" ? "states" : view)) byId(`tab-${view}`).hidden = false;
  }
  document.onkeydown = takeKey;
  window.onresize = drawPage;
}

// The root element's data-ready has the milliseconds from the start of loading until the first drawing was done.
async function startPage() {
  await loadProfile();
  await loadStates();
  const [first] = profile.facts.tracks;
  state.event = first ? first.event : 0;
  if (!profile.facts.events.length) {
    profile.facts.events.push({ name: "no event", isTime: false, hasStacks: true, samples: 0, lost: 0 });
  }
  const starts = [startControls, startHeading, startTimeline, startStateBar, startFlame, startFunctions, startWaits];
  for (const start of starts) start();
  observers.push(drawPage);
  drawPage();
  await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
  const drawn = performance.now();
  await loadCode();
  drawPage();
  document.documentElement.dataset.ready = drawn.toFixed();
}

startPage().catch(error => {
  const message = `This page cannot be drawn (${error}). It needs the whole file, and a browser from 2023 or later.`;
  fill(byId("failure"), [message]).hidden = false;
  throw error;
});
