// Keeps compiling for a moment, in a worker too, and runs the program that it is given.
'use strict';
const { execFileSync } = require('child_process');
const { Worker } = require('worker_threads');

for (let count = 0, end = Date.now() + 150; Date.now() < end; count++) new Function('x', `return x + ${count}`)(1);
new Worker('', { eval: true }).on('exit', () => {
  console.log(process.execArgv, require('v8').cachedDataVersionTag());
  execFileSync(process.argv[2], { stdio: 'inherit' });
  process.exitCode = 3;
});
