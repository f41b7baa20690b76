// what: Passes enums whose negative tags DWARF writes in fewer bytes than they have.
// build: rustc -g {src} -o {out}
// flags: -a -P ^tags:: --no-libcall
// replay: --no-args
use std::hint::black_box;

#[derive(Debug)]
#[repr(i16)]
enum Short {
    Below(u8) = -2,
    Above(u8) = 254,
    Far = -200,
}

#[derive(Debug)]
#[repr(i64)]
enum Long {
    Byte(u8) = -1,
    Word(u8) = -70_000,
    Large(u8) = 0xffff_ffff,
}

#[derive(Debug)]
#[repr(u16)]
enum Unsigned {
    Low(u8) = 254,
    High(u8) = 0xfffe,
}

#[inline(never)]
fn show(short: &Short, long: &Long, unsigned: &Unsigned) {
    println!("tags::show({short:?}, {long:?}, {unsigned:?})");
}

fn main() {
    let show = black_box(show as fn(&Short, &Long, &Unsigned));
    show(&Short::Below(1), &Long::Byte(2), &Unsigned::Low(3));
    show(&Short::Above(4), &Long::Word(5), &Unsigned::High(6));
    show(&Short::Far, &Long::Large(7), &Unsigned::Low(8));
}
