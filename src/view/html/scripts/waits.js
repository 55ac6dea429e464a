// The table of the longest single waits, and what the side panel says about the chosen one.
import { heaviestNode } from "./costs.js";
import { button, byId, fill, firstClickOnly, make, remembered, titled, unfold, withShare } from "./dom.js";
import { count, counted, duration } from "./format.js";
import { functionLabel } from "./functions.js";
import { NONE, profile } from "./profile.js";
import { state, update } from "./state.js";
import { STATE_NAMES, earlierWait, hasStates, threadName, threadStates } from "./states.js";
import { chooseWait } from "./timeline.js";
import { tellingStack } from "./trees.js";

/** @typedef {import("./states.js").Wait} Wait */

const MAX_WAIT_ROWS = 300;
const MAX_ALIKE = 3;
const MAX_FRAMES = 8;
const FRAME_CHARACTERS = 38;
const WAIT_COLUMNS = [["Length", "number"], ["Start", "number minor"], ["Thread", ""], ["Kind", "kind"],
  ["Waits for", "minor"], ["In", ""], ["Woken by", "minor"]];
const SYSTEM_OBJECT = /^(\[kernel|ld-|lib(c|pthread|stdc\+\+|c\+\+)[.-])/;

/**
 * All waits end in the same few functions of the C library or a runtime, so a caller with a name says more.
 * @param {Wait} wait
 */
function waitingFunction(wait) {
  const stack = tellingStack(wait).functions, { functions } = profile;
  const callers = stack.filter(fn => !SYSTEM_OBJECT.test(functions[fn].object));
  return callers.find(fn => functions[fn].place) ??
    callers.find(fn => !functions[fn].symbol.startsWith(`${functions[fn].object}+`)) ?? callers[0] ?? stack[0];
}

function chosenTimes() {
  return (state.range || [-Infinity, Infinity]).map(slot => slot * profile.facts.slotLength);
}

/**
 * As in `report --waits`, only the part in the chosen time counts.
 * @param {Wait} wait
 */
function lengthInRange({ start, end }) {
  const [from, to] = chosenTimes();
  return Math.min(end, to) - Math.max(start, from);
}

// Unless threads are chosen, only a few with each stack are listed, or a pool of idle threads would fill the table.
const listedWaits = remembered(() => [state.event, state.range, state.tracks, profile.fn], () => {
  const chosen = state.tracks.length ? state.tracks.map(track => threadStates.waits[track]) : threadStates.waits;
  const all = (hasStates(state.event) ? chosen.flat() : []).filter(wait => lengthInRange(wait) > 0);
  /** @type {Map<number, number>} */
  const alike = new Map();
  const listed = all.sort((a, b) => lengthInRange(b) - lengthInRange(a) || a.start - b.start).filter(({ node }) =>
    state.tracks.length || Number(alike.set(node, (alike.get(node) || 0) + 1).get(node)) <= MAX_ALIKE);
  return { waits: listed.slice(0, MAX_WAIT_ROWS), total: all.length };
});

/** @param {Wait} wait */
function startText({ start }) {
  return start > 0 ? duration(start, Math.min(start, profile.facts.duration / 1000)) : "0";
}

/** @param {Wait} wait @param {number} longest */
function waitRow(wait, longest) {
  const length = lengthInRange(wait), fn = waitingFunction(wait);
  /** @param {string} classes @param {string} text */
  const cell = (classes, text) => titled(make("td", `clip ${classes}`, text), text);
  const row = make("tr", "state-blocked", withShare(make("td", "number meter", duration(length)), length, longest),
    cell("number faint minor", startText(wait)), cell("", threadName(wait.track)), cell("", wait.kind),
    cell("minor", wait.object),
    fn === undefined ? make("td", "") : functionLabel("td", "", fn, FRAME_CHARACTERS),
    cell("minor", wait.waker === NONE ? "" : threadName(wait.waker)));
  row.onclick = () => chooseWait(wait);
  return row;
}

export function droppedText() {
  const { droppedWaits, grain } = threadStates;
  return !grain ? "" : `The threads switch too often to keep each switch, so states under ${duration(grain, grain)} ` +
    `can be blended. Their time still counts, but ${counted(droppedWaits, "wait")} cannot be chosen. ` +
    "Export a part with --time to see them.";
}

const waitTable = remembered(() => [listedWaits(), state.inlined], () => {
  const { waits, total } = listedWaits();
  const body = make("tbody", "", ...waits.map(wait => waitRow(wait, lengthInRange(waits[0]))));
  const head = make("thead", "", make("tr", "", ...WAIT_COLUMNS.map(([title, classes], at) =>
    make("th", classes, !at && state.range ? "In range" : title))));
  const cut = waits.length === total ? "" :
    `Of ${counted(total, "wait")}, ${count(waits.length)} are listed: the longest` +
    (state.tracks.length ? ". " : `, and at most ${MAX_ALIKE} with one stack. Choose a thread to see more. `);
  fill(byId("waits"), [make("table", "rows", head, body), total ? null : make("p", "empty", "No wait here"),
    make("p", "lead faint", cut, droppedText())]);
  byId("waits").scrollTop = 0;
  return body;
});

export function drawWaits() {
  const { waits } = listedWaits();
  [...waitTable().children].forEach((row, at) => row.setAttribute("aria-selected", String(waits[at] === state.wait)));
}

/** @param {number} direction */
export function moveWait(direction) {
  const { waits } = listedWaits();
  const next = Math.max(0, Math.min(waits.length - 1, waits.findIndex(wait => wait === state.wait) + direction));
  if (!waits.length) return;
  chooseWait(waits[next], "waits");
  if (state.view === "waits") waitTable().children[next].scrollIntoView({ block: "nearest" });
}

export function followWaker() {
  const wait = state.wait && earlierWait(state.wait);
  if (wait) chooseWait(wait);
}

/** @param {string} title @param {string} hint @param {{stack: number, node: number}} place */
function frameList(title, hint, place) {
  const { functions: stack, frames } = tellingStack(place), rest = stack.slice(MAX_FRAMES);
  const otherView = frames === state.frames ? {} : { frames, zoom: [], focus: NONE, listing: "" };
  const entry = (/** @type {number} */ fn) => button("entry",
    firstClickOnly(() => update({ chosen: fn, ...otherView })),
    functionLabel("span", `dot ${profile.functions[fn].kind}`, fn, FRAME_CHARACTERS));
  /** @type {HTMLElement} */
  const more = button("entry faint", () => unfold(more, rest.map(entry)), `${counted(rest.length, "caller")}…`);
  return [make("h3", "", title, make("small", "", hint)), ...stack.slice(0, MAX_FRAMES).map(entry),
    rest.length ? more : null];
}

/** @param {Wait} wait */
function wakerText({ waker, cause }) {
  const name = waker === NONE ? "a thread that is not in this page" : threadName(waker);
  if (cause === "GIL") return `Timed out while ${name} held the GIL`;
  if (cause) return cause === "exit" ? `Ended by the exit of ${name}` : `Woken by ${name}`;
  return threadStates.hasWakers ? "No recorded thread woke it" :
    "To see who woke it, record as root or with CAP_PERFMON";
}

/**
 * The page knows stacks only by slots, so a shorter wait has nothing to show here.
 * @param {Wait} wait
 */
function wakerFrames({ start, end, waker }) {
  const [from, to] = [start, end].map(time => Math.round(time / profile.facts.slotLength));
  const most = waker !== NONE && end - start >= profile.facts.slotLength && heaviestNode(waker, from, to);
  return most ? frameList("Its waker then", `${STATE_NAMES[most.threadState]}, about ` +
    duration(Math.min(most.weight, end - start), most.weight / 10), most) : [];
}

/** @param {Wait} wait */
export function waitDetails(wait) {
  const hint = wait.origin === "own" ? "" : wait.origin === "borrowed" ? "borrowed from a similar wait" : "not known";
  return [
    make("h2", "dot state-blocked", `Blocked for ${duration(wait.end - wait.start)}`),
    make("p", "faint", `${threadName(wait.track)} · from ${startText(wait)}`),
    make("p", "wait-fact", make("b", "", wait.kind), wait.object && ` · ${wait.object}`),
    make("p", "wait-fact", wakerText(wait)),
    make("div", "actions",
      earlierWait(wait) ? titled(button("", followWaker, "The waker's wait"), "Go back along the chain (b)") : null,
      button("", () => update({ wait: null }), "Close")),
    ...frameList("Its stack", hint, wait.origin === "none" ? { stack: NONE, node: NONE } : wait),
    ...wakerFrames(wait),
  ];
}

export function startWaits() {
  byId("waits").onkeydown = event => {
    if (event.altKey || (event.key !== "ArrowDown" && event.key !== "ArrowUp")) return;
    moveWait(event.key === "ArrowDown" ? 1 : -1);
    event.preventDefault();
  };
}
