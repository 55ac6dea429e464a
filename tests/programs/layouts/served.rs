// As served.c, in an Arc.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;

#[repr(align(16))]
struct Server { limit: AtomicU64, served: AtomicU64 }

extern "C" {
    fn sched_setaffinity(thread: i32, size: usize, set: *const u64) -> i32;
}

fn pin(argument: usize) {
    let cpu: usize = std::env::args().nth(argument).unwrap().parse().unwrap();
    let mut set = [0u64; 16];
    set[cpu / 64] = 1 << (cpu % 64);
    unsafe { sched_setaffinity(0, 128, set.as_ptr()) };
}

#[inline(never)]
fn check(server: &Server) {
    while server.limit.load(Relaxed) != 0 {}
}

#[inline(never)]
fn serve(server: &Server) {
    for _ in 0..100_000_000 {
        server.served.fetch_add(1, Relaxed);
    }
    server.limit.store(0, Relaxed);
}

fn main() {
    let server = Arc::new(Server { limit: AtomicU64::new(1), served: AtomicU64::new(0) });
    let other = server.clone();
    pin(1);
    let thread = std::thread::spawn(move || check(&other));
    pin(2);
    serve(&server);
    thread.join().unwrap();
}
