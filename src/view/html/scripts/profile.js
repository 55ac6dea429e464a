// Reads the data that parts.h describes.
import { hashOf, splitJitName } from "./format.js";

/**
 * @typedef {{name: string, unit: string, isWait?: boolean, isWall?: boolean, isCall?: boolean,
 *            weight?: string, hasStacks: boolean,
 *            samples: number, lost: number, isFirst?: boolean, isHidden?: boolean}} SampledEvent
 * @typedef {{name: string, event: number, pid: number, tid: number}} Track
 * @typedef {{symbol: string, object: string, kind: string, name: string, place: string, id: string}} Fn
 *   as in `report`, the inlined copies of a function are one of their own, whose kind is "inlined"
 * @typedef {[string, string, number, string?, string?]} StoredFn symbol, object, twice the kind plus 1 if it is
 *   inlined; and beside another of its name, its address and file
 * @typedef {{track: number, stack: number, node: number, threadState: number, first: number, end: number}} Series
 * @typedef {Pick<typeof profile, "fn" | "inlined" | "parent" | "end" | "holder">} Tree
 *
 * @typedef {object} Facts
 * @property {string} title
 * @property {string} system
 * @property {string} processor
 * @property {string} version
 * @property {string} frames the view that its first tree has
 * @property {number} date in milliseconds since 1970, or 0
 * @property {number} start
 * @property {number} duration
 * @property {number} slotLength
 * @property {number} slotCount
 * @property {SampledEvent[]} events
 * @property {Track[]} tracks
 * @property {StoredFn[]} functions
 * @property {string[]} notes
 */

export const NONE = -1;
const STATE_COUNT = 4;

export const profile = {
  facts: /** @type {Facts} */ ({}),
  /** @type {Fn[]} */
  functions: [],
  /** @type {Map<string, number>} */
  functionIds: new Map(),
  // The tree of the present view of frames; see trees.js.
  // Nodes are in depth-first order, so a node's callees are those from it up to its end. A root has no function.
  fn: new Int32Array(0),
  inlined: new Uint8Array(0),
  parent: new Int32Array(0),
  end: new Int32Array(0),
  // The node whose machine code holds an inlined one; for any other, itself.
  holder: new Int32Array(0),
  /** @type {Series[]} */
  series: [],
  // The cells.
  slot: new Uint32Array(0),
  samples: new Uint32Array(0),
  weight: new Float64Array(0),
  // Only in a page with states: the slot in which a cell's time begins, and its weight on the critical path.
  firstSlot: new Uint32Array(0),
  pathWeight: new Float64Array(0),
};

/** @param {string} name */
export function hasPart(name) {
  return document.getElementById(`data-${name}`) !== null;
}

