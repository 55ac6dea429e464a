import { byId, fill } from "./dom.js";

const POINTER_GAP = 14;

/** @param {MouseEvent} event @param {import("./dom.js").Child[]} lines */
export function showTooltip({ clientX, clientY }, lines) {
  const tooltip = fill(byId("tooltip"), lines);
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const { offsetWidth, offsetHeight } = tooltip;
  const below = clientY + POINTER_GAP + offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(clientX + POINTER_GAP, innerWidth - offsetWidth - POINTER_GAP))}px`;
  tooltip.style.top = `${below ? clientY + POINTER_GAP : Math.max(0, clientY - POINTER_GAP - offsetHeight)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * Over the views, until the reader's next step.
 * @param {string} text
 */
export function showNotice(text) {
  fill(byId("notice"), [text]).hidden = !text;
}
