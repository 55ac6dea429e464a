// Maglev inlines two chains of calls into outer(). It needs --allow-natives-syntax.
'use strict';

function spin() {
  let sum = 0;
  for (let step = 0; step < 200000; step++) sum = (sum * 31 + step) & 0xffff;
  return sum;
}

function inner() {
  return spin() + 1; // calls spin
}

function left() {
  return inner() + 2; // body of left
}

function right() {
  return inner() + 3; // body of right
}

function outer() {
  const first = left(); // calls left
  return first + right(); // calls right
}

%NeverOptimizeFunction(spin);
for (const target of [inner, left, right, outer]) %PrepareFunctionForOptimization(target);
outer();
%OptimizeMaglevOnNextCall(outer);
for (const end = process.cpuUsage().user + 300000; process.cpuUsage().user < end;) outer();
