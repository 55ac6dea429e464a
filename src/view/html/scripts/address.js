// Keeps the state in the address, after its "#", so that a link and a reload restore it and Back undoes a step.
//
// Only what differs from the opening state is written. Things go by name and times by seconds, so that a link mostly
// outlives a new export. A value that this page does not have is left out, and the reader is told.
import { NONE, profile } from "./profile.js";
import { observers, state, update } from "./state.js";
import { STATE_NAMES, hasStates, threadStates } from "./states.js";
import { showNotice } from "./tooltip.js";
import { offeredFrames, treeHas } from "./trees.js";
import { offeredViews } from "./views.js";

/**
 * @template T
 * @typedef {{write: (value: T) => string, read: (text: string, earlier: typeof state) => T | undefined}} Codec
 *   `earlier` has the fields before this one
 */

// Browsers refuse more than a few changes of the address a second, so a gesture's are written when it pauses.
const PAUSE_MILLISECONDS = 300;
const NAME_IN_ADDRESS = 40;

/**
 * @param {() => string[]} words
 * @returns {Codec<string>}
 */
function oneOf(words) {
  return { write: word => word, read: text => words().find(word => word === text) };
}

/**
 * For an index into a list. Where names repeat, the later ones are numbered.
 * @param {(earlier: typeof state) => (string | null)[]} names null for what cannot be chosen
 * @returns {Codec<number[]>}
 */
function byNames(names) {
  /** @param {typeof state} earlier */
  const distinct = earlier => {
    const times = new Map();
    return names(earlier).map(name => {
      times.set(name, (times.get(name) || 0) + 1);
      return name === null ? null : name.replace(/,/g, ";") + (times.get(name) > 1 ? `~${times.get(name)}` : "");
    });
  };
  return {
    write(indexes) {
      const all = distinct(state);
      return indexes.map(index => all[index]).join();
    },
    read(text, earlier) {
      const all = distinct(earlier), indexes = [...new Set(text.split(","))].map(name => all.indexOf(name));
      return indexes.includes(NONE) ? undefined : indexes;
    },
  };
}

/**
 * @param {Codec<number[]>} list
 * @returns {Codec<number>}
 */
function single(list) {
  return { write: index => index === NONE ? "" : list.write([index]),
    read: (text, earlier) => list.read(text, earlier)?.[0] };
}

/** @type {Codec<string>} */
const AS_TEXT = { write: text => text, read: text => text };

/** @type {Codec<boolean>} */
const AS_FLAG = { write: flag => flag ? "1" : "0", read: text => /^[01]$/.test(text) ? text === "1" : undefined };

/** @type {Codec<import("./state.js").Slots | null>} */
const AS_SECONDS = {
  write: slots => (slots || []).map(slot => slot * profile.facts.slotLength / 1e9).join(),
  read(text) {
    const { slotLength, slotCount } = profile.facts;
    const [first, end] = text.split(",").map(seconds => Math.round(Number(seconds) * 1e9) / slotLength);
    return first >= 0 && first < end && first < slotCount ?
      [Math.floor(first), Math.min(slotCount, Math.ceil(end))] : undefined;
  },
};

/** @type {Codec<number[]>} */
const AS_PATH = {
  write: path => path.map(fn => profile.functions[fn].id).join("."),
  read(text) {
    const path = text.split(".").map(id => profile.functionIds.get(id) ?? NONE);
    return path.includes(NONE) ? undefined : path;
  },
};

/** @type {Codec<number>} The id decides. A name alone serves a link that is written by hand. */
const AS_FUNCTION = {
  write: fn => fn === NONE ? "" : `${[...profile.functions[fn].name].slice(0, NAME_IN_ADDRESS).join("")}~` +
    profile.functions[fn].id,
  read: (text, { frames }) => profile.functionIds.get(text.slice(text.lastIndexOf("~") + 1)) ??
    [...profile.functions.keys()].find(fn => profile.functions[fn].name === text && treeHas(frames, fn)),
};

const AS_THREADS = byNames(({ event }) =>
  profile.facts.tracks.map(track => track.event === event ? String(track.tid) : null));

