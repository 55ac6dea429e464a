'use strict';

exports.mix = function mix(sum, steps) {
  for (let step = 0; step < steps; step++) sum = (sum * 31 + step) & 0xffff; // hot line of mix
  return sum;
};
