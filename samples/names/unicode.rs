// what: functions whose names are not ASCII
// build: rustc --edition 2021 {src} -o {out}
// calls: unicode::größe=1 unicode::数学::平方=2
#![allow(uncommon_codepoints, mixed_script_confusables)]

fn größe(x: u32) -> u32 {
    x + 1
}

mod 数学 {
    pub fn 平方<T: std::ops::Mul<Output = T> + Copy>(x: T) -> T {
        x * x
    }
}

fn main() {
    println!("{} {}", 数学::平方(größe(1)), 数学::平方(1.5));
}