/** @param {string} name */
function unpack(name) {
  const text = atob(/** @type {HTMLElement} */ (document.getElementById(`data-${name}`)).textContent || "");
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  // @ts-ignore: TypeScript 4 does not know DecompressionStream.
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** @param {string} name */
export function jsonPart(name) {
  return unpack(name).json();
}

/**
 * Draws a panel's result for each recording in turn. `source` names the recording, if there are several.
 * @param {string} name @param {(result: any, source: string) => HTMLElement[]} draw
 */
export async function panelParts(name, draw) {
  /** @type {{recording?: string, result: unknown}[]} */
  const parts = await jsonPart(name);
  return parts.flatMap(({ recording, result }) => draw(result, recording ? ` in ${recording}` : ""));
}

/**
 * Gives its numbers one by one.
 * @param {string} name
 */
export async function numbersPart(name) {
  const bytes = new Uint8Array(await unpack(name).arrayBuffer());
  let at = 0;
  return () => {
    let byte = bytes[at++], number = byte & 0x7f;
    for (let scale = 0x80; byte & 0x80; scale *= 0x80) {
      byte = bytes[at++];
      number += (byte & 0x7f) * scale;
    }
    return number;
  };
}

/**
 * @param {() => number} next
 * @returns {Tree}
 */
export function readTree(next) {
  const size = next();
  const [fn, parent, end, holder] = [0, 0, 0, 0].map(() => new Int32Array(size));
  const inlined = new Uint8Array(size);
  /** @type {number[]} */
  const path = [];
  for (let node = 0; node < size; node++) {
    const depth = next(), callee = next();
    path[depth] = node;
    parent[node] = depth ? path[depth - 1] : NONE;
    fn[node] = depth ? callee : NONE;
    inlined[node] = Number(depth && profile.functions[callee].kind === "inlined");
    holder[node] = inlined[node] ? holder[parent[node]] : node;
    end[node] = node + 1;
  }
  for (let node = size; node--;) {
    if (parent[node] !== NONE) end[parent[node]] = Math.max(end[parent[node]], end[node]);
  }
  return { fn, inlined, parent, end, holder };
}

/** @param {() => number} next */
function readSeries(next) {
  const seriesCount = next(), size = next();
  const slot = new Uint32Array(size), samples = new Uint32Array(size), weight = new Float64Array(size);
  const hasWindows = hasPart("states"), places = hasWindows ? STATE_COUNT : 1;
  const firstSlot = new Uint32Array(hasWindows ? size : 0), pathWeight = new Float64Array(firstSlot.length);
  const hasPeriods = profile.facts.events.map(() => false);
  for (let cell = 0; profile.series.length < seriesCount;) {
    const track = next(), place = next(), mean = next(), first = cell, end = cell + next();
    let period = 0;
    for (let now = 0; cell < end; cell++) {
      slot[cell] = now += next();
      const twice = next();
      samples[cell] = Math.floor(twice / 2);
      period += weight[cell] = twice % 2 ? next() : samples[cell] * mean;
      if (!hasWindows) continue;
      firstSlot[cell] = now - next();
      const onPath = next();
      pathWeight[cell] = onPath === 1 ? weight[cell] : Math.max(0, onPath - 1);
    }
    if (period) hasPeriods[profile.facts.tracks[track].event] = true;
    const stack = Math.floor(place / places);
    profile.series.push({ track, stack, node: stack, threadState: place % places, first, end });
  }
  for (const { track, first, end } of profile.series) {
    if (!hasPeriods[profile.facts.tracks[track].event]) weight.set(samples.subarray(first, end), first);
  }
  Object.assign(profile, { slot, samples, weight, firstSlot, pathWeight });
}

/**
 * @param {StoredFn} stored @param {number} at @param {StoredFn[]} all
 * @returns {Omit<Fn, "id">}
 */
function readFunction([symbol, object, code, start, file], at, all) {
  const runsAs = ["native", "kernel", "jit", "interpreted", "unknown"][code >> 1], kind = code & 1 ? "inlined" : runsAs;
  if (!symbol) {
    const name = object.startsWith("[") ? object : `[${object}]`;
    return { symbol: "[unknown]", object, kind: kind === "native" ? "unknown" : kind, name, place: "" };
  }
  const [name, place] = runsAs === "jit" || runsAs === "interpreted" ? splitJitName(symbol) : [symbol, ""];
  const sharesFile = start && [all[at - 1], all[at + 1]].some(other => other?.[0] === symbol && other[4] === file);
  return { symbol, object, kind, name, place: place || [file, sharesFile && start].filter(Boolean).join(" ") };
}

/**
 * Its id is short, and mostly the same in the next profile of that program.
 * @param {Omit<Fn, "id">} fn
 */
function addFunction(fn) {
  let hash = hashOf(`${fn.symbol} ${fn.kind} ${fn.place}`);
  while (profile.functionIds.has(hash.toString(36))) hash++;
  profile.functionIds.set(hash.toString(36), profile.functions.length);
  profile.functions.push({ ...fn, id: hash.toString(36) });
}

export async function loadProfile() {
  const [facts, next] = await Promise.all([jsonPart("facts"), numbersPart("numbers")]);
  profile.facts = facts;
  profile.facts.functions.map(readFunction).forEach(addFunction);
  Object.assign(profile, readTree(next));
  readSeries(next);
}
