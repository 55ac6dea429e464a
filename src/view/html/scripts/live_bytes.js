// The row of the timeline that shows how many bytes of the heap were live, with the peak marked.
import { byId, fill, freshContext, make, remembered, snap, themeValue, titled } from "./dom.js";
import { byteSize, duration } from "./format.js";
import { hasPart, jsonPart, profile } from "./profile.js";
import { isDark, state } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const HEADROOM = 6;
const MARK_RADIUS = 3;
const LABEL_GAP = 7;

// `most` has the most bytes within each point's slots. Times count from the start of the timeline.
const liveBytes = { slotsPerPoint: 1, peak: 0, peakTime: 0, most: /** @type {number[]} */ ([]) };

function shownPoints() {
  return (state.stretch || [0, profile.facts.slotCount]).map(slot => slot / liveBytes.slotsPerPoint);
}

/**
 * The most bytes in one of `width` columns.
 * @param {number} column @param {number} width
 */
function mostAt(column, width) {
  const [from, to] = shownPoints(), first = Math.floor(from + (to - from) * column / width);
  const end = Math.max(first + 1, Math.floor(from + (to - from) * (column + 1) / width));
  return Math.max(0, ...liveBytes.most.slice(first, end));
}

/**
 * Beside the mark, on the side that has more room.
 * @param {CanvasRenderingContext2D} context @param {number} x @param {number} width @param {number} height
 */
function markPeak(context, x, width, height) {
  const text = `peak ${byteSize(liveBytes.peak)}`;
  context.font = `600 11px ${themeValue("sans")}`;
  const textWidth = context.measureText(text).width, left = x > width / 2 ? x - LABEL_GAP - textWidth : x + LABEL_GAP;
  context.fillStyle = themeValue("veil");
  context.fillRect(left - 2, HEADROOM + 2, textWidth + 4, 14);
  context.fillStyle = themeValue("text");
  context.fillText(text, left, HEADROOM + 13);
  context.fillStyle = themeValue("heat");
  context.fillRect(snap(x - 0.5), HEADROOM, 1, height);
  context.beginPath();
  context.arc(x, HEADROOM, MARK_RADIUS, 0, 2 * Math.PI);
  context.fill();
}

// The scale stays that of the peak, so that a stretched range can be compared with the whole.
const drawCurve = remembered(() => [state.stretch, isDark(), byId("lane").style.width], () => {
  const width = byId("lane").clientWidth, height = byId("live").clientHeight, [from, to] = shownPoints();
  const canvas = /** @type {HTMLCanvasElement} */ (byId("live-bytes")), context = freshContext(canvas, width, height);
  const line = new Path2D(), peak = liveBytes.peakTime / profile.facts.slotLength / liveBytes.slotsPerPoint;
  canvas.style.width = `${width}px`;
  for (let column = 0; column < width; column++) {
    const y = height - 1 - (height - 1 - HEADROOM) * mostAt(column, width) / liveBytes.peak;
    line.lineTo(column, y);
    line.lineTo(column + 1, y);
  }
  context.strokeStyle = context.fillStyle = themeValue("accent");
  context.lineWidth = 1.5;
  context.lineJoin = "round";
  context.stroke(line);
  line.lineTo(width, height);
  line.lineTo(0, height);
  context.globalAlpha = 0.2;
  context.fill(line);
  context.globalAlpha = 1;
  if (peak < from || peak > to) return;
  markPeak(context, Math.max(MARK_RADIUS, Math.min(width - MARK_RADIUS, width * (peak - from) / (to - from))),
    width, height);
});

export function drawLiveBytes() {
  if (liveBytes.peak) drawCurve();
}

/** @param {MouseEvent} event */
function describeLiveBytes(event) {
  const { left, width } = byId("live-bytes").getBoundingClientRect(), [from, to] = shownPoints();
  const column = Math.floor(event.clientX - left), pointLength = liveBytes.slotsPerPoint * profile.facts.slotLength;
  if (event.buttons) return hideTooltip();
  return showTooltip(event, [make("p", "", `${byteSize(mostAt(column, width))} live`),
    make("p", "faint", `at ${duration((from + (to - from) * column / width) * pointLength)}`)]);
}

export async function loadLiveBytes() {
  if (!hasPart("live")) return;
  Object.assign(liveBytes, await jsonPart("live"));
  const words = `The peak of ${byteSize(liveBytes.peak)} was at ${duration(liveBytes.peakTime)}`;
  fill(byId("live-peak"), [byteSize(liveBytes.peak)]);
  titled(byId("live-name"), `Bytes that were allocated and not yet freed, in all threads. ${words}.`);
  byId("live-bytes").setAttribute("aria-label", `Live bytes over time. ${words}.`);
  byId("live-bytes").onmousemove = describeLiveBytes;
  byId("live-bytes").onmouseleave = hideTooltip;
  byId("live").hidden = false;
}