/** @type {Codec<import("./states.js").Wait | null>} */
const AS_WAIT = {
  write: wait => wait ? `${AS_THREADS.write([wait.track])}@${wait.start}` : "",
  read(text, earlier) {
    const [thread, time] = text.split("@"), [track] = AS_THREADS.read(thread, earlier) || [];
    return threadStates.waits[track]?.find(({ start }) => start === Number(time));
  },
};

/** @type {[string, keyof typeof state, Codec<any>][]} the name in the address, the field, and how it is written */
const ADDRESS_FIELDS = [
  ["tab", "view", oneOf(() => offeredViews().map(view => view.id))],
  ["event", "event", single(byNames(() => profile.facts.events.map(event => event.isHidden ? null : event.name)))],
  ["frames", "frames", oneOf(offeredFrames)],
  ["threads", "tracks", AS_THREADS],
  ["range", "range", AS_SECONDS],
  ["stretch", "stretch", AS_SECONDS],
  ["state", "threadState", single(byNames(({ event }) => hasStates(event) ? STATE_NAMES : []))],
  ["critical-path", "onPath", { ...AS_FLAG, read: (text, earlier) =>
    hasStates(earlier.event) && threadStates.hasWakers ? AS_FLAG.read(text, earlier) : undefined }],
  ["wait", "wait", AS_WAIT],
  ["search", "search", AS_TEXT],
  ["function", "chosen", AS_FUNCTION],
  ["compilation", "listing", AS_TEXT],
  ["calls-of", "focus", AS_FUNCTION],
  ["inverted", "inverted", AS_FLAG],
  ["inlined", "inlined", AS_FLAG],
  ["sort", "sort", AS_TEXT],
  ["theme", "theme", oneOf(() => ["light", "dark"])],
  ["zoom", "zoom", AS_PATH],
];

// `shown` is the fragment of the present entry in the browser's history, as this page would write it.
const visits = { opening: { ...state }, shown: "", gesture: "", waiting: "", timer: 0, isRestoring: false };

function fragmentOfState() {
  const changed = ADDRESS_FIELDS.map(([name, field, { write }]) => [name, write(state[field])])
    .filter(([, text], at) => text !== ADDRESS_FIELDS[at][2].write(visits.opening[ADDRESS_FIELDS[at][1]]));
  return new URLSearchParams(changed).toString().replace(/%(2C|3A|7E|40|2F)/g, code => decodeURIComponent(code));
}

/** @param {"pushState" | "replaceState"} how @param {string} fragment */
function writeAddress(how, fragment) {
  try {
    history[how](null, "", location.href.split("#")[0] + (fragment && `#${fragment}`));
    visits.shown = fragment;
  } catch (error) {
    // A frame in a sandbox may have no history, and the page works without one.
  }
}

function finishWriting() {
  if (!visits.timer) return;
  clearTimeout(visits.timer);
  visits.timer = 0;
  writeAddress("replaceState", visits.waiting);
}

/** @param {string} gesture */
function recordStep(gesture) {
  if (visits.isRestoring) return;
  const fragment = fragmentOfState();
  if (fragment === (visits.timer ? visits.waiting : visits.shown)) return;
  showNotice("");
  if (gesture && gesture === visits.gesture) {
    clearTimeout(visits.timer);
    Object.assign(visits, { waiting: fragment, timer: setTimeout(finishWriting, PAUSE_MILLISECONDS) });
    return;
  }
  finishWriting();
  writeAddress("pushState", fragment);
  visits.gesture = gesture;
}

function restoreState() {
  const given = new URLSearchParams(location.hash.slice(1)), next = { ...visits.opening }, missing = [];
  for (const [name, field, { read }] of ADDRESS_FIELDS) {
    const text = given.get(name), value = text ? read(text, next) : next[field];
    if (value === undefined) missing.push(name);
    else Object.assign(next, { [field]: value });
  }
  clearTimeout(visits.timer);
  Object.assign(visits, { timer: 0, gesture: "", isRestoring: true });
  showNotice(missing.length ? `This page does not have what the link gives as: ${missing.join(", ")}.` : "");
  update(next);
  Object.assign(visits, { shown: fragmentOfState(), isRestoring: false });
}

// The state must be as a page without a fragment opens.
export function startAddress() {
  visits.opening = { ...state };
  observers.push(recordStep);
  addEventListener("popstate", restoreState);
  for (const end of ["keyup", "pointerup"]) addEventListener(end, finishWriting);
  restoreState();
}
