// Prints the compiler's own account of its types, as shapes.c does.
#![allow(dead_code, non_upper_case_globals)]
use std::sync::atomic::AtomicU64;

struct Mixed { small: u8, big: u64, medium: u16, items: Vec<u32>, flag: bool, next: Option<u32>, pair: (u8, u32) }

enum Event { Quit, Key { code: u16, when: u64 }, Move { x: f64, y: f64, button: u8 } }

struct Record { key: u64, name: [u64; 15], hits: u64, note: [u64; 15] }

#[repr(align(64))]
struct Server { limit: u64, served: AtomicU64 }

static mut the_mixed: Mixed = Mixed { small: 0, big: 0, medium: 0, items: Vec::new(), flag: false, next: None, pair: (0, 0) };
static mut the_event: Event = Event::Move { x: 0.0, y: 0.0, button: 0 };
#[no_mangle]
static mut records: [Record; 1024] = [const { Record { key: 0, name: [0; 15], hits: 0, note: [0; 15] } }; 1024];
#[no_mangle]
static mut servers: [Server; 2] = [const { Server { limit: 0, served: AtomicU64::new(0) } }; 2];

fn object<T>(name: &str, value: &T) -> usize {
    println!("{} {:p} {}", name, value, std::mem::size_of::<T>());
    value as *const T as usize
}

fn member<T>(start: usize, path: &str, value: &T) {
    println!("\t{} {} {}", path, 8 * (value as *const T as usize - start), 8 * std::mem::size_of::<T>());
}

fn main() {
    let (mixed, event) = unsafe { (&*std::ptr::addr_of!(the_mixed), &*std::ptr::addr_of!(the_event)) };
    let start = object("Mixed", mixed);
    member(start, "small", &mixed.small);
    member(start, "big", &mixed.big);
    member(start, "medium", &mixed.medium);
    member(start, "items", &mixed.items);
    member(start, "flag", &mixed.flag);
    member(start, "next", &mixed.next);
    member(start, "pair.__0", &mixed.pair.0);
    member(start, "pair.__1", &mixed.pair.1);
    let start = object("Event", event);
    if let Event::Move { x, y, button } = event {
        member(start, "Move.x", x);
        member(start, "Move.y", y);
        member(start, "Move.button", button);
    }
    std::hint::black_box((std::ptr::addr_of!(records), std::ptr::addr_of!(servers)));
}
