// Over the timeline: a frame around the chosen wait, and an arrow for each wake-up in the chain that ended it.
import { byId, freshContext, themeValue } from "./dom.js";
import { NONE } from "./profile.js";
import { state } from "./state.js";
import { earlierWait } from "./states.js";

const MAX_ARROWS = 12;
const HEAD_PIXELS = 7;
const FRAME_PIXELS = 20;
const EARLIER_ALPHA = 0.6;

/** @param {CanvasRenderingContext2D} context @param {number} x @param {number} from @param {number} to */
function drawArrow(context, x, from, to) {
  const neck = to - Math.sign(to - from) * HEAD_PIXELS, shape = new Path2D();
  shape.arc(x, from, 3.5, 0, 2 * Math.PI);
  shape.rect(x - 1, Math.min(from, neck), 2, Math.abs(neck - from));
  shape.moveTo(x, to);
  shape.lineTo(x - 5, neck);
  shape.lineTo(x + 5, neck);
  shape.closePath();
  context.strokeStyle = themeValue("page");
  context.stroke(shape);
  context.fillStyle = themeValue("accent");
  context.fill(shape);
}

/**
 * An arrow from a row that is scrolled away comes from that edge.
 * @param {(track: number) => HTMLElement} rowOf @param {number[]} times the first, and the one after the last
 */
export function drawArrows(rowOf, [from, to]) {
  const lane = byId("lane").getBoundingClientRect(), view = byId("tracks").getBoundingClientRect();
  byId("arrows").hidden = !state.wait;
  if (!state.wait) return;
  const context = freshContext(/** @type {HTMLCanvasElement} */ (byId("arrows")), lane.width, lane.height);
  /** @param {number} time */
  const x = time => Math.max(-lane.width, Math.min(2 * lane.width, lane.width * (time - from) / (to - from)));
  /** @param {number} track */
  const y = track => {
    const { top, height } = rowOf(track).getBoundingClientRect();
    return top + height / 2 - 1 - lane.top;
  };
  context.rect(0, view.top - lane.top, lane.width, view.height);
  context.clip();
  context.lineWidth = 2;
  const chain = [state.wait];
  for (let wait; chain.length < MAX_ARROWS && (wait = earlierWait(chain[0])) && wait.end > state.wait.start;) {
    chain.unshift(wait);
  }
  for (const { track, start, end, waker } of chain) {
    context.globalAlpha = end === state.wait.end ? 1 : EARLIER_ALPHA;
    context.strokeStyle = themeValue("accent");
    context.strokeRect(x(start), y(track) - FRAME_PIXELS / 2, Math.max(1, x(end) - x(start)), FRAME_PIXELS);
    if (waker !== NONE && y(waker) !== y(track)) drawArrow(context, x(end), y(waker), y(track));
  }
}
