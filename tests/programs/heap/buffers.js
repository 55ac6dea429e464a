"use strict";

function keep() {
  return [1, 2, 3, 4].map(() => Buffer.alloc(5000000));
}

module.exports = keep();
