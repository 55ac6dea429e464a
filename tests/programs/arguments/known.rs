//! Calls each function once with every i below 12. tests/analysis/test_values_memory.py has the same sums.
use std::hint::black_box;

pub struct Point {
    pub x: i32,
    pub y: f32,
}

pub struct Request {
    pub path: String,
    pub len: i64,
    pub user: Option<&'static str>,
    pub points: Vec<Point>,
}

pub enum Shape {
    Empty,
    Circle(f64),
    Rect { w: u32, h: u32 },
}

const NAMES: [&str; 3] = ["/etc/hosts", "", "naïve \"x\"\n"];

#[inline(never)]
pub fn serve<'a>(name: &str, owned: String, numbers: &[u16], r: &'a Request) -> &'a str {
    black_box((name, owned, numbers));
    &black_box(r).path
}

#[inline(never)]
pub fn scale(factor: f64, limit: Option<u32>, bias: f32) -> f64 {
    black_box(factor) * f64::from(black_box(limit).unwrap_or(1)) + f64::from(black_box(bias))
}

#[inline(never)]
pub fn shift(from: (f64, f64), by: Option<f64>) -> (f64, f64) {
    black_box((from.0 + by.unwrap_or(0.0), from.1))
}

#[inline(never)]
pub fn find(i: usize) -> Option<u32> {
    black_box(if i > 0 { Some(i as u32 * 10) } else { None })
}

#[inline(never)]
pub fn label(shape: &Shape) -> Result<String, u8> {
    match black_box(shape) {
        Shape::Empty => Err(3),
        Shape::Circle(r) => Ok(format!("circle {r}")),
        Shape::Rect { w, h } => Ok(format!("{w} by {h}")),
    }
}

fn main() {
    for i in (0..12).map(black_box) {
        let name = NAMES[i % 3];
        let points = (0..3).map(|_| Point { x: i as i32 % 3, y: 0.5 }).collect();
        let r = Request { path: name.into(), len: 100 * (i as i64 % 4), user: (i % 2 == 1).then_some("ann"), points };
        let shapes = [Shape::Empty, Shape::Circle(1.5), Shape::Rect { w: 2, h: 3 }];

        black_box(serve(name, name.into(), black_box(&[1, 2, 3][..i % 3]), &r));
        black_box(scale((i % 2) as f64 + 0.5, (i % 3 > 0).then_some(i as u32 % 3), black_box(0.25)));
        black_box(shift(black_box((1.5, 2.0)), (i % 2 == 1).then_some(black_box(4.0))));
        black_box(find(i % 3));
        black_box(label(&shapes[i % 3]).is_ok());
    }
}
