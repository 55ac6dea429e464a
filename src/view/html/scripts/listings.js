// Reads the code that trees.h describes, and adds up a function's lines over all its compilations and inlined copies.
import { NONE, hasPart, jsonPart } from "./profile.js";
import { state, update } from "./state.js";

/**
 * @typedef {{samples: number, period: number}} Weight
 * @typedef {{caller: Position | null, fn: number, line: number, file: string, name: string}} Position
 * @typedef {Weight & {offset: number, label: number, text: string, position: Position | null,
 *                     leftOut: number}} Instruction `leftOut` is how many before it the page lacks
 * @typedef {Weight & {own: Weight, file: string, line: number}} Line
 *
 * @typedef {object} Listing one compilation of a function, or its interpreted lines
 * @property {number} fn NONE if the tree has only what is inlined in it
 * @property {string} symbol
 * @property {number} event
 * @property {string} tier
 * @property {string} address
 * @property {string} fault why it has no code, or ""
 * @property {Instruction[]} instructions
 * @property {number} leftOut how many the page lacks after those
 * @property {Line[]} lines
 * @property {Weight | null} whole with its callees, if it is interpreted
 *
 * @typedef {{listing: Listing, weight: Weight}} Copy where a function has samples of its own or of inlined calls
 * @typedef {{copies: Map<string, Copy[]>, texts: Map<string, string>}} TreeCode by event and function; by lineKey()
 */

/** @type {Map<string, TreeCode | null>} by view of frames, and null while it loads */
const codeOfTrees = new Map();

/** @param {{file: string, line: number} | null} place */
export function lineKey(place) {
  return place?.file ? `${place.file}:${place.line}` : "";
}

/** @param {Weight} sum @param {Weight} part */
export function addWeight(sum, { samples, period }) {
  sum.samples += samples;
  sum.period += period;
}

/** @param {Weight} a @param {Weight} b */
export function heavierFirst(a, b) {
  return b.period - a.period || b.samples - a.samples;
}

// Reads the files of rows in turn.
function fileReader() {
  let last = "";
  return (/** @type {string | 0} */ file) => last = file === 0 ? last : file;
}

/**
 * @param {any} stored @param {Map<string, string>} texts
 * @returns {Listing}
 */
function readListing(stored, texts) {
  const { cause, cure, source = [], positions = [], instructions = [], lines = [], whole, ...rest } = stored;
  const [sourceFile, positionFile, lineFile] = [fileReader(), fileReader(), fileReader()];
  /** @type {Listing} */
  const listing = { ...rest, fault: [cause, cure].filter(Boolean).join("; "), instructions: [], leftOut: 0, lines: [],
    whole: whole ? { samples: whole[0], period: whole[1] } : null };
  /** @type {(Position | null)[]} */
  const known = [null];
  for (const [line, text, file] of source) texts.set(lineKey({ file: sourceFile(file), line }), text);
  for (const [caller, fn, line, file, name = ""] of positions) {
    known.push({ caller: known[caller], fn, line, file: positionFile(file), name });
  }
  for (const row of instructions) {
    if (typeof row === "number") {
      listing.leftOut = row;
      continue;
    }
    const [samples, period, offset, label, text, position] = row, { leftOut } = listing;
    listing.instructions.push({ samples, period, offset, label, text, position: known[position], leftOut });
    listing.leftOut = 0;
  }
  for (const [samples, period, ownSamples, ownPeriod, line, file] of lines) {
    const own = { samples: ownSamples, period: ownPeriod };
    listing.lines.push({ samples, period, own, line, file: lineFile(file) });
  }
  return listing;
}

/**
 * The places of an instruction that the tree has functions for, innermost first. Without source lines it has one.
 * @param {Listing} listing @param {Instruction} instruction
 * @returns {Position[]}
 */
function chainOf(listing, { position }) {
  const chain = [];
  for (let at = position; at; at = at.caller) {
    if (at.fn !== NONE) chain.push(at);
  }
  return position ? chain : [{ caller: null, fn: listing.fn, line: 0, file: "", name: "" }];
}

/** @param {Listing} listing */
function weighFunctions(listing) {
  /** @type {Map<number, Weight>} */
  const weights = new Map(listing.whole || listing.fault ? [[listing.fn, { samples: 0, period: 0 }]] : []);
  for (const { own } of listing.lines) addWeight(/** @type {Weight} */ (weights.get(listing.fn)), own);
  for (const instruction of listing.instructions.filter(each => each.samples)) {
    for (const fn of new Set(chainOf(listing, instruction).map(position => position.fn))) {
      const weight = weights.get(fn) || { samples: 0, period: 0 };
      addWeight(weight, instruction);
      weights.set(fn, weight);
    }
  }
  return weights;
}

// Of the present tree, unless it has been asked for.
export async function loadCode() {
  const { frames } = state;
  if (codeOfTrees.has(frames) || !hasPart(`code-${frames}`)) return;
  codeOfTrees.set(frames, null);
  /** @type {TreeCode} */
  const code = { copies: new Map(), texts: new Map() };
  for (const stored of await jsonPart(`code-${frames}`)) {
    const listing = readListing(stored, code.texts);
    for (const [fn, weight] of weighFunctions(listing)) {
      const key = `${listing.event} ${fn}`, copies = code.copies.get(key) || [];
      copies.push({ listing, weight });
      code.copies.set(key, copies);
    }
  }
  for (const copies of code.copies.values()) copies.sort((a, b) => heavierFirst(a.weight, b.weight));
  codeOfTrees.set(frames, code);
  update({});
}

export function treeCode() {
  return codeOfTrees.get(state.frames);
}

/**
 * Heaviest first.
 * @param {number} fn
 */
export function copiesOf(fn) {
  return treeCode()?.copies.get(`${state.event} ${fn}`) || [];
}

/** @param {number} fn */
export function hasCode(fn) {
  return fn !== NONE && copiesOf(fn).some(({ listing }) => !listing.fault);
}

/**
 * The part of an instruction's chain that lies in the function, innermost first.
 * @param {number} fn @param {Listing} listing @param {Instruction} instruction
 */
export function chainIn(fn, listing, instruction) {
  const chain = chainOf(listing, instruction);
  return chain.slice(0, chain.map(position => position.fn).lastIndexOf(fn) + 1);
}

/**
 * The lines that have samples, the function's own first. A line's weight includes the calls that are inlined at it.
 * @param {number} fn
 */
export function linesOf(fn) {
  /** @type {Map<string, Line>} */
  const lines = new Map();
  /** @param {{file: string, line: number}} place */
  const lineAt = ({ file, line }) => {
    const key = lineKey({ file, line });
    if (!lines.has(key)) lines.set(key, { file, line, samples: 0, period: 0, own: { samples: 0, period: 0 } });
    return /** @type {Line} */ (lines.get(key));
  };
  for (const { listing } of copiesOf(fn)) {
    for (const line of listing.lines.filter(({ own }) => own.samples)) {
      for (const sum of [lineAt(line), lineAt(line).own]) addWeight(sum, line.own);
    }
    for (const instruction of listing.instructions.filter(each => each.samples)) {
      const chain = chainIn(fn, listing, instruction).reverse().map(lineAt);
      for (const line of new Set(chain)) addWeight(line, instruction);
      if (chain.length) addWeight(chain[chain.length - 1].own, instruction);
    }
  }
  return [...lines.values()].filter(({ file }) => file);
}
