// Compiles, runs and drops functions under constant collection, so that V8 reuses their addresses. It needs
// --expose-gc. Given a count, it prints when each function began, in nanoseconds of CLOCK_MONOTONIC.
'use strict';

const count = Number(process.argv[2] ?? Infinity);
const times = [];
const survivors = [];

if (count === Infinity) console.log('started');
for (let number = 0; number < count; number++) {
  const churn = (0, eval)(`(function churn${number}(steps) {
    let sum = 0;
    for (let step = 0; step < steps; step++) sum = (sum * 31 + step) & 0xffff;
    return sum;
  })`);
  if (count < Infinity) times.push(process.hrtime.bigint());
  churn(number % 50 ? 8000 : 400000);
  // A few functions live on, which leaves pages that are worth compacting.
  survivors[number % 97] = number % 7 ? survivors[number % 97] : churn;
  if (number % 100 === 0) global.gc();
}
console.log(times.join('\n'));
