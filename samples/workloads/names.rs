// what: has generic, trait and closure names, and calls C++ code, so that one program holds several mangling schemes
// build: g++ -O0 -fno-exceptions -c "$(dirname {src})/names.cpp" -o {dir}/cxx.o
// build: rustc --edition 2021 {src} -C link-arg={dir}/cxx.o -o {out}
// calls: names::shapes::largest=2 geometry::Box::volume=2 geometry::scale=2
// inside: names::shapes::largest=names::main geometry::Box::volume=from_cxx geometry::scale=from_cxx
mod shapes {
    pub trait Area {
        fn area(&self) -> u32;
    }
    pub struct Square(pub u32);
    impl Area for Square {
        fn area(&self) -> u32 {
            self.0 * self.0
        }
    }
    pub fn largest<T: PartialOrd>(a: T, b: T) -> T {
        if a > b { a } else { b }
    }
}
extern "C" {
    fn from_cxx(v: i32) -> i32;
}
fn main() {
    use shapes::{Area, Square, largest};
    // SAFETY: from_cxx only does arithmetic.
    let volume = unsafe { from_cxx(3) };
    println!(
        "{} {} {volume}",
        largest(Square(3).area(), 4),
        largest(1.5, 2.5)
    );
}
