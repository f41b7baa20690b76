//! Sizes as people type them.

use fntrace_tracer::RING_SIZES;

const NO_SIZE: &str =
    "it is not a size\n  give a number of bytes, or one with k, m or g, such as 512k";

pub(super) fn parse(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: u32 = match unit {
        "" | "b" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        _ => return Err(NO_SIZE),
    };
    match number.trim_end().parse::<f64>() {
        Ok(number) if number >= 0.0 => Ok((number * f64::from(scale)) as u64),
        _ => Err(NO_SIZE),
    }
}

/// Reads the size of a thread's buffer. The tracer raises a smaller one than 16 KiB, which does no harm.
pub(crate) fn parse_ring(text: &str) -> Result<u64, &'static str> {
    match parse(text)? {
        size if size == 0 || size > *RING_SIZES.end() => {
            Err("it is out of range\n  give a size from 16k to 1g")
        }
        size => Ok(size),
    }
}

/// Reads how much of a recording to keep.
pub(crate) fn parse_limit(text: &str) -> Result<u64, &'static str> {
    let size = Some(parse(text)?).filter(|&size| size >= 64 << 10);
    size.ok_or("it is too small to hold a chunk of events\n  give 64k or more, such as 64m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_binary_and_loosely_spelt() {
        let sizes = ["4096", "128k", "128 KB", "1.5MiB", " 1G "].map(parse);
        let expected = [4096, 128 << 10, 128 << 10, 3 << 19, 1 << 30];
        assert_eq!(sizes, expected.map(Ok));
        let refused = ["", "k", "-1", "12q", "1e3", "nan"].map(parse);
        assert!(refused.iter().all(Result::is_err));
        assert!(parse_ring("0").is_err() && parse_ring("2g").is_err());
    }
}
