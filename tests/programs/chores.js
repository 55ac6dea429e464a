// Varied work for Node's own native code and for the kernel: parsing, compressing, hashing and file I/O.
'use strict';
const crypto = require('crypto');
const fs = require('fs');
const zlib = require('zlib');

const people = Array.from({ length: 2000 }, (_, id) => ({ id, name: `person ${id * 7919 % 1000}`, tags: [id % 7] }));

for (let round = 0; process.cpuUsage().user < 500000 || round < 3; round++) {
  const text = JSON.stringify(people);
  fs.writeFileSync('chores.gz', zlib.gzipSync(text));
  const sorted = JSON.parse(zlib.gunzipSync(fs.readFileSync('chores.gz'))).map(person => person.name).sort();
  crypto.createHash('sha256').update(sorted.join().replace(/\d+/g, Number)).digest();
  for (let file = 0; file < 50; file++) {
    fs.writeFileSync('chores.json', text);
    fs.unlinkSync('chores.json');
  }
}
