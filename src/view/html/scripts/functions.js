// The table of functions. Rows are added as it is scrolled.
import { amount, found, functionCosts, kindOf, nodeCosts, ranked } from "./costs.js";
import { button, byId, fill, make, remembered, titled, withShare } from "./dom.js";
import { count, percent, shortenings } from "./format.js";
import { profile } from "./profile.js";
import { state, update } from "./state.js";

const ROWS_AT_ONCE = 150;
const NAME_CHARACTERS = 100;

/** @type {{title: string, hint: string, value: (fn: number) => number | string}[]} */
const COLUMNS = [
  { title: "Self", hint: "In its own code, with all that was inlined into it",
    value: fn => functionCosts().self.weight[fn] },
  { title: "Samples", hint: "Taken in its own code", value: fn => functionCosts().self.samples[fn] },
  { title: "Total", hint: "With all that it called", value: fn => functionCosts().total.weight[fn] },
  { title: "Function", hint: "", value: fn => profile.functions[fn].name.toLowerCase() },
  { title: "Object", hint: "Its program, library or runtime", value: fn => profile.functions[fn].object },
];
const NUMBER_COLUMNS = 3;

let tableOrder = { column: 0, descending: true };

/**
 * A function's name, and its file where the runtime gives one.
 * @param {string} tag @param {string} classes @param {number} fn @param {number} room in characters
 */
export function functionLabel(tag, classes, fn, room) {
  const { name, place, symbol, object } = profile.functions[fn];
  const ways = shortenings(name), short = ways.find(way => way.length <= room) || ways[2];
  return titled(make(tag, `clip ${classes}`, short, place ? make("small", "", ` ${place}`) : null),
    `${symbol}\u2003${object}`);
}

const heaviestSelf = remembered(() => [functionCosts()], () =>
  functionCosts().self.weight.reduce((most, weight) => Math.max(most, weight), 0));

/** @param {number} fn */
function functionRow(fn) {
  const { self, total } = functionCosts(), whole = nodeCosts().all.weight, kind = kindOf(fn);
  /** @param {number} weight @param {number} full */
  const share = (weight, full) =>
    withShare(titled(make("td", "number meter", weight ? percent(weight, whole) : ""), amount(weight)), weight, full);
  const row = make("tr", kind, share(self.weight[fn], heaviestSelf()),
    make("td", "number faint", self.samples[fn] ? count(self.samples[fn]) : ""), share(total.weight[fn], whole),
    functionLabel("td", "dot", fn, NAME_CHARACTERS),
    make("td", "clip faint", profile.functions[fn].object, kind === "inlined" ? ", inlined" : ""));
  row.onclick = () => update({ chosen: fn });
  row.ondblclick = () => update({ view: "code" });
  return row;
}

/** @param {number} column */
function columnHeading(column) {
  const isNumber = column < NUMBER_COLUMNS, sorts = tableOrder.column === column;
  const heading = make("th", isNumber ? "number" : "", button("", () => {
    tableOrder = { column, descending: sorts ? !tableOrder.descending : isNumber };
    drawFunctions();
    byId("functions").focus();
  }, COLUMNS[column].title));
  if (sorts) heading.setAttribute("aria-sort", tableOrder.descending ? "descending" : "ascending");
  return titled(heading, COLUMNS[column].hint);
}

const functionTable = remembered(() => [functionCosts(), found(), tableOrder], () => {
  const search = found(), { value } = COLUMNS[tableOrder.column], sign = tableOrder.descending ? -1 : 1;
  const order = ranked(functionCosts().total).filter(fn => !search || search.functions[fn])
    .map(fn => ({ fn, key: value(fn) }))
    .sort((a, b) => a.key === b.key ? 0 : a.key < b.key ? -sign : sign).map(({ fn }) => fn);
  const body = make("tbody", "");
  const head = make("thead", "", make("tr", "", ...COLUMNS.map((_, column) => columnHeading(column))));
  fill(byId("functions"), [make("table", "", head, body),
    order.length ? null : make("p", "empty", "No function here")]);
  byId("functions").scrollTop = 0;
  return { order, body };
});

/** @param {number} wanted */
function extendTable(wanted) {
  const { order, body } = functionTable();
  body.append(...order.slice(body.children.length, wanted).map(functionRow));
}

export function drawFunctions() {
  const { order, body } = functionTable();
  extendTable(ROWS_AT_ONCE);
  [...body.children].forEach((row, at) => row.setAttribute("aria-selected", String(order[at] === state.chosen)));
}

/** @param {number} direction */
function moveRow(direction) {
  const { order, body } = functionTable(), now = order.indexOf(state.chosen);
  const next = now >= body.children.length ? 0 : Math.max(0, Math.min(order.length - 1, now + direction));
  if (!order.length) return;
  extendTable(next + 1);
  update({ chosen: order[next] });
  body.children[next].scrollIntoView({ block: "nearest" });
}

export function startFunctions() {
  const panel = byId("functions");
  panel.onscroll = () => {
    if (panel.scrollTop + 2 * panel.clientHeight < panel.scrollHeight) return;
    extendTable(functionTable().body.children.length + ROWS_AT_ONCE);
  };
  panel.onkeydown = event => {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") moveRow(event.key === "ArrowDown" ? 1 : -1);
    else if (event.key === "Enter" && event.target === panel) update({ view: "code" });
    else return;
    event.preventDefault();
  };
}
