// A table that fills a view. It sorts by any column, adds rows as it is scrolled, and takes the arrow keys.
import { button, byId, fill, make, remembered, titled } from "./dom.js";
import { state, update } from "./state.js";

/**
 * @template T
 * @typedef {object} Column
 * @property {string} id in the address
 * @property {string} title
 * @property {string} hint
 * @property {string} classes of its cells: "number" also sorts the greatest first, and "minor" hides it where narrow
 * @property {(item: T) => number | string} value to sort by
 * @property {(item: T) => HTMLElement} cell
 */

/**
 * @template T
 * @typedef {object} TableSpec
 * @property {string} id of the view
 * @property {() => unknown[]} inputs on which the columns and items depend
 * @property {() => Column<T>[]} columns
 * @property {() => T[]} items in the order for ties
 * @property {(item: T) => string} classes of its row
 * @property {() => T} chosen
 * @property {(item: T, gesture?: string) => void} choose
 * @property {() => void} open the chosen one, on Enter or a double click
 * @property {() => string} emptyText
 */

const ROWS_AT_ONCE = 150;
// A chosen row is scrolled to only if no more need to be made for it.
const MAX_ROWS_TO_REACH = 3000;
/** @type {Record<string, number>} */
const ROW_MOVES = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20, Home: -Infinity };

/** @param {Column<any>} column @param {boolean} sorts @param {boolean} isReversed */
function columnHeading({ id, title, hint, classes }, sorts, isReversed) {
  const heading = make("th", classes, button("", () => update({ sort: sorts && !isReversed ? `-${id}` : id }), title));
  if (sorts) heading.setAttribute("aria-sort", classes.includes("number") === isReversed ? "ascending" : "descending");
  return titled(heading, hint);
}

/**
 * @template T
 * @param {TableSpec<T>} spec
 */
function buildTable(spec) {
  const columns = spec.columns(), named = columns.find(({ id }) => id === state.sort.replace(/^-/, ""));
  const sorting = named || columns[0], isReversed = Boolean(named) && state.sort.startsWith("-");
  const sign = sorting.classes.includes("number") === isReversed ? 1 : -1, body = make("tbody", "");
  const order = spec.items().map(item => ({ item, key: sorting.value(item) }))
    .sort((a, b) => a.key === b.key ? 0 : a.key < b.key ? -sign : sign).map(({ item }) => item);
  const head = make("tr", "", ...columns.map(column => columnHeading(column, column === sorting, isReversed)));
  fill(byId(spec.id), [make("table", "rows", make("thead", "", head), body),
    order.length ? null : make("p", "empty", spec.emptyText())]);
  byId(spec.id).scrollTop = 0;
  return { columns, order, body };
}

/**
 * @template T
 * @param {TableSpec<T>} spec
 * @returns {{draw: () => void, start: () => void}} for its view
 */
export function sortableTable(spec) {
  const table = remembered(() => [state.sort, ...spec.inputs()], () => buildTable(spec));

  /** @param {T} item */
  function newRow(item) {
    const row = make("tr", spec.classes(item), ...table().columns.map(({ cell, classes }) => {
      const element = cell(item);
      element.className += ` ${classes}`;
      return element;
    }));
    row.onclick = () => spec.choose(item);
    row.ondblclick = spec.open;
    return row;
  }

  /** @param {number} wanted */
  function extend(wanted) {
    const { order, body } = table();
    body.append(...order.slice(body.children.length, wanted).map(newRow));
  }

  const markChosen = remembered(() => [table(), spec.chosen()], () => {
    const { order, body } = table(), at = order.indexOf(spec.chosen());
    extend(ROWS_AT_ONCE + (at < body.children.length + MAX_ROWS_TO_REACH ? at : 0));
    body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    body.children[at]?.setAttribute("aria-selected", "true");
    body.children[at]?.scrollIntoView({ block: "nearest" });
  });

  /** @param {number} rows */
  function move(rows) {
    const { order, body } = table(), now = order.indexOf(spec.chosen());
    const next = now >= body.children.length ? 0 : Math.max(0, Math.min(order.length - 1, now + rows));
    if (order.length) spec.choose(order[next], "rows");
  }

  function start() {
    const panel = byId(spec.id);
    panel.onscroll = () => {
      if (panel.hidden || panel.scrollTop + 2 * panel.clientHeight < panel.scrollHeight) return;
      extend(table().body.children.length + ROWS_AT_ONCE);
    };
    panel.onkeydown = event => {
      if (event.key in ROW_MOVES && !event.altKey) move(ROW_MOVES[event.key]);
      else if (event.key === "Enter" && event.target === panel) spec.open();
      else return;
      event.preventDefault();
    };
  }

  return { draw: markChosen, start };
}
