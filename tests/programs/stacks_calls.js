// Calls functions so short that most samples land in a prologue or an epilogue.
'use strict';

function third(point) {
  return point.x + 1;
}

function second(point) {
  return third(point) + third(point);
}

function first(point) {
  let sum = 0;
  for (let step = 0; step < 100000; step++) sum += second(point);
  return sum;
}

while (process.cpuUsage().user < 700000) first({ x: 1 });
