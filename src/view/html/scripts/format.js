// Numbers and names as people read them.

/** @param {number} number */
export function count(number) {
  return Math.round(number).toLocaleString("en-US");
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : share >= 99.95 ? "100%" : `${share.toFixed(1)}%`;
}

/**
 * @param {number} nanoseconds
 * @param {number} [step] the least difference that must show; without it, three digits do
 * @returns {string}
 */
export function duration(nanoseconds, step) {
  if (step === undefined) {
    const rounded = Number(nanoseconds.toPrecision(3));
    return duration(rounded >= 1e12 ? nanoseconds : rounded, rounded / 100);
  }
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.max(nanoseconds, step, 1)) / 3)));
  const unit = 1000 ** power;
  const decimals = step && power ? Math.max(0, Math.min(9, -Math.floor(Math.log10(step / unit) + 1e-9))) : 0;
  return `${(nanoseconds / unit).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

/**
 * The least of 1, 2, 5, 10, 20 and so on that passes the test.
 * @param {(number: number) => boolean} test
 */
export function roundNumber(test) {
  for (let power = 1; ; power *= 10) {
    const factor = [1, 2, 5].find(each => test(each * power));
    if (factor) return factor * power;
  }
}

/**
 * To three digits.
 * @param {number} bytes
 */
export function byteSize(bytes) {
  const power = [999.5, 999.5e3, 999.5e6].filter(least => Math.abs(bytes) >= least).length;
  const size = bytes / 1000 ** power;
  const decimals = !power || Math.abs(size) >= 99.95 ? 0 : Math.abs(size) >= 9.995 ? 1 : 2;
  return `${size.toFixed(decimals)} ${["B", "kB", "MB", "GB"][power]}`;
}

/**
 * FNV-1a, cut to five digits in base 36.
 * @param {string} text
 */
export function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return (hash >>> 0) % 36 ** 5;
}

/** @param {{symbol: string, dso: string, function_start?: string}} fn */
export function functionName(fn) {
  return fn.function_start ? `${fn.dso}+${fn.function_start}` : fn.symbol;
}

/** @param {string} path */
export function lastPart(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * Control characters and marks that reorder text, spelled out.
 * @param {string} text
 */
export function harmless(text) {
  // eslint-disable-next-line no-control-regex
  return text.replace(/[\0-\x08\n-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g, character =>
    encodeURIComponent(character).toLowerCase().replace(/%/g, "\\x"));
}

/**
 * Runtimes put a function's file into its name, as in "JS:parse /srv/app.js:12:3" and "py::parse:/srv/app.py".
 * @param {string} symbol
 * @returns {[string, string]} the function, and its file without the directories
 */
export function splitJitName(symbol) {
  const match = /^(?:JS:|LazyCompile:|Function:)(.*?) ((?:\w+:)?\/.*?|\S+?)(?::(\d+):\d+)?$/.exec(symbol) ||
    /^(?:py|rb|php)::(.*?[^:]):((?!:).*)$/.exec(symbol);
  return match ? [match[1] || "(anonymous)", lastPart(match[2]) + (match[3] ? `:${match[3]}` : "")] : [symbol, ""];
}
