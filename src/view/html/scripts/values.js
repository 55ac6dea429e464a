// Histograms of the hot functions' parameters, from the JSON of `values`.
import { byId, fill, make, remembered, titled, withShare } from "./dom.js";
import { count, counted, functionName, percent } from "./format.js";
import { panelParts } from "./profile.js";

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
 *
 * @typedef {{symbol: string, dso: string, signature?: string, samples: number, weight: string, shows: string,
 *            function_start?: string, parameters: Parameter[]}} ValueFunction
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

/** @param {Parameter} parameter @param {number} samples */
function parameterBlock(parameter, samples) {
  const { name, type, available, min, median, max } = parameter;
  const reasons = Object.entries(parameter.unavailable).map(([reason, times]) =>
    `${reason.replace(/[-_]/g, " ")} ${percent(times, samples)}`);
  const remarks = [
    parameter.constant && "Always the same",
    parameter.assigned && "The function assigns to it",
    median && !parameter.constant && `Least ${min}, median ${median}, greatest ${max}`,
    reasons.length && `Unavailable: ${reasons.join(", ")}`,
  ];
  const bars = histogramBars(parameter).flatMap(([label, times]) => [
    titled(make("span", "clip", label), label),
    withShare(make("span", `meter ${label === "others" ? "unknown" : "native"}`), times, available),
    titled(make("span", "number", percent(times, available)), count(times))]);
  return make("div", "", make("h3", "", name, make("small", "", ` ${type}`)), make("div", "histogram", ...bars),
    ...remarks.map(remark => remark ? make("p", "faint", remark) : null));
}

/** @param {ValueFunction} fn @param {number} whole */
function valueCard(fn, whole) {
  return make("article", "card", make("h2", "", fn.signature || functionName(fn)),
    make("p", "faint", `${fn.dso} · ${counted(fn.samples, "sample")} (${percent(fn.samples, whole)}) · ` +
      `${SHOWN_VALUES[fn.shows]}, as shares of ${fn.weight}`),
    make("div", "parameters", ...fn.parameters.map(parameter => parameterBlock(parameter, fn.samples))));
}

/** @param {{event: string, samples: number, functions: ValueFunction[]}} values @param {string} source */
function valueCards({ event, samples, functions }, source) {
  const cards = functions.filter(fn => fn.parameters.length).map(fn => valueCard(fn, samples));
  const lead = `From ${counted(samples, "sample")} of ${event}${source}, over all threads and time`;
  return cards.length ? [make("p", "lead faint", lead), ...cards] :
    [make("p", "empty", `The hot functions${source} have no parameters that their debug information describes.`)];
}

export const drawValues = remembered(() => [], async () => {
  fill(byId("values"), await panelParts("values", valueCards));
});
