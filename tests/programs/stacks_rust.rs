// Spins under a known stack that holds an inlined call.
use std::os::raw::c_long;
use std::ptr::{read_volatile, write_volatile};

extern "C" {
    fn clock() -> c_long;
}

#[inline(never)]
fn leaf(sum: &mut u64) {
    while unsafe { clock() } < 150_000 {
        let mut step = 0;
        while step < 200_000 {
            step += 1;
            unsafe { write_volatile(sum, step) };
        }
    }
}

#[inline(always)]
fn inlined(sum: &mut u64) {
    leaf(sum);
    unsafe { write_volatile(sum, 1) };
}

#[inline(never)]
fn outer(sum: &mut u64) {
    inlined(sum);
    unsafe { write_volatile(sum, 2) };
}

fn main() {
    let mut sum = 0;
    outer(&mut sum);
    unsafe { read_volatile(&sum) };
}
