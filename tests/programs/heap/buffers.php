<?php
function keep() {
    return array_map(fn($i) => str_repeat("x", 5000000 + $i), range(1, 4));
}

$kept = keep();
