// Runs for ever in frames of several kinds, and writes a line once it does.
'use strict';

class Prices {
  weigh(size) {
    let sum = 0;
    for (let step = 0; step < 20; step++) sum += /(\d)+7/.test(String(size * step)) ? step : size;
    return sum;
  }

  get total() {
    return [3, 1, 2].sort((a, b) => this.weigh(a) - this.weigh(b)).map(item => this.weigh(item))[0];
  }
}

for (let round = 0; new Prices().total; round++) {
  if (round === 2000) require("fs").writeSync(1, "ready\n");
}
