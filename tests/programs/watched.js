// Calls watched() for ever or for the given milliseconds, and prints a line once warm. It needs --no-turbo-inlining.
'use strict';
function watched(a, b) {
  let sum = 0;
  for (let step = 0; step < 3000; step++) sum = (sum * 31 + a + b + step) & 0xffff;
  return sum;
}

for (let call = 0; call < 5000; call++) watched(1, 2);
require('fs').writeSync(1, 'warm\n');
for (const end = Date.now() + Number(process.argv[2] ?? Infinity); Date.now() < end;) watched(1, 2);
