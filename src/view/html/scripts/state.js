// All that the reader has chosen. Views draw from it, and change it only through update(). address.js keeps it in the
// page's address.
import { NONE } from "./profile.js";

/** @typedef {[number, number]} Slots the first, and the one after the last */

export const state = {
  view: "flame",
  // As --frames takes it.
  frames: "all",
  event: 0,
  /** @type {Slots | null} */
  range: null,
  /** @type {Slots | null} what the timeline shows, if not everything */
  stretch: null,
  /** @type {number[]} none means all */
  tracks: [],
  // Of wall-time, only that in one state, and only that on the critical path.
  threadState: NONE,
  onPath: false,
  /** @type {import("./states.js").Wait | null} */
  wait: null,
  search: "",
  inverted: false,
  inlined: true,
  /** @type {number[]} the functions of the boxes that lead to the one that fills the graph */
  zoom: [],
  // The function whose calls are all that the graph shows, and the one that the side panel is about.
  focus: NONE,
  chosen: NONE,
  // Which of the chosen function's compilations has its instructions shown; without one, the heaviest.
  listing: "",
  // A column's id, after "-" for the opposite of its usual order. A table without that column sorts by its first.
  sort: "",
  // "light" or "dark"; without one, as the system is set.
  theme: "",
};

/** @type {((gesture: string) => void)[]} */
export const observers = [];

/**
 * @param {Partial<typeof state>} changes
 * @param {string} [gesture] names a run of changes that Back undoes as one, such as the letters of a search
 */
export function update(changes, gesture = "") {
  Object.assign(state, changes);
  for (const observer of observers) observer(gesture);
}

export const systemDarkness = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  return state.theme ? state.theme === "dark" : systemDarkness.matches;
}
