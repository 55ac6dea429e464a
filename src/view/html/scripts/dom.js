// Elements are only ever made here, from text nodes, so nothing in a recording can become markup.
import { harmless } from "./format.js";

/** @typedef {Node | string | null} Child */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {Element} T
 * @param {T} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  parent.textContent = "";
  for (const child of children) {
    if (child) parent.append(typeof child === "string" ? harmless(child) : child);
  }
  return parent;
}

/** @param {string} tag @param {string} classes @param {Child[]} children */
export function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  return fill(element, children);
}

/** @param {string} classes @param {(event: MouseEvent) => void} action @param {Child[]} children */
export function button(classes, action, ...children) {
  const element = make("button", classes, ...children);
  element.onclick = action;
  return element;
}

/**
 * For what replaces itself when clicked: the second click of a double click would hit its successor.
 * @param {(event: MouseEvent) => void} action
 * @returns {(event: MouseEvent) => void}
 */
export function firstClickOnly(action) {
  return event => event.detail > 1 || action(event);
}

/**
 * If `draw` removes or hides the element that has the focus, the control that takes its place gets it.
 * @param {() => void} otherwise focuses something else @param {() => void} draw
 */
export function keepingFocus(otherwise, draw) {
  const focused = /** @type {HTMLElement} */ (document.activeElement), area = focused.parentElement?.closest("[id]");
  const controls = () => /** @type {HTMLElement[]} */ ([...area?.querySelectorAll("button, select, .pane") || []]);
  const at = controls().indexOf(focused);
  draw();
  const now = /** @type {Element} */ (document.activeElement);
  if (focused === document.body || (now !== document.body && !now.closest("[hidden]"))) return;
  const heirs = focused.isConnected || area?.closest("[hidden]") ? [] : controls();
  const heir = heirs[Math.min(at, heirs.length - 1)];
  if (heir) heir.focus({ preventScroll: true });
  else otherwise();
}

/**
 * Puts what a button stood for in its place, and passes the focus on.
 * @param {HTMLElement} fold @param {HTMLElement[]} elements
 */
export function unfold(fold, elements) {
  const parts = document.createDocumentFragment();
  for (const element of elements) parts.append(element);
  fold.replaceWith(parts);
  /** @type {HTMLElement} */ (elements[0].closest("button, [tabindex]")).focus({ preventScroll: true });
}

/** @param {HTMLElement} element @param {string} title */
export function titled(element, title) {
  element.title = harmless(title);
  return element;
}

/**
 * Sets how much of a bar is filled.
 * @param {HTMLElement} element @param {number} part @param {number} whole
 */
export function withShare(element, part, whole) {
  element.style.setProperty("--share", `${whole ? 100 * part / whole : 0}%`);
  return element;
}

/** @param {string} name */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * A kind's colour, and shades of it.
 * @param {string} kind
 * @returns {(lighter: number, turn: number) => string}
 */
export function shades(kind) {
  const [hue, saturation, lightness] = themeValue(kind).split(" ").map(parseFloat);
  return (lighter, turn) => `hsl(${hue + turn} ${saturation}% ${lightness + lighter}%)`;
}

/**
 * To the nearest of the screen's pixels.
 * @param {number} x
 */
export function snap(x) {
  return Math.round(x * devicePixelRatio) / devicePixelRatio;
}

/**
 * Clears a canvas, with a pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function freshContext(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * Wraps `compute` so that it runs again only when one of its `inputs` is another.
 * @template T
 * @param {() => unknown[]} inputs
 * @param {() => T} compute
 * @returns {() => T}
 */
export function remembered(inputs, compute) {
  /** @type {{inputs: unknown[], result: T} | null} */
  let last = null;
  return () => {
    const now = inputs();
    if (!last || last.inputs.some((input, index) => input !== now[index])) last = { inputs: now, result: compute() };
    return last.result;
  };
}
