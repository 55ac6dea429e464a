// Spins in leaf() under a known stack, which passes through a builtin.
'use strict';

function leaf() {
  let sum = 0;
  for (let step = 0; step < 2000000; step++) sum = (sum * 31 + step) & 0xffff;
  return sum;
}

function middle() {
  return [2, 1].sort(function compare() { return leaf(); }).length;
}

function outer() {
  while (process.cpuUsage().user < 700000) middle();
}

outer();
