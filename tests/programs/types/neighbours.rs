// Two threads that count in neighbouring elements of a Vec, until both have seen the other move often enough.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;

struct Worker {
    hits: AtomicU64,
}

extern "C" {
    fn sched_getaffinity(pid: i32, size: usize, mask: *mut [u64; 16]) -> i32;
    fn sched_setaffinity(pid: i32, size: usize, mask: *const [u64; 16]) -> i32;
}

static DONE: AtomicU64 = AtomicU64::new(0);

fn pin(index: usize) {
    let (mut allowed, mut one) = ([0u64; 16], [0u64; 16]);
    unsafe { sched_getaffinity(0, 128, &mut allowed) };
    let cpu = (0..1024).filter(|cpu| allowed[cpu / 64] >> (cpu % 64) & 1 == 1).nth(index).unwrap();
    one[cpu / 64] = 1 << (cpu % 64);
    unsafe { sched_setaffinity(0, 128, &one) };
}

fn main() {
    let workers: Arc<Vec<Worker>> = Arc::new((0..2).map(|_| Worker { hits: AtomicU64::new(0) }).collect());
    let threads: Vec<_> = (0..2)
        .map(|index| {
            let workers = Arc::clone(&workers);
            std::thread::spawn(move || {
                let (mut seen, mut meetings) = (0, 0);
                pin(index);
                while meetings < 100 && DONE.load(Relaxed) == 0 {
                    for _ in 0..20000 {
                        workers[index].hits.fetch_add(1, Relaxed);
                    }
                    let other = workers[1 - index].hits.load(Relaxed);
                    meetings += (other != seen) as u32;
                    seen = other;
                }
                DONE.store(1, Relaxed);
            })
        })
        .collect();
    for thread in threads {
        thread.join().unwrap();
    }
}
