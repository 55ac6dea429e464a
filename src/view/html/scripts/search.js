// What the search finds. It looks only at what the page shows of a function: its name, its file's name and its object.
import { isShown } from "./costs.js";
import { remembered } from "./dom.js";
import { profile } from "./profile.js";
import { state } from "./state.js";

/**
 * Text is sought in either case. After a slash comes a regular expression, whose closing slash may have an "i".
 * @param {string} search
 * @returns {(text: string) => boolean}
 */
function matcher(search) {
  const [, source, flags] = /^\/(.*?)(?:\/(i?))?$/.exec(search) || [], lower = search.toLowerCase();
  const pattern = source === undefined ? null : new RegExp(source, flags);
  return text => pattern ? pattern.test(text) : text.toLowerCase().includes(lower);
}

const searchTest = remembered(() => [state.search], () => {
  try {
    return { matches: state.search ? matcher(state.search) : null, fault: "" };
  } catch (error) {
    return { matches: null, fault: String(error).replace(/^.*: /, "").toLowerCase() };
  }
});

// What is wrong with the expression, which then finds and hides nothing; or "".
export function searchFault() {
  return searchTest().fault;
}

// The functions that the search finds, and the nodes that have one in their stack. Null without a search.
export const found = remembered(() => [searchTest(), state.inlined, profile.fn], () => {
  const { matches } = searchTest();
  if (!matches) return null;
  const functions = profile.functions.map(fn => [fn.name, fn.place, fn.object].some(text => text && matches(text)));
  const nodes = new Uint8Array(profile.fn.length);
  for (let node = 0; node < nodes.length; node++) {
    nodes[node] = nodes[profile.parent[node]] || Number(isShown(node) && functions[profile.fn[node]]);
  }
  return { functions, nodes };
});
