// what: Passes the everyday types of Rust.
// build: rustc -g {src} -o {out}
// flags: -a -P ^shop:: --no-libcall
// replay: --no-args
use std::borrow::Cow;
use std::hint::black_box;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Debug)]
enum Error {
    NotFound,
    TooFew { left: u32 },
}

#[derive(Clone, Debug)]
struct Item {
    name: String,
    count: u32,
    price: f64,
}

#[inline(never)]
fn find(name: &str, least: Option<u32>) -> Result<Item, Error> {
    match (name, least) {
        ("apple", Some(8..)) => Err(Error::TooFew { left: black_box(7) }),
        ("apple", _) => Ok(Item {
            name: name.to_owned(),
            count: 7,
            price: 0.25,
        }),
        _ => Err(Error::NotFound),
    }
}

#[inline(never)]
fn total(items: &[Item], discount: (f32, bool)) -> f64 {
    let sum: f64 = items.iter().map(|it| f64::from(it.count) * it.price).sum();
    sum * f64::from(if discount.1 { discount.0 } else { 1.0 })
}

#[inline(never)]
fn label(
    path: &Path,
    note: Cow<str>,
    shared: Rc<u8>,
    tag: Arc<str>,
    format: fn(u8) -> char,
) -> char {
    black_box((path, note, tag));
    format(*shared)
}

#[inline(never)]
fn letter(code: u8) -> char {
    code.into()
}

fn main() {
    let apple = find(black_box("apple"), black_box(None)).unwrap();
    println!("{:?}", find(black_box("pear"), black_box(Some(3))));
    let too_many = find(black_box("apple"), black_box(Some(9)));
    assert!(matches!(too_many, Err(Error::TooFew { left: 7 })) && apple.name.len() == 5);
    println!("{}", total(black_box(&[apple]), black_box((0.5, true))));
    let (path, note) = black_box((Path::new("/tmp/a"), Cow::from("tab\there")));
    println!(
        "{}",
        label(
            path,
            note,
            black_box(Rc::new(65)),
            black_box("é".into()),
            black_box(letter)
        )
    );
}
