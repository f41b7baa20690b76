//! A function's machine code.

#[derive(Clone, Copy)]
pub(crate) struct Body<'a> {
    pub(crate) code: &'a [u8],
    pub(crate) entry: u64,
    /// Whether its name says that the optimiser made it from another function.
    pub(crate) is_clone: bool,
}
