// Does three times as much work in heavy() as in light(), for the seconds of CPU time that its argument gives.
'use strict';

function heavy(steps) {
  let sum = steps & 1;
  for (let step = 0; step < steps; step++) sum = (sum * 31 + step) & 0xffff; // hot line of heavy
  return sum;
}

function light(steps) {
  let sum = steps & 1;
  for (let step = 0; step < steps; step++) sum = (sum * 31 + step) & 0xffff; // hot line of light
  return sum;
}

function main(seconds) {
  let sum = 0;
  const end = process.cpuUsage().user + 1e6 * seconds;
  for (let round = 0; round % 8 || process.cpuUsage().user < end; round++) {
    const steps = 400000 + round * 247213 % 400000; // Equal rounds could run in lockstep with the timer.
    sum ^= heavy(3 * steps); // calls heavy
    sum ^= light(steps); // calls light
  }
  return sum;
}

console.log('started');
process.exitCode = main(Number(process.argv[2])) >> 16; // calls main
