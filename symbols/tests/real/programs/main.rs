use std::hint::black_box;
struct Shape(Vec<u32>);
impl Shape {
    #[inline(never)]
    fn perimeter(&self) -> u32 { // defines main::Shape::perimeter
        self.0.iter().sum()
    }
}
#[inline(never)]
fn starts_inlined(n: u32) -> u32 { // defines main::starts_inlined
    n.rotate_left(3)
}
fn main() { // defines main::main
    let shape = Shape(vec![starts_inlined(black_box(1)); black_box(4)]);
    println!("{}", black_box(&shape).perimeter());
}
