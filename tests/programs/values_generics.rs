// Calls the instances of generic methods with known arguments.
use std::hint::black_box;

struct Cache<K>(K);

trait Evict {
    fn evict(&self, count: u16) -> usize;
}

impl<K> Cache<K> {
    #[inline(never)]
    fn find(&self, limit: u16) -> usize {
        limit as usize + std::mem::size_of::<K>()
    }
}

impl<K> Evict for Cache<K> {
    #[inline(never)]
    fn evict(&self, count: u16) -> usize {
        count as usize * std::mem::size_of::<K>()
    }
}

fn main() {
    black_box(Cache(0u8).find(1) + Cache(0u64).find(2) + Cache(0u8).evict(3) + Cache(0u64).evict(4));
}
