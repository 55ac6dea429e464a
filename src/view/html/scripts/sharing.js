// A map of each contended cache line, from the JSON of `sharing`: a row for each access, and a column for each byte.
import { byId, fill, make, remembered, titled } from "./dom.js";
import { count, counted, functionName, lastPart } from "./format.js";
import { panelParts } from "./profile.js";

/**
 * @typedef {{offset: number, size?: number}} Bytes
 * @typedef {{symbol: string, dso: string, function_start?: string, file?: string, line?: number}} Caller
 * @typedef {{allocation_site?: string, allocated_at?: Caller[]}} Allocated
 * @typedef {Bytes & Allocated & {tid: number, comm?: string, write?: boolean, atomic?: boolean, field?: string,
 *                    samples: number} & Caller} Access
 * @typedef {{verdict: string, samples: number, hitm?: number, object?: string, offset?: number, variable?: string,
 *            addr: string, advice: string, fields: (Bytes & {name: string})[], accesses: Access[]}} CacheLine
 */

const MAX_LINES = 50;
const MAX_ACCESSES = 32;
const MAX_ORIGINS = 8;
const WORD_BYTES = 8;

/**
 * @param {number} lineSize @param {string} classes
 * @param {(Bytes & {name: string, kind: string})[]} parts
 */
function byteRow(lineSize, classes, parts) {
  const row = make("div", `bytes ${classes}`, ...parts.map(({ offset, size, name, kind }) => {
    const part = titled(make("span", `clip ${kind}`, name), `${name} at byte ${offset}`);
    part.style.left = `${100 * offset / lineSize}%`;
    part.style.width = `${100 * Math.min(size || 1, lineSize - offset) / lineSize}%`;
    return part;
  }));
  row.style.setProperty("--word", `${100 * WORD_BYTES / lineSize}%`);
  return row;
}

/** @param {Access} access @param {number} lineSize */
function accessRow(access, lineSize) {
  const name = access.atomic ? "atomic" : access.write ? "write" : access.write === false ? "read" : "access";
  const kind = access.write ? "native" : access.write === false ? "kernel" : "unknown";
  const place = access.file ? ` ${lastPart(access.file)}:${access.line}` : "", symbol = functionName(access);
  return [make("div", "", titled(make("p", "clip", symbol, make("small", "", place)), symbol + place),
    make("p", "task faint", `${access.comm || "thread"} ${access.tid}`)),
  byteRow(lineSize, "", [{ ...access, name, kind }]), make("span", "number", count(access.samples))];
}

/**
 * Named from the variable on. Neighbouring elements of an array become one field, unless they were accessed.
 * @param {CacheLine} line
 */
function fieldParts({ fields, accesses, variable }) {
  /** @type {(Bytes & {name: string, kind: string})[]} */
  const parts = [];
  for (const { name, offset, size = 1 } of fields) {
    const isUsed = accesses.some(used => used.offset < offset + size && offset < used.offset + (used.size || 1));
    const short = name.startsWith(`${variable}.`) ? name.slice(`${variable}.`.length) : name;
    const label = isUsed ? short : short.replace(/\[\d+\].*/, "[…]"), last = parts[parts.length - 1];
    if (last && last.name === label) last.size = offset + size - last.offset;
    else parts.push({ name: label, offset, size, kind: isUsed ? "inlined" : "unknown" });
  }
  return parts;
}

/** @param {Caller} caller */
function callerItem(caller) {
  const name = functionName({ ...caller, dso: lastPart(caller.dso || "") });
  const place = caller.file ? ` ${lastPart(caller.file)}:${caller.line}` : "";
  return make("li", "clip", name, make("small", "faint", place));
}

/**
 * For each place that allocated a block of the line, its name, which unfolds to the stack.
 * @param {Access[]} accesses by offset
 */
function origins(accesses) {
  /** @type {Map<string, Access[]>} */
  const places = new Map();
  for (const access of accesses) {
    const key = JSON.stringify(access.allocated_at || null);
    places.set(key, [...places.get(key) || [], access]);
  }
  return [...places.values()].slice(0, MAX_ORIGINS).filter(([first]) => first.allocated_at).map(users => {
    const end = Math.max(...users.map(({ offset, size }) => offset + (size || 1)));
    const what = places.size > 1 ? `Bytes ${users[0].offset} to ${end - 1} were allocated at ` : "Allocated at ";
    return make("details", "origin", make("summary", "", what, make("code", "", users[0].allocation_site || "")),
      make("ol", "", ...(users[0].allocated_at || []).map(callerItem)));
  });
}

/** @param {CacheLine} line @param {number} lineSize */
function lineCard(line, lineSize) {
  const words = Array.from({ length: lineSize / WORD_BYTES }, (_, word) =>
    ({ offset: word * WORD_BYTES, size: WORD_BYTES, name: String(word * WORD_BYTES), kind: "faint" }));
  const heaviest = new Set([...line.accesses].sort((a, b) => b.samples - a.samples).slice(0, MAX_ACCESSES));
  const fields = line.fields.length ? [make("span", "faint", "Fields"),
    byteRow(lineSize, "", fieldParts(line)), make("span", "")] : [];
  const left = line.accesses.length - heaviest.size;
  const facts = [line.object, line.offset !== undefined && `offset ${line.offset}`, `address ${line.addr}`,
    counted(line.samples, "sample"), line.hitm !== undefined && `${count(line.hitm)} HITM`,
    left && `${count(left)} rarer accesses are not drawn`];
  return make("article", "card",
    make("h3", "", line.verdict === "true-sharing" ? "True sharing" : "False sharing",
      line.variable ? ` in ${line.variable}` : null),
    make("p", "faint", facts.filter(Boolean).join(" · ")), ...origins(line.accesses),
    make("div", "cache-line", make("span", "faint", "Byte"), byteRow(lineSize, "ruler", words),
      make("span", "number faint", "Samples"), ...fields,
      ...line.accesses.filter(access => heaviest.has(access)).flatMap(access => accessRow(access, lineSize))),
    make("p", "", line.advice));
}

/** @param {{line_size: number, lines: CacheLine[]}} sharing @param {string} source */
function lineCards({ lines, line_size: lineSize }, source) {
  const rest = lines.length > MAX_LINES ? `; these are the first ${MAX_LINES}` : "";
  return [make("p", "lead faint",
    `${counted(lines.length, "contended line")}${source} over all threads and time, worst first${rest}`),
  ...lines.slice(0, MAX_LINES).map(line => lineCard(line, lineSize))];
}

export const drawSharing = remembered(() => [], async () => {
  fill(byId("sharing"), await panelParts("sharing", lineCards));
});
