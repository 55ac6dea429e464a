// All that the reader has chosen. Views draw from it, and change it only through update().
import { NONE } from "./profile.js";

/** @typedef {[number, number]} Slots the first, and the one after the last */

export const state = {
  view: "flame",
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
  /** @type {number[]} the keys of the boxes that lead to the one that fills the graph */
  zoom: [],
  // The function whose calls are all that the graph shows, and the one that the side panel is about.
  focus: NONE,
  chosen: NONE,
  dark: false,
};

/** @type {(() => void)[]} */
export const observers = [];

/** @param {Partial<typeof state>} changes */
export function update(changes) {
  Object.assign(state, changes);
  for (const observer of observers) observer();
}
