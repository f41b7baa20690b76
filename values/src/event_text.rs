//! The text of all the arguments or the result in one event.

use crate::captured::Captured;
use crate::quote;
use crate::render::Renderer;
use crate::signature::{Capture, Signature, Value};
use crate::types::Types;

impl Capture {
    fn shown(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().filter(|value| !value.hidden)
    }
}

/// In each method `bytes` are those of the event. If it has none, every value is `?`.
impl Signature {
    /// Appends the arguments of an entry, with commas between them and no brackets round them.
    pub fn write_arguments(&self, types: &Types, bytes: &[u8], out: &mut String) {
        let captured = Captured::new(&self.entry, bytes);
        for (index, value) in self.entry.shown().enumerate() {
            if index > 0 {
                out.push_str(", ");
            }
            Renderer::new(self, types, captured, out).value(value);
        }
    }

    /// The name and the text of each argument of an entry.
    pub fn arguments(&self, types: &Types, bytes: &[u8]) -> Vec<(String, String)> {
        let captured = Captured::new(&self.entry, bytes);
        let named = |value: &Value| {
            let (mut name, mut text) = (String::new(), String::new());
            quote::name(&value.name, &mut name);
            Renderer::new(self, types, captured, &mut text).value(value);
            (name, text)
        };
        self.entry.shown().map(named).collect()
    }

    /// The result in a return, unless the function has none or it was not asked for.
    pub fn result(&self, types: &Types, bytes: &[u8]) -> Option<String> {
        let value = self.exit.shown().next()?;
        let mut text = String::new();
        Renderer::new(self, types, Captured::new(&self.exit, bytes), &mut text).value(value);
        Some(text)
    }
}
