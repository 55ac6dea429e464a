// Two counters side by side, for test_hints.py, which puts the advice where the mark is. Prints their addresses.
use std::sync::atomic::{AtomicU64, Ordering};

/*ALIGN*/
struct Counter(AtomicU64);

static COUNTERS: [Counter; 2] = [Counter(AtomicU64::new(0)), Counter(AtomicU64::new(0))];

#[inline(never)]
fn work(rounds: u64) {
    for round in 0..rounds {
        COUNTERS[0].0.store(round, Ordering::Relaxed);
    }
    /*EXIT*/
}

fn main() {
    work(std::env::args().nth(1).map_or(0, |word| word.parse().unwrap()));
    println!("{:p} {:p}", &COUNTERS[0], &COUNTERS[1]);
}
