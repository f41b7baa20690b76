// what: Passes enums whose negative tags DWARF writes in fewer bytes than they have.
// build: rustc -g {src} -o {out}
// flags: -a -P ^tags:: --no-libcall
// replay: --no-args
use std::hint::black_box;

#[repr(i16)]
enum Short {
    Below(u8) = -2,
    Above(u8) = 254,
    Far = -200,
}

#[repr(i64)]
enum Long {
    Byte(u8) = -1,
    Word(u8) = -70_000,
    Large(u8) = 0xffff_ffff,
}

#[repr(u16)]
enum Unsigned {
    Low(u8) = 254,
    High(u8) = 0xfffe,
}

#[inline(never)]
fn show(short: &Short, long: &Long, unsigned: &Unsigned) {
    let (Long::Byte(middle) | Long::Word(middle) | Long::Large(middle)) = long;
    let (Unsigned::Low(last) | Unsigned::High(last)) = unsigned;
    match short {
        Short::Below(first) | Short::Above(first) => println!("{first} {middle} {last}"),
        Short::Far => println!("{middle} {last}"),
    }
}

fn main() {
    let show = black_box(show as fn(&Short, &Long, &Unsigned));
    show(&Short::Below(1), &Long::Byte(2), &Unsigned::Low(3));
    show(&Short::Above(4), &Long::Word(5), &Unsigned::High(6));
    show(&Short::Far, &Long::Large(7), &Unsigned::Low(8));
}
