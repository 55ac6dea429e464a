// Runs each kind of code for a moment. It needs --allow-natives-syntax and --expose-gc.
'use strict';

const vm = require('vm');
const { Worker, isMainThread } = require('worker_threads');
const { mix } = require('./helper.js');

function repeat(work) {
  for (const end = process.cpuUsage().user + 110000; process.cpuUsage().user < end;) work(); // calls work
}

function optimize(target, ...values) {
  %PrepareFunctionForOptimization(target);
  for (let round = 0; round < 3; round++) target(...values);
  %OptimizeFunctionOnNextCall(target);
  target(...values);
}

function spin(steps) {
  let sum = 0;
  for (let step = 0; step < steps; step++) sum = (sum * 31 + step) & 0xffff; // hot line of spin
  return sum;
}

function middle(steps) {
  return mix(1, steps) + 1; // calls mix
}

function inliner(steps) {
  return middle(steps) + 1; // calls middle
}

function inlining() {
  %PrepareFunctionForOptimization(mix);
  %PrepareFunctionForOptimization(middle);
  optimize(inliner, 10);
  repeat(() => inliner(200000));
}

// Calls of a few nanoseconds: most samples are in a prologue, an epilogue or a builtin without a frame.
function tiny(a, b) {
  return b === undefined ? a.x : b; // body of tiny
}

function shortCalls() {
  const shapes = [{ x: 1 }, { y: 1, x: 2 }, { z: 1, x: 3 }];
  let sum = 0;
  for (let step = 0; step < 50000; step++) sum += tiny(shapes[step % 3]); // calls tiny
  return sum;
}

function deoptimizer(isReal) {
  if (!isReal) return 0;
  %DeoptimizeFunction(deoptimized);
  return repeat(() => spin(200000));
}

function deoptimized(isReal) {
  const before = Math.random();
  deoptimizer(isReal); // calls deoptimizer
  return before + Math.random();
}

function matching() {
  return /(a+b)+c$/i.test('aaab'.repeat(100)); // matches
}

function sorting() {
  return Array.from({ length: 3000 }, Math.random).sort(function compare(a, b) { return a - b + 0 * spin(20); });
}

function reviving() {
  return JSON.parse('[[1]]', function outerReviver(key, value) { // parses
    return JSON.stringify({ toJSON: function innerCallback() { return spin(100000); } }) && value; // stringifies
  });
}

// The module's `outer` calls `spin`, which has a name, and then its import.
function instantiate(imported) {
  const sized = (bytes) => [bytes.length, ...bytes];
  const text = (string) => sized([...Buffer.from(string)]);
  const section = (id, ...items) => [id, ...sized([items.length, ...items.flat()])];
  const loop = [1, 1, 0x7f, 3, 0x40, 0x20, 1, 0x41, 31, 0x6c, 0x20, 0, 0x73, 0x21, 1,
    0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x20, 1, 0x0b];
  const outer = [0, 0x20, 0, 0x10, 1, 0x20, 0, 0x10, 0, 0x6a, 0x0b];
  const bytes = [0, 97, 115, 109, 1, 0, 0, 0, ...section(1, [0x60, 1, 0x7f, 1, 0x7f]),
    ...section(2, [...text('host'), ...text('imported'), 0, 0]), ...section(3, [0], [0]),
    ...section(7, [...text('outer'), 0, 2]), ...section(10, sized(loop), sized(outer)),
    0, ...sized([...text('name'), ...section(1, [1, ...text('spin')])])];
  return new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.from(bytes)), { host: { imported } }).exports;
}

function collecting() {
  global.gc(); // collects
}

const holder = {};
holder.inferred = function () { return spin(200000); };
const größe = { 'π😀': () => spin(200000) };

class Shape {
  get area() { return spin(200000); }
}

function recurse(depth) {
  return depth ? recurse(depth - 1) + 1 : repeat(() => spin(200000));
}

function inWorker() {
  repeat(() => spin(200000));
}

if (isMainThread) {
  %NeverOptimizeFunction(tiny);
  %NeverOptimizeFunction(deoptimizer);
  inlining();
  repeat(shortCalls);
  optimize(deoptimized, false);
  deoptimized(true);
  repeat(matching);
  repeat(sorting);
  repeat(reviving);
  // Each side gets a turn with most of the time, whichever tiers they reach.
  for (const factor of [0, 4]) {
    const { outer } = instantiate(function imported(steps) { return spin(factor * steps); });
    repeat(function callingWasm() { return outer(200000); });
  }
  repeat(collecting);
  repeat(function naming() { return holder.inferred() + größe['π😀']() + new Shape().area; });
  const windows = '\r\n\r\n/* \u2028 */ (function shifted(spin) {\r\n  return spin(200000) + 1;\r\n})';
  const shifted = vm.runInThisContext(windows, { filename: 'virtual.js', lineOffset: 10 });
  repeat(() => shifted(spin));
  recurse(2000);
  if (process.argv[2] !== 'alone') new Worker(__filename);
} else {
  inWorker();
}
