// What the profile is, and a chip for each choice that narrows it.
import { costText, nodeCosts, sampleNoun } from "./costs.js";
import { button, byId, fill, firstClickOnly, make, remembered, titled } from "./dom.js";
import { reshapeFlame } from "./flame.js";
import { count, counted, duration } from "./format.js";
import { NONE, profile } from "./profile.js";
import { state, update } from "./state.js";
import { STATE_NAMES, threadName } from "./states.js";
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

function sizeText() {
  const { name, samples, isCall, isWall, weight } = profile.facts.events[state.event], kept = samplesOf(state.event);
  const subject = !isCall ? ` of ${name}` : weight ? `, weighed by ${weight}` : "";
  if (isWall) return `${kept < samples ? "Part of " : ""}${name}`;
  return `${kept < samples ? `${count(kept)} of ` : ""}${counted(samples, sampleNoun())}${subject}`;
}

const drawFacts = remembered(() => [state.event], () => {
  const { events, processor, system, date } = profile.facts, event = events[state.event];
  const facts = [
    sizeText(),
    event.lost && `${count(event.lost)} lost`,
    profile.facts.duration && duration(profile.facts.duration),
    date && `${new Date(date).toISOString().slice(0, 16).replace("T", " ")} UTC`,
  ].filter(Boolean);
  const machine = [processor, system && `Linux ${system}`].filter(Boolean);
  titled(fill(byId("facts"), [facts.join(" · ")]), [...facts, ...machine].join(" · "));
});

/** @param {string} text @param {() => void} undo */
function chip(text, undo) {
  const element = button("clip", firstClickOnly(undo), `✕\u2002${text}`);
  element.setAttribute("aria-pressed", "true");
  return titled(element, `Undo: ${text}`);
}

/** @param {import("./state.js").Slots} range */
function rangeText(range) {
  const [from, to] = range.map(slot => slot * profile.facts.slotLength);
  return `${from ? duration(from, (to - from) / 20) : "0"} to ${duration(to, (to - from) / 20)}`;
}

function drawChips() {
  const { range, stretch, tracks, focus } = state, { weight, samples } = nodeCosts().all;
  const isStretched = String(range) === String(stretch);
  fill(byId("chips"), [
    range && chip(rangeText(range), () => update({ range: null, stretch: null })),
    range && !isStretched ? titled(button("", toggleStretch, "Stretch"), "Fill the timeline with it (z)") : null,
    stretch && chip("Stretched", () => update({ stretch: null })),
    tracks.length ? chip(tracks.length > 1 ? counted(tracks.length, "thread") : threadName(tracks[0]),
      () => update({ tracks: [] })) : null,
    state.onPath ? chip("Critical path", () => update({ onPath: false })) : null,
    state.threadState === NONE ? null : chip(STATE_NAMES[state.threadState], () => update({ threadState: NONE })),
    focus === NONE ? null : chip(`Calls of ${profile.functions[focus].name}`, () => reshapeFlame({ focus: NONE })),
    state.zoom.length && state.view === "flame" ? chip("Zoomed", () => reshapeFlame({})) : null,
    make("small", "selected", samples ? `100% is ${costText(weight, samples)}` : "Nothing here"),
  ]);
}

function offeredEvents() {
  return [...profile.facts.events.keys()].filter(event => !profile.facts.events[event].isHidden);
}

export function drawHeading() {
  /** @type {HTMLSelectElement} */ (byId("event")).selectedIndex = offeredEvents().indexOf(state.event);
  drawFacts();
  drawChips();
}

export function startHeading() {
  const { events, notes, title, version } = profile.facts;
  const chooser = /** @type {HTMLSelectElement} */ (byId("event"));
  document.title = `${title} · sonde`;
  titled(fill(byId("title"), [title]), title);
  const offered = offeredEvents(), sampled = new Set(profile.facts.tracks.map(track => track.event));
  fill(chooser, offered.map(event => make("option", "", events[event].name, sampled.has(event) ? "" : " (empty)")));
  chooser.hidden = offered.length < 2;
  chooser.onchange = () =>
    reshapeFlame({ event: offered[chooser.selectedIndex], tracks: [], threadState: NONE, onPath: false, wait: null });
  fill(byId("note-list"), notes.map(note => make("li", "", note)));
  fill(byId("show-notes"), [counted(notes.length, "warning")]).hidden = !notes.length;
  fill(byId("version"), [`Written by sonde ${version}`]);
  for (const name of ["notes", "help"]) {
    byId(`show-${name}`).onclick = () => /** @type {HTMLDialogElement} */ (byId(name)).showModal();
  }
}
