//! Colours: a family for each kind of code, a hue for each crate or namespace, a shade for each name.

use fntrace_format::{FrameKind, Function};

const STANDARD: [&str; 5] = ["std", "core", "alloc", "__gnu_cxx", "__cxxabiv1"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Program,
    Own,
    Standard,
    LibraryCall,
}

impl Kind {
    pub(super) fn of(name: &str, function: Option<&Function>) -> Self {
        if function.is_some_and(|function| function.kind.is_library_call()) {
            Self::LibraryCall
        } else if function.is_some_and(|function| function.kind == FrameKind::Hooks) {
            Self::Program
        } else if name.contains("::") && STANDARD.contains(&namespace(name)) {
            Self::Standard
        } else {
            Self::Own
        }
    }
}

/// The same name has the same colour in every graph.
pub(super) fn color(kind: Kind, name: &str) -> String {
    let (hue, shade) = (scatter(namespace(name)), scatter(name));
    match kind {
        Kind::Program => hex(220.0, 0.12, 0.86),
        Kind::Own => hex(4.0 + 38.0 * hue + 6.0 * shade, 0.92, 0.65 + 0.09 * shade),
        Kind::Standard => hex(88.0 + 24.0 * hue, 0.36, 0.69 + 0.09 * shade),
        Kind::LibraryCall => hex(198.0 + 14.0 * hue, 0.66, 0.70 + 0.08 * shade),
    }
}

/// A colour and its meaning, for each kind that is used.
pub(super) fn legend(
    is_used: impl Fn(Kind) -> bool,
) -> impl Iterator<Item = (String, &'static str)> {
    let kinds = [
        (Kind::Own, "program code"),
        (Kind::Standard, "standard library"),
        (Kind::LibraryCall, "library call"),
    ];
    (kinds.into_iter())
        .filter(move |&(kind, _)| is_used(kind))
        .map(|(kind, text)| (color(kind, text), text))
}

fn namespace(name: &str) -> &str {
    let name = name.trim_start_matches(['<', '&']);
    name.split("::").next().unwrap_or(name)
}

/// A number from 0 to 1 that depends on the text alone: its FNV-1a hash, stirred.
fn scatter(text: &str) -> f64 {
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let hash = text.bytes().fold(0x811c_9dc5, step);
    f64::from(hash.wrapping_mul(0x9e37_79b9)) / f64::from(u32::MAX)
}

/// Not every program that draws SVG knows `hsl()`.
fn hex(hue: f64, saturation: f64, lightness: f64) -> String {
    let reach = saturation * lightness.min(1.0 - lightness);
    let [red, green, blue] = [0.0, 8.0, 4.0].map(|turn: f64| {
        let sector = (turn + hue / 30.0) % 12.0;
        let level = (sector - 3.0).min(9.0 - sector).clamp(-1.0, 1.0);
        (255.0 * (lightness - reach * level)).round() as u8
    });
    format!("#{red:02x}{green:02x}{blue:02x}")
}
