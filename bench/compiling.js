// A workload for Node: compiles, runs and drops functions until it is killed.
'use strict';

for (let number = 0; ; number++) {
  const source = `(function made${number}() {
    let sum = ${number};
    for (let step = 0; step < 100000; step++) sum = (sum * 31 + step) & 0xffff;
    return sum;
  })`;
  (0, eval)(source)();
}
