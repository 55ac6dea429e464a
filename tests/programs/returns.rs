// Calls that return, and calls that a panic unwinds.
use std::hint::black_box;

#[inline(never)]
fn halve(round: u32) -> u32 {
    if round % 4 == 0 {
        std::panic::resume_unwind(Box::new(round));
    }
    black_box(round % 2)
}

fn main() {
    for round in 0..200 {
        black_box(std::panic::catch_unwind(|| halve(black_box(round))).is_ok());
    }
}
