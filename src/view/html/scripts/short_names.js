// Shorter ways to write a function's name, for where the whole does not fit. The end of a name says the most.

const CLOSING = new Map([["<", ">"], ["[", "]"]]);
// After a dot or slash, these begin no function of their own: a number, a compiler's mark or a closure of Go.
const NO_SCOPE = /^(\d|\.|$|(part|isra|constprop|cold|lto_priv|llvm|localalias|abi0|(func|gowrap|deferwrap)\d+)\b)/;

/**
 * Without the arguments of templates and of Go's generics. The signs of an operator and of "->" are no brackets, and
 * Rust's "<T as Trait>" and Java's "int[]" stay.
 * @param {string} name
 */
function withoutArguments(name) {
  let plain = "", depth = 0, opening = "";
  for (const token of name.match(/\boperator[<=>-]+ ?|->|\[\]|\w+|[^]/g) || []) {
    if (!depth && CLOSING.has(token) && /(\w|< )$/.test(plain.slice(-2))) [opening, depth] = [token, 1];
    else if (!depth) plain += token;
    else depth += Number(token === opening) - Number(token === CLOSING.get(opening));
  }
  return depth ? name : plain.trimEnd();
}

/**
 * Where each namespace, package, class and the function itself begin. Dots part nothing in a name that has "::", a
 * file, a version or an offset.
 * @param {string} name
 */
function scopeStarts(name) {
  const starts = [0], hasPackages = !/[:@+ ]/.test(name.replace(/\(.*\)/, ""));
  let depth = 0, end = 0;
  for (const token of name.split(/(\boperator\b(?![./]\w).*|::|->|[<({[\]})>./])/)) {
    end += token.length;
    if (token.length === 1) depth += Number("<({[".includes(token)) - Number(">)}]".includes(token));
    const isDot = hasPackages && end > 1 && /^[./]$/.test(token) && !NO_SCOPE.test(name.slice(end));
    if (!depth && (token === "::" || isDot)) starts.push(end);
  }
  return starts;
}

/**
 * Ever shorter: whole, without template arguments, from its class on, then without parameters, and without the class.
 * @param {string} name
 */
export function shortenings(name) {
  const plain = /[<[]/.test(name) ? withoutArguments(name) : name, starts = scopeStarts(plain);
  const [withClass, alone] = [2, 1].map(scopes => plain.slice(starts[Math.max(0, starts.length - scopes)]) || plain);
  const bare = [withClass, alone].map(way => way.replace(/(?<=[\w>])(?<!\boperator)\([^()]*\)$/, ""));
  return [name, plain, withClass, ...bare];
}

/**
 * The longest way to write a name that fits, but with its class.
 * @param {string} name @param {number} room in characters
 */
export function shortName(name, room) {
  const ways = shortenings(name).slice(0, -1);
  return ways.find(way => way.length <= room) || ways[ways.length - 1];
}
