// Starts the page, and draws it after each change of the state.
import { startAddress } from "./address.js";
import { drawDetails } from "./details.js";
import { byId, fill, keepingFocus } from "./dom.js";
import { drawHeading, startHeading } from "./heading.js";
import { takeKey } from "./keys.js";
import { loadCode } from "./listings.js";
import { drawLiveBytes, loadLiveBytes } from "./live_bytes.js";
import { drawMatches, startMatches } from "./matches.js";
import { hasPart, loadProfile, profile } from "./profile.js";
import { isDark, observers, state, systemDarkness, update } from "./state.js";
import { drawStateBar, startStateBar } from "./state_bar.js";
import { loadStates } from "./states.js";
import { drawTimeline, startTimeline } from "./timeline.js";
import { drawFrames, loadTrees, startFrames, useTree } from "./trees.js";
import { loadValues } from "./values.js";
import { startComparison } from "./verdict.js";
import { drawViews, focusView, startViews } from "./views.js";

function drawPage() {
  document.documentElement.classList.toggle("dark", isDark());
  useTree();
  drawFrames();
  keepingFocus(focusView, () => {
    for (const draw of [drawStateBar, drawTimeline, drawLiveBytes, drawHeading, drawMatches, drawDetails, drawViews]) {
      draw();
    }
  });
}

function startControls() {
  byId("theme").onclick = () => update({ theme: isDark() ? "light" : "dark" });
  systemDarkness.onchange = window.onresize = drawPage;
  document.onkeydown = takeKey;
  // A view has the focus from the start, and shows that only to one who uses the keys.
  addEventListener("keydown", () => document.body.classList.add("typing"), true);
  addEventListener("pointerdown", () => document.body.classList.remove("typing"), true);
}

// The root element's data-ready has the milliseconds from the start of loading until the first drawing was done.
async function startPage() {
  if (!byId("end-of-data")) throw new Error("the file is cut short");
  await loadProfile();
  await loadStates();
  await loadLiveBytes();
  await loadTrees();
  const { tracks, events } = profile.facts, first = tracks.find(track => events[track.event].isFirst) || tracks[0];
  state.event = first ? first.event : 0;
  if (!profile.facts.events.length) {
    profile.facts.events.push({ name: "no event", unit: "", hasStacks: true, samples: 0, lost: 0 });
  }
  if (hasPart("diff")) await startComparison();
  document.body.classList.remove("loading");
  byId("unfinished").hidden = true;
  const starts = [startControls, startHeading, startFrames, startTimeline, startStateBar, startMatches, startViews];
  for (const start of starts) start();
  observers.push(drawPage);
  startAddress();
  focusView();
  await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
  const drawn = performance.now();
  await Promise.all([loadCode(), loadValues()]);
  observers.push(loadCode);
  loadCode();
  if (document.activeElement === byId(state.view)) focusView();
  document.documentElement.setAttribute("data-ready", drawn.toFixed());
}

startPage().catch(error => {
  const message = `This page cannot be drawn (${error.message}). ` +
    "It needs the whole file, and a browser from 2023 or later.";
  document.body.classList.add("loading");
  byId("unfinished").hidden = true;
  fill(byId("failure"), [message]).hidden = false;
  throw error;
});
