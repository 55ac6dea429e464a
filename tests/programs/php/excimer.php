<?php
// For auto_prepend_file: has Excimer sample the script, and writes the stacks to excimer.json.
$excimer = new ExcimerProfiler();
$excimer->setPeriod(0.001);
$excimer->setEventType(EXCIMER_REAL);
$excimer->start();
register_shutdown_function(function () use ($excimer) {
    $excimer->stop();
    $stacks = [];
    foreach ($excimer->getLog() as $entry) {
        $names = array_map(fn($frame) => (isset($frame["class"]) ? "{$frame["class"]}::" : "") .
            ($frame["function"] ?? "{main}"), $entry->getTrace());
        $stacks[] = [$entry->getEventCount(), $names];
    }
    file_put_contents("excimer.json", json_encode($stacks));
});
