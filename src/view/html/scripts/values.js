// Histograms of functions' parameters, results and durations, from the JSON of `values`.
import { button, byId, fill, make, remembered, titled, withShare } from "./dom.js";
import { count, counted, duration, functionName, percent } from "./format.js";
import { NONE, hasPart, jsonPart, profile } from "./profile.js";
import { state, update } from "./state.js";

/**
 * @typedef {object} Parameter
 * @property {string} name
 * @property {string} type
 * @property {number} available
 * @property {boolean} constant
 * @property {boolean} assigned
 * @property {Record<string, number>} unavailable
 * @property {{value: string, symbol?: string, count: number}[]} values
 * @property {{name: string, count: number}[]} [regions]
 * @property {{low: string, high: string, count: number}[]} [buckets]
 * @property {string} [min]
 * @property {string} [median]
 * @property {string} [max]
 * @property {{value: string, truncated?: boolean, count: number}[]} [strings]
 * @property {number} [strings_other]
 * @property {Record<string, number>} [strings_unavailable]
 *
 * @typedef {{count: number, min: number, median: number, p99: number, max: number,
 *            buckets: {low: number, high: number, count: number}[]}} Durations
 *
 * @typedef {{name: string, value?: string, low?: string, high?: string, slow: number, slow_total: number,
 *            rest: number, rest_total: number}} Contrast
 *
 * @typedef {{symbol: string, dso: string, signature?: string, samples: number, weight: string, shows: string,
 *            function_start?: string, parameters: Parameter[], result?: Parameter, duration?: Durations,
 *            unpaired?: number, commoner?: Contrast[]}} ValueFunction
 *
 * @typedef {{source: string, event: string, samples: number, slower?: number, probe_cost?: number,
 *            functions: ValueFunction[]}} Values
 */

const MAX_VALUES = 8;
// Where the commonest values have less than this share, ranges say more.
const MIN_COMMON_SHARE = 0.5;

/** @type {Record<string, string>} */
const SHOWN_VALUES = {
  passed: "Arguments as they were passed",
  current: "Values at the time of each sample",
  registers: "Contents of the argument registers",
};

/**
 * @param {Parameter} parameter
 * @returns {[string, number][]}
 */
function histogramBars({ values, regions, buckets, available }) {
  const common = values.slice(0, MAX_VALUES), shown = common.reduce((sum, value) => sum + value.count, 0);
  if (shown < MIN_COMMON_SHARE * available) {
    if (regions && regions.length) return regions.map(region => [`into ${region.name}`, region.count]);
    if (buckets) return buckets.map(bar => [bar.low === bar.high ? bar.low : `${bar.low} … ${bar.high}`, bar.count]);
  }
  /** @type {[string, number][]} */
  const bars = common.map(value => [value.symbol ? `${value.symbol} ${value.value}` : value.value, value.count]);
  return shown < available ? [...bars, ["others", available - shown]] : bars;
}

/**
 * @param {string} name @param {string} type
 * @param {[string, number][]} bars @param {number} whole
 * @param {(string | number | false | undefined)[]} remarks
 */
function chart(name, type, bars, whole, remarks) {
  const cells = bars.flatMap(([label, times]) => [
    titled(make("span", "clip", label), label),
    withShare(make("span", `meter ${label === "others" ? "unknown" : "native"}`), times, whole),
    titled(make("span", "number", percent(times, whole)), count(times))]);
  return make("div", "", make("h3", "", name, make("small", "", ` ${type}`)), make("div", "histogram", ...cells),
    ...remarks.map(remark => remark ? make("p", "faint", String(remark)) : null));
}

/** @param {Record<string, number>} reasons @param {number} samples */
function unavailableText(reasons, samples) {
  const parts = Object.entries(reasons).map(([reason, times]) =>
    `${reason.replace(/[-_]/g, " ")} ${percent(times, samples)}`);
  return parts.length && `Unavailable: ${parts.join(", ")}`;
}

/** @param {Parameter} parameter @param {number} samples */
function stringsBlock({ name, type, strings = [], strings_other = 0, strings_unavailable = {} }, samples) {
  const { null: nulls = 0, ...unread } = strings_unavailable;
  const whole = strings.reduce((sum, string) => sum + string.count, strings_other + nulls);
  /** @type {[string, number][]} */
  const bars = strings.slice(0, MAX_VALUES).map(string =>
    [`"${string.value}"${string.truncated ? "…" : ""}`, string.count]);
  if (nulls) bars.unshift(["NULL", nulls]);
  const others = bars.reduce((left, [, times]) => left - times, whole);
  const block = chart(name, type, others ? [...bars, ["others", others]] : bars, whole,
    [unavailableText(unread, samples)]);
  block.className = "strings";
  return block;
}

