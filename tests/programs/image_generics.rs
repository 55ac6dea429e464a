// Generic code, closures and trait methods, for their names and their inlining.
use std::collections::BTreeMap;

#[inline(never)]
fn tally<I: Iterator<Item = String>>(words: I) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    words.for_each(|word| *counts.entry(word).or_insert(0) += 1);
    counts
}

fn main() {
    println!("{:?}", tally(std::env::args()));
}
