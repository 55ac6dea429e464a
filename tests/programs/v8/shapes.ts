// tsc --removeComments --sourceMap made shapes.js of this. It drops the types too, so no line keeps its number.
interface Work {
  steps: number;
  seed: number;
}

type Result = number;
declare const process: { cpuUsage(): { user: number } };

function spin(work: Work): Result {
  let sum = work.seed;
  for (let step = 0; step < work.steps; step++, sum = (sum * 31 + step) & 0xffff); // hot line of spin
  return sum;
}

interface Unused {
  reason: string;
}

function main(): void {
  for (const end = process.cpuUsage().user + 100000; process.cpuUsage().user < end;) {
    spin({ steps: 200000, seed: 1 }); // calls spin
  }
}

main();
