<?php
// Spends some hundredths of a second in each scene. A comment gives a line its name.
namespace Shop;

function cpu_time() {
    $usage = getrusage();
    return ($usage["ru_utime.tv_sec"] * 1e6 + $usage["ru_utime.tv_usec"]) / 1e3;
}

function spin($milliseconds = 30) {
    for ($end = cpu_time() + $milliseconds; cpu_time() < $end;)
        for ($step = 0, $sum = 1; $step < 50000; $step++) $sum = ($sum * 31 + $step) & 0xffff;
}

function sorting() {
    $items = [2, 1];
    $order = function ($a, $b) { // closure
        spin(); // compare
        return $a <=> $b;
    };
    usort($items, $order); // usort
}

function matching() {
    $text = str_repeat("ab", 200000);
    for ($end = cpu_time() + 50; cpu_time() < $end;)
        \preg_match('/(a|b)[c-x]/', $text); // preg_match
}

function leaf() {
    yield 1;
    spin(); // leaf
    debug_backtrace();
    traced(); // leaf-traced
}

function traced() {
    spin();
}

function branch() {
    yield from leaf(); // branch
}

function trunk() {
    yield from branch(); // trunk
}

function generating() {
    foreach (trunk() as $value); // foreach
}

function in_fiber() {
    \Fiber::suspend();
    spin(); // in_fiber
}

function resuming($fiber) {
    $fiber->resume();
}

function deep($left) {
    return $left ? deep($left - 1) + 1 : spin(20); // deep
}

function too_deep($left) {
    return $left ? too_deep($left - 1) + 1 : spin(20);
}

function mapping($left) {
    return $left ? array_map('Shop\mapping', [$left - 1]) : spin(); // array_map
}

trait Counts {
    static function count() {
        spin();
    }
}

class Shelf {
    use Counts;
}

function waiting() {
    usleep(80000); // usleep
}

usleep(50000);
sorting(); // main-sorting
matching(); // main-matching
generating(); // main-generating
if (class_exists('Fiber')) {
    $fiber = new \Fiber('Shop\in_fiber');
    $fiber->start();
    resuming($fiber);
}
deep(3000); // main-deep
too_deep(20000);
mapping(300); // main-mapping
Shelf::count();
(new class { function größe() { spin(); } })->größe();
eval('function evaluated() { \Shop\spin(); } evaluated();'); // main-eval
waiting(); // main-waiting
