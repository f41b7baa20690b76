// what: everyday Rust: iterators, maps, trait objects, formatting, sorting and a recursive type
// build: rustc --edition 2021 -g {src} -o {out}
use std::collections::BTreeMap;
use std::fmt::{self, Display};
enum Tree {
    Leaf(String),
    Pair(Box<Tree>, Box<Tree>),
}
impl Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Tree::Leaf(word) => write!(f, "{word:>4}"),
            Tree::Pair(left, right) => write!(f, "({left} {right})"),
        }
    }
}
fn balance(words: &[String]) -> Tree {
    match words {
        [word] => Tree::Leaf(word.clone()),
        _ => {
            let (left, right) = words.split_at(words.len() / 2);
            Tree::Pair(Box::new(balance(left)), Box::new(balance(right)))
        }
    }
}
fn main() {
    let spellings: Vec<Box<dyn Fn(u32) -> String>> = vec![
        Box::new(|n| format!("{n:x}")),
        Box::new(|n| n.to_string()),
        Box::new(|n| format!("{:.1}", n as f32 / 3.0)),
    ];
    let mut words: Vec<_> = (0..300)
        .map(|n| spellings[n as usize % 3](n * 7919 % 257))
        .collect();
    words.sort();
    let mut lengths = BTreeMap::new();
    for word in balance(&words)
        .to_string()
        .split(['(', ')', ' '])
        .filter(|word| !word.is_empty())
    {
        *lengths.entry(word.to_uppercase()).or_insert(0) += word.len();
    }
    println!("{} {:?}", lengths.len(), lengths.first_key_value());
}
