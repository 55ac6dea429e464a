// Works lightly in before(), and once the file "phase" exists, in a function that is made only then.
'use strict';

const fs = require('fs');

let work = function before() {
  let sum = 0;
  for (let step = 0; step < 2000000; step++) sum = (sum * 31 + step) & 0xffff;
  return sum;
};

setInterval(() => {
  if (work.name === 'before' && fs.existsSync('phase')) {
    work = require('vm').runInThisContext(`(${work.toString().replace('before', 'newcomer')})`);
  }
  work();
}, 40);
