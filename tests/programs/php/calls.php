<?php
// Short calls of every kind, for ever or for argv[1] rounds. A comment gives a line its name in the tests.
namespace Shop;

class Cart {
    public $items = [3, 1, 2];

    function total($sum) {
        $sum = add($sum, 1); // total-add
        $sum += $this->missing; // total-get
        return $this->absent($sum); // total-call
    }

    function __get($name) {
        return add(1, 2); // get-add
    }

    function __call($name, $arguments) {
        return $arguments[0] & 255;
    }
}

class Receipt {
    function __destruct() {
        add(3, 4); // destruct-add
    }
}

function add($a, $b) {
    $sum = $a + $b;
    return $sum;
}

function sorted($items) {
    $order = function ($a, $b) { // closure
        return add($a, -$b); // closure-add
    };
    usort($items, $order); // sorted-usort
    return $items[0];
}

function inner() {
    yield add(1, 1); // inner-first
    yield add(2, 2); // inner-second
}

function middle() {
    yield from inner(); // middle-from
}

function outer() {
    yield from middle(); // outer-from
    yield 5;
}

function first_reader($values) {
    return $values->current(); // first-current
}

function second_reader($values) {
    $sum = 0;
    foreach ($values as $value) $sum += $value; // second-foreach
    return $sum;
}

function paid() {
    $receipt = new Receipt();
    $receipt = null; // paid-free
    return \strlen(\str_repeat("x", 3)); // paid-repeat
}

function round_trip($cart, $sum) {
    $sum = $cart->total($sum); // trip-total
    $sum += sorted($cart->items); // trip-sorted
    $values = outer(); // trip-outer
    $sum += first_reader($values); // trip-first
    $sum += second_reader($values); // trip-second
    return $sum + paid(); // trip-paid
}

function run($rounds) {
    for ($cart = new Cart(), $round = 0, $sum = 0; $round != $rounds; $round++) {
        $sum = round_trip($cart, $sum); // run-trip
        if ($round == 3000) echo "warm\n";
    }
}

run($argv[1] ?? -1); // main-run
