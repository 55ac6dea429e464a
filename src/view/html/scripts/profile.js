// Reads the data that parts.h describes.
import { splitJitName } from "./format.js";

/**
 * @typedef {{name: string, isTime: boolean, isWait?: boolean, isWall?: boolean, isCall?: boolean,
 *            weight?: string, hasStacks: boolean,
 *            samples: number, lost: number, isHidden?: boolean}} SampledEvent
 * @typedef {{name: string, event: number, pid: number, tid: number}} Track
 * @typedef {{symbol: string, object: string, kind: string, name: string, place: string}} Fn
 * @typedef {{track: number, node: number, threadState: number, first: number, end: number}} Series
 *
 * @typedef {object} Facts
 * @property {string} title
 * @property {string} system
 * @property {string} processor
 * @property {string} version
 * @property {number} date in milliseconds since 1970, or 0
 * @property {number} start
 * @property {number} duration
 * @property {number} slotLength
 * @property {number} slotCount
 * @property {SampledEvent[]} events
 * @property {Track[]} tracks
 * @property {[string, string, number][]} functions
 * @property {string[]} notes
 */

export const NONE = -1;
const STATE_COUNT = 4;

export const profile = {
  facts: /** @type {Facts} */ ({}),
  /** @type {Fn[]} */
  functions: [],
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

/** @param {Uint8Array} bytes */
function numberReader(bytes) {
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

/** @param {() => number} next */
function readNodes(next) {
  const size = next();
  const [fn, parent, end, holder] = [0, 0, 0, 0].map(() => new Int32Array(size));
  const inlined = new Uint8Array(size);
  /** @type {number[]} */
  const path = [];
  for (let node = 0; node < size; node++) {
    const depth = next(), step = next();
    path[depth] = node;
    parent[node] = depth ? path[depth - 1] : NONE;
    fn[node] = depth ? step >>> 1 : NONE;
    inlined[node] = step & 1;
    holder[node] = step & 1 ? holder[parent[node]] : node;
    end[node] = node + 1;
  }
  for (let node = size; node--;) {
    if (parent[node] !== NONE) end[parent[node]] = Math.max(end[parent[node]], end[node]);
  }
  Object.assign(profile, { fn, inlined, parent, end, holder });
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
    profile.series.push({ track, node: Math.floor(place / places), threadState: place % places, first, end });
  }
  for (const { track, first, end } of profile.series) {
    if (!hasPeriods[profile.facts.tracks[track].event]) weight.set(samples.subarray(first, end), first);
  }
  Object.assign(profile, { slot, samples, weight, firstSlot, pathWeight });
}

/**
 * @param {[string, string, number]} entry
 * @returns {Fn}
 */
function readFunction([symbol, object, code]) {
  const kind = ["native", "kernel", "jit", "interpreted", "unknown"][code];
  if (!symbol) {
    const name = object.startsWith("[") ? object : `[${object}]`;
    return { symbol: "[unknown]", object, kind: kind === "native" ? "unknown" : kind, name, place: "" };
  }
  const [name, place] = kind === "jit" || kind === "interpreted" ? splitJitName(symbol) : [symbol, ""];
  return { symbol, object, kind, name, place };
}

export async function loadProfile() {
  const [facts, numbers] = await Promise.all([jsonPart("facts"), unpack("numbers").arrayBuffer()]);
  const next = numberReader(new Uint8Array(numbers));
  profile.facts = facts;
  profile.functions = facts.functions.map(readFunction);
  readNodes(next);
  readSeries(next);
}