/** @param {Parameter} parameter @param {number} samples */
function parameterBlock(parameter, samples) {
  const { name, type, available, min, median, max } = parameter;
  if (parameter.strings?.length) return stringsBlock(parameter, samples);
  return chart(name, type, histogramBars(parameter), available, [
    parameter.constant && "Always the same",
    parameter.assigned && "The function assigns to it",
    median && !parameter.constant && `Least ${min}, median ${median}, greatest ${max}`,
    unavailableText(parameter.unavailable, samples),
  ]);
}

/** @param {Durations} durations @param {number} unpaired */
function durationBlock({ count: timed, min, median, p99, max, buckets }, unpaired) {
  return chart("duration", counted(timed, "call"),
    buckets.map(bar => [`${duration(bar.low)} … ${duration(bar.high)}`, bar.count]), timed, [
      timed && `Least ${duration(min)}, median ${duration(median)}, p99 ${duration(p99)}, greatest ${duration(max)}`,
      unpaired && `${count(unpaired)} not seen to return, so without a result and a duration`,
    ]);
}

/** @param {Contrast} contrast */
function contrastLine({ name, value, low, high, slow, slow_total, rest, rest_total }) {
  const condition = value !== undefined ? `= ${value}` : low !== undefined ? `≥ ${low}` : `≤ ${high}`;
  return make("p", "", `${name} ${condition} in ${percent(slow, slow_total)} of the slow calls, and in ` +
    `${percent(rest, rest_total)} of the rest`);
}

/** @param {ValueFunction} fn @param {number} whole @param {string} noun */
function valueCard(fn, whole, noun) {
  const blocks = fn.parameters.map(parameter => parameterBlock(parameter, fn.samples));
  if (fn.result) blocks.push(parameterBlock(fn.result, fn.duration?.count ?? fn.samples));
  if (fn.duration) blocks.push(durationBlock(fn.duration, fn.unpaired ?? 0));
  return make("article", "card", make("h2", "", fn.signature || functionName(fn)),
    make("p", "faint", `${fn.dso} · ${counted(fn.samples, noun)} (${percent(fn.samples, whole)}) · ` +
      `${SHOWN_VALUES[fn.shows]}, as shares of ${fn.weight}`),
    ...(fn.commoner ?? []).map(contrastLine), make("div", "parameters", ...blocks));
}

/** @param {ValueFunction} fn */
function hasStrings({ parameters, result }) {
  return [...parameters, result].some(parameter => parameter?.strings?.length);
}

/** @type {{recording?: string, result: Values}[]} */
let valueParts = [];

export async function loadValues() {
  if (!hasPart("values")) return;
  valueParts = await jsonPart("values");
  update({});
}

/**
 * Those that have something to show.
 * @param {Values} values @param {number} only a function of the page, or NONE for all
 */
function describedFunctions({ functions }, only) {
  const wanted = profile.functions[only];
  return functions.filter(fn => (fn.parameters.length || fn.duration) &&
    (!wanted || (functionName(fn) === wanted.symbol && fn.dso === wanted.object)));
}

/** @param {number} fn */
export function hasValues(fn) {
  return fn !== NONE && valueParts.some(({ result }) => describedFunctions(result, fn).length);
}

/** @param {Values} values @param {string} place @param {number} only */
function valueCards(values, place, only) {
  const { source, event, samples, slower, probe_cost, functions } = values;
  const noun = source === "breakpoint" ? "call" : "sample";
  const cards = describedFunctions(values, only).map(fn => valueCard(fn, samples, noun));
  if (!cards.length && only !== NONE) return [];
  const lead = [
    `From ${counted(samples, noun)}${noun === "call" ? "" : ` of ${event}`}${place}, over all threads and time`,
    slower && `Only calls that took longer than ${duration(slower)} are shown`,
    probe_cost && `Durations leave out ${duration(probe_cost)} for each hit of a breakpoint`,
    functions.some(hasStrings) && "This page holds the start of each string that was read, secrets included",
  ].filter(Boolean).join(". ");
  return cards.length ? [make("p", "lead faint", lead), ...cards] :
    [make("p", "empty", `The hot functions${place} have no parameters that their debug information describes.`)];
}

export const drawValues = remembered(() => [valueParts, state.chosen], () => {
  const { chosen } = state, only = hasValues(chosen) ? chosen : NONE, name = profile.functions[chosen]?.name;
  const remark = only === NONE ? [`This page has no values of ${name}. These are those of the other functions.`] :
    [`Only ${name}. `, button("", () => update({ chosen: NONE }), "Show all functions")];
  fill(byId("values"), [chosen === NONE ? null : make("p", "lead remark", ...remark),
    ...valueParts.flatMap(({ recording, result }) => valueCards(result, recording ? ` in ${recording}` : "", only))]);
  byId("values").scrollTop = 0;
});
