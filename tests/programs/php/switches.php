<?php
// Switches between fibers, throws and evaluates code, for ever. A comment gives a line its name.
function worker() {
    while (true) Fiber::suspend(); // suspend
}

function one($fiber) {
    $fiber->resume(); // one
}

function two($fiber) {
    $fiber->resume(); // two
}

function thrower($error) {
    throw $error;
}

function run() {
    $fiber = new Fiber("worker");
    $fiber->start();
    for ($round = 0, $error = new Exception(); true; $round++) {
        one($fiber); // run-one
        two($fiber); // run-two
        try {
            thrower($error); // run-throw
        } catch (Exception) {
        }
        eval("return 1;"); // run-eval
        if ($round === 3000) echo "warm\n";
    }
}

run(); // main-run
