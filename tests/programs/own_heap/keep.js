// Keeps 96 MiB from keepLarge and 32 MiB from keepSmall. The wait lets sonde attach.
"use strict";
const kept = [];

function keepLarge() {
  for (let i = 0; i < 96; i++) kept.push(new Array(1 << 17).fill(0.5));
}

function keepSmall() {
  for (let i = 0; i < 32; i++) kept.push(new Array(1 << 17).fill(0.5));
}

setTimeout(() => {
  keepLarge();
  keepSmall();
}, 200);
