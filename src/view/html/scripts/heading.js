// What the profile is, and a chip for each choice that narrows it.
import { found, functionCosts, nodeCosts } from "./costs.js";
import { button, byId, fill, make, titled } from "./dom.js";
import { reshapeFlame } from "./flame.js";
import { count, counted, duration, percent } from "./format.js";
import { NONE, profile } from "./profile.js";
import { state, update } from "./state.js";
import { STATE_NAMES } from "./states.js";
import { toggleStretch } from "./timeline.js";

/** @param {number} event */
function samplesOf(event) {
  let samples = 0;
  for (const { track, first, end } of profile.series) {
    if (profile.facts.tracks[track].event !== event) continue;
    for (let cell = first; cell < end; cell++) samples += profile.samples[cell];
  }
  return samples;
}

function drawFacts() {
  const { events, processor, system, date } = profile.facts, event = events[state.event];
  const kept = samplesOf(state.event), noun = event.isWait ? "wait" : event.isCall ? "call" : "sample";
  const subject = !event.isCall ? ` of ${event.name}` : event.weight ? `, weighed by ${event.weight}` : "";
  const facts = [
    `${kept < event.samples ? `${count(kept)} of ` : ""}${counted(event.samples, noun)}${subject}`,
    event.lost && `${count(event.lost)} lost`,
    profile.facts.duration && duration(profile.facts.duration),
    date && `${new Date(date).toISOString().slice(0, 16).replace("T", " ")} UTC`,
  ].filter(Boolean);
  const machine = [processor, system && `Linux ${system}`].filter(Boolean);
  titled(fill(byId("facts"), [facts.join(" · ")]), [...facts, ...machine].join(" · "));
}

/** @param {string} text @param {() => void} undo */
function chip(text, undo) {
  const element = button("clip", undo, `✕\u2002${text}`);
  element.setAttribute("aria-pressed", "true");
  return titled(element, `Undo: ${text}`);
}

/** @param {import("./state.js").Slots} range */
function rangeText(range) {
  const [from, to] = range.map(slot => slot * profile.facts.slotLength);
  return `${from ? duration(from, (to - from) / 20) : "0"} to ${duration(to, (to - from) / 20)}`;
}

function drawChips() {
  const { range, stretch, tracks, focus } = state;
  fill(byId("chips"), [
    range && chip(rangeText(range), () => update({ range: null, stretch: null })),
    range !== stretch && range ? titled(button("", toggleStretch, "Stretch"), "Fill the timeline with this range (z)") :
      stretch && chip("Stretched", () => update({ stretch: null })),
    tracks.length ? chip(tracks.length > 1 ? counted(tracks.length, "thread") : profile.facts.tracks[tracks[0]].name,
      () => update({ tracks: [] })) : null,
    state.onPath ? chip("Critical path", () => update({ onPath: false })) : null,
    state.threadState === NONE ? null : chip(STATE_NAMES[state.threadState], () => update({ threadState: NONE })),
    focus === NONE ? null : chip(`Calls of ${profile.functions[focus].name}`, () => reshapeFlame({ focus: NONE })),
    state.zoom.length && state.view === "flame" ? chip("Zoomed", () => reshapeFlame({})) : null,
    range || tracks.length ? make("small", "selected clip", counted(nodeCosts().all.samples, "sample")) : null,
  ]);
}

function drawMatches() {
  const search = found(), { self, all } = nodeCosts();
  if (!search) return fill(byId("matches"), []);
  const weight = self.weight.reduce((sum, own, node) => sum + own * search.nodes[node], 0);
  const functions = search.functions.filter((matches, fn) => matches && functionCosts().total.samples[fn]).length;
  return fill(byId("matches"), [`${counted(functions, "function")}, in ${percent(weight, all.weight)}`]);
}

export function drawHeading() {
  drawChips();
  drawMatches();
}

export function startHeading() {
  const { events, notes, title, version } = profile.facts;
  const chooser = /** @type {HTMLSelectElement} */ (byId("event"));
  document.title = `${title} · sonde`;
  titled(fill(byId("title"), [title]), title);
  const offered = [...events.keys()].filter(event => !events[event].isHidden);
  fill(chooser, offered.map(event => make("option", "", events[event].name)));
  chooser.selectedIndex = offered.indexOf(state.event);
  chooser.hidden = offered.length < 2;
  chooser.onchange = () => {
    reshapeFlame({ event: offered[chooser.selectedIndex], tracks: [], threadState: NONE, onPath: false, wait: null });
    drawFacts();
  };
  fill(byId("note-list"), notes.map(note => make("li", "", note)));
  fill(byId("show-notes"), [counted(notes.length, "warning")]).hidden = !notes.length;
  fill(byId("version"), [`Written by sonde ${version}`]);
  for (const name of ["notes", "help"]) {
    byId(`show-${name}`).onclick = () => /** @type {HTMLDialogElement} */ (byId(name)).showModal();
  }
  drawFacts();
}
