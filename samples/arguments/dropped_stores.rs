// what: Passes objects of which the callee reads only a part, so that LLVM may not store the rest.
// build: rustc -O -g {src} -o {out}
// flags: -a -P ^dropped_stores:: --no-libcall
// replay: --no-args
use std::hint::black_box;

struct Borrowed<'a> {
    id: u64,
    counts: &'a [u64],
}

struct Owned {
    id: u64,
    name: String,
}

struct Order {
    id: u64,
    count: u64,
    price: u64,
}

#[inline(never)]
fn borrowed(value: &Borrowed) -> u64 {
    value.id + value.counts.len() as u64
}

#[inline(never)]
fn owned(value: &Owned) -> u64 {
    value.id + value.name.len() as u64 + value.name.capacity() as u64
}

#[inline(never)]
fn printed(value: &Owned) -> u64 {
    value.id + 2 * value.name.len() as u64 + value.name.capacity() as u64
}

#[inline(never)]
fn reset(order: &mut Order) -> u64 {
    order.count = 0;
    order.id + order.price
}

fn main() {
    let id = black_box(1);
    let (counts, name) = (&[id, 5, 100], String::from("pear"));
    assert_eq!(borrowed(&Borrowed { id, counts }), 4);
    assert_eq!(owned(&Owned { id, name }), 9);

    let name = String::from("plum");
    let value = Owned { id, name };
    assert_eq!(printed(&value), 13);
    println!("{}", value.name);

    let (count, price) = (5, 100);
    let mut order = Order { id, count, price };
    assert_eq!(reset(&mut order), 101);
    black_box(&order);
}
