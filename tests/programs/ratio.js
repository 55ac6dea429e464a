// Spends three times as long in heavy() as in light(), by CPU time, and prints its pid.
'use strict';

function cpuMilliseconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

// The loops are written out twice, since a shared helper would take the samples.
function heavy(milliseconds) {
  let sum = 0;
  for (const end = cpuMilliseconds() + milliseconds; cpuMilliseconds() < end;) {
    for (let step = 0; step < 200000; step++) sum = (sum * 31 + step) & 0xffff; // hot line of heavy
  }
  return sum;
}

function light(milliseconds) {
  let sum = 0;
  for (const end = cpuMilliseconds() + milliseconds; cpuMilliseconds() < end;) {
    for (let step = 0; step < 200000; step++) sum = (sum * 33 + step) & 0xffff; // hot line of light
  }
  return sum;
}

for (let round = 0; round < 10; round++) {
  heavy(60);
  light(20);
}
console.log(process.pid);
