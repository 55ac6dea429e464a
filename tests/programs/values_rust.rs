// Calls a function ten times with known arguments.
use std::hint::black_box;

#[derive(Clone, Copy)]
enum Level {
    Low,
    High,
}

mod codec {
    #[inline(never)]
    pub fn encode(width: u16, text: &str, level: crate::Level, shift: i8) -> usize {
        width as usize + text.len() + text.as_ptr() as usize % 2 + level as usize + shift.unsigned_abs() as usize
    }
}

fn main() {
    for i in 0..10 {
        let level = if i < 7 { Level::High } else { Level::Low };
        black_box(codec::encode(black_box(640), black_box("hello"), black_box(level), black_box(-3)));
    }
}
