// Under the timeline: the time in each state, whose buttons narrow the views to it, and the critical path's row.
import { nodeCosts } from "./costs.js";
import { button, byId, fill, make, titled } from "./dom.js";
import { counted, duration } from "./format.js";
import { NONE, profile } from "./profile.js";
import { state, update } from "./state.js";
import { SHOWN_STATES, STATE_NAMES, UNKNOWN, hasStates, threadStates } from "./states.js";
import { droppedText } from "./waits.js";

const STATE_HINTS = ["Records were lost", "On a CPU", "Waiting for a CPU", "Waiting for something else"];

export function togglePath() {
  if (hasStates(state.event) && threadStates.hasWakers) update({ onPath: !state.onPath });
}

function offeredStates() {
  return SHOWN_STATES.filter(each => each !== UNKNOWN || each === state.threadState || nodeCosts().byState[each]);
}

export function nextState() {
  const offered = offeredStates();
  if (hasStates(state.event)) update({ threadState: offered[offered.indexOf(state.threadState) + 1] ?? NONE });
}

export function drawStateBar() {
  byId("states").hidden = !hasStates(state.event);
  if (byId("states").hidden) return;
  byId("path-name").setAttribute("aria-pressed", String(state.onPath));
  SHOWN_STATES.forEach((threadState, at) => {
    const element = /** @type {HTMLElement} */ (byId("state-buttons").children[at]);
    element.hidden = !offeredStates().includes(threadState);
    element.setAttribute("aria-pressed", String(state.threadState === threadState));
    fill(element, [`${STATE_NAMES[threadState]} `, make("span", "faint", duration(nodeCosts().byState[threadState]))]);
  });
}

export function startStateBar() {
  const { hasWakers, pathThread, grain, droppedWaits } = threadStates;
  const owner = profile.facts.tracks.find(track => track.tid === pathThread);
  fill(byId("state-buttons"), SHOWN_STATES.map(threadState => titled(button(`dot state-${STATE_NAMES[threadState]}`,
    () => update({ threadState: state.threadState === threadState ? NONE : threadState })),
  `${STATE_HINTS[threadState]}. Click to show only that time (s)`)));
  byId("path-name").onclick = togglePath;
  titled(byId("path-name"), `What the end of ${owner ? owner.name : "thread"} (${pathThread}) waited for. ` +
    "Click to show only that time (p)");
  byId("path-key").hidden = !hasWakers;
  titled(fill(byId("state-note"), [[
    grain && `States under ${duration(grain, grain)} can be blended, with ${counted(droppedWaits, "wait")}.`,
    !hasWakers && "Wakers and the critical path need a recording by root.",
  ].filter(Boolean).join(" ")]), droppedText());
}
