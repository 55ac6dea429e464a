#[inline(never)]
#[no_mangle]
fn leak_vectors() {
    for _ in 0..2000 {
        Box::leak(Box::new(Vec::<u8>::with_capacity(976)));
    }
}

#[inline(never)]
#[no_mangle]
fn drop_vectors() {
    for _ in 0..3000 {
        let zeroes = vec![0u8; 1000];
        unsafe { std::ptr::read_volatile(zeroes.as_ptr()) };
    }
}

fn main() {
    leak_vectors();
    drop_vectors();
}
