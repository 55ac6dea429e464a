<?php
// Spends three times as long in heavy() as in light(), by their numbers of steps.
function heavy(int $sum): int {
    for ($step = 0; $step < 3000000; $step++) $sum = ($sum * 31 + $step) & 0xffff;
    return $sum;
}

function light(int $sum): int {
    for ($step = 0; $step < 1000000; $step++) $sum = ($sum * 31 + $step) & 0xffff;
    return $sum;
}

for ($round = 0, $sum = 1; $round < 80; $round++) $sum = light(heavy($sum));
