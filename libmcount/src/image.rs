//! The built runtime.

use crate::layout::{self, Directory};

/// The runtime's image. It runs as it is, at the start of the region.
pub const IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.so"));

/// Where things are in the image.
pub const DIRECTORY: Directory = {
    assert!(layout::DIRECTORY + size_of::<Directory>() <= IMAGE.len());
    assert!(IMAGE.len() <= layout::DETOURS);
    let bytes = IMAGE.split_at(layout::DIRECTORY).1;
    // SAFETY: the bytes are in the image, and any bytes are a valid `Directory`.
    unsafe { bytes.as_ptr().cast::<Directory>().read_unaligned() }
};
