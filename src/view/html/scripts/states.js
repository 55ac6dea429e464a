// Reads the states of threads that parts.h describes. Times are nanoseconds from the start of the timeline.
import { NONE, hasPart, jsonPart, profile } from "./profile.js";

/**
 * @typedef {{start: number, end: number, parts: number[]}} Segment `parts` has the time in each state off the
 *   critical path, and then on it
 * @typedef {{track: number, start: number, end: number, stack: number, node: number, origin: string, kind: string,
 *            object: string, waker: number, cause: string}} Wait
 * @typedef {{track: number, start: number, segments: number[], waits: number[]}} StoredLife
 */

// As in enum thread_state, and in the order in which they are shown.
export const STATE_NAMES = ["unknown", "running", "runnable", "blocked"];
export const [UNKNOWN, RUNNING, RUNNABLE, BLOCKED] = STATE_NAMES.keys();
export const SHOWN_STATES = [RUNNING, RUNNABLE, BLOCKED, UNKNOWN];
const WAIT_NUMBERS = 8;

export const threadStates = {
  hasWakers: false,
  pathThread: 0,
  droppedWaits: 0,
  grain: 0,
  /** @type {Segment[][]} by track, in order of time */
  segments: [],
  /** @type {Wait[][]} likewise */
  waits: [],
};

/** @param {StoredLife} life */
function readSegments({ track, start, segments: numbers }) {
  for (let at = 0; at < numbers.length;) {
    const mask = numbers[at++];
    const parts = Array.from({ length: 2 * STATE_NAMES.length }, (_, part) => mask >> part & 1 ? numbers[at++] : 0);
    threadStates.segments[track].push({ start, end: start += parts.reduce((sum, time) => sum + time), parts });
  }
}

/** @param {StoredLife} life @param {{kinds: string[], objects: string[]}} names */
function readWaits({ track, start: time, waits: numbers }, { kinds, objects }) {
  for (let at = 0; at < numbers.length; at += WAIT_NUMBERS) {
    const [gap, length, stack, origin, kind, object, waker, cause] = numbers.slice(at, at + WAIT_NUMBERS);
    threadStates.waits[track].push({
      track, start: time += gap, end: time += length, stack, node: stack, origin: ["own", "borrowed", "none"][origin],
      kind: kinds[kind], object: objects[object] || "", waker, cause: ["wake-up", "exit", "GIL"][cause] || "",
    });
  }
}

export async function loadStates() {
  if (!hasPart("states")) return;
  const { lives, kinds, objects, ...facts } = await jsonPart("states"), { tracks } = profile.facts;
  Object.assign(threadStates, facts, { segments: tracks.map(() => []), waits: tracks.map(() => []) });
  for (const life of lives) {
    readSegments(life);
    readWaits(life, { kinds, objects });
  }
}

/** @param {number} event */
export function hasStates(event) {
  return threadStates.segments.length > 0 && Boolean(profile.facts.events[event].isWall);
}

/**
 * @template {Segment | Wait} T
 * @param {T[]} spans @param {number} time
 */
export function spanAt(spans, time) {
  return spans.find(({ start, end }) => start <= time && time < end);
}

/** @param {Segment} segment @param {number} threadState */
export function timeIn({ parts }, threadState) {
  return parts[threadState] + parts[STATE_NAMES.length + threadState];
}

/** @param {Segment} segment */
export function timeOnPath({ parts }) {
  return parts.slice(STATE_NAMES.length).reduce((sum, time) => sum + time);
}

/**
 * How long a thread was in a state between two times. A blended segment is divided evenly.
 * @param {number} track @param {number} threadState @param {number} from @param {number} to
 */
export function timeBetween(track, threadState, from, to) {
  let time = 0;
  for (const segment of threadStates.segments[track]) {
    const overlap = Math.min(to, segment.end) - Math.max(from, segment.start);
    if (overlap > 0) time += timeIn(segment, threadState) * overlap / (segment.end - segment.start);
  }
  return time;
}

/**
 * The waker's last wait that ended during this one.
 * @param {Wait} wait
 */
export function earlierWait({ start, end, waker }) {
  return (waker === NONE ? [] : threadStates.waits[waker]).filter(other => start < other.end && other.end < end).pop();
}

/** @param {number} track */
export function threadName(track) {
  const { name, tid } = profile.facts.tracks[track];
  return `${name} (${tid})`;
}
