//! The built runtime.

use crate::layout::{self, Directory};

/// The runtime's image. It runs as it is, at the start of the region.
pub const IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.so"));

/// Where things are in the image.
pub const DIRECTORY: Directory = {
    assert!(layout::DIRECTORY + size_of::<Directory>() <= IMAGE.len());
    assert!(IMAGE.len() <= layout::DETOURS);
    // SAFETY: the bytes are in the image, and any bytes are a valid `Directory`.
    unsafe {
        IMAGE
            .as_ptr()
            .add(layout::DIRECTORY)
            .cast::<Directory>()
            .read_unaligned()
    }
};
