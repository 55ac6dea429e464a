// Two threads that write neighbouring numbers for ever. It prints a line once both are warm.
'use strict';
const { Worker, isMainThread, workerData } = require('worker_threads');

const numbers = workerData ?? new Int32Array(new SharedArrayBuffer(256));
const WARM = 48;

function push() {
  for (let step = 0; step < 20000; step++) numbers[16] += step;
}

function pop() {
  for (let step = 0; step < 20000; step++) numbers[17] += step;
}

if (isMainThread) new Worker(__filename, { workerData: numbers }).on('online', work);
else work();

function work() {
  for (let round = 0; ; round++) {
    (isMainThread ? push : pop)();
    if (round === 1000 && Atomics.add(numbers, WARM, 1) === 1) require('fs').writeSync(1, 'warm\n');
  }
}
