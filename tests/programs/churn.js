// Compiles, runs and drops 20,000 functions, so that V8 reuses their addresses. Prints when each one began, in
// nanoseconds of CLOCK_MONOTONIC, and then its pid. Run it with --expose-gc --always-sparkplug.
'use strict';

const FUNCTIONS = 20000;
const BETWEEN_COLLECTIONS = 250;
const lines = [];

for (let number = 0; number < FUNCTIONS; number++) {
  const source = `(function churn${number}() {
    let sum = ${number};
    for (let step = 0; step < 3000; step++) sum = (sum * 31 + step) & 0xffff;
    return sum;
  })`;
  lines.push(process.hrtime.bigint());
  (0, eval)(source)();
  if (number % BETWEEN_COLLECTIONS === 0) global.gc();
}
console.log([...lines, process.pid].join('\n'));
