<?php
// Spends three times as long in heavy() as in light(), for argv[1] seconds of CPU time.
// A comment gives a line its name.
namespace Shop;

class Till {
    static function heavy(int $sum): int {
        for ($step = 0; $step < 1200000; $step++) $sum = ($sum * 31 + $step) & 0xffff; // heavy
        return $sum;
    }

    static function light(int $sum): int {
        for ($step = 0; $step < 400000; $step++) $sum = ($sum * 31 + $step) & 0xffff; // light
        return $sum;
    }
}

function cpu_time(): float {
    $usage = getrusage();
    return $usage["ru_utime.tv_sec"] + $usage["ru_utime.tv_usec"] / 1e6;
}

function run(float $seconds) {
    for ($end = cpu_time() + $seconds, $sum = 1; cpu_time() < $end;) {
        $sum = Till::heavy($sum); // run-heavy
        $sum = Till::light($sum); // run-light
    }
}

echo "started\n";
run((float) ($argv[1] ?? $_SERVER["QUERY_STRING"] ?? 1)); // main-run
