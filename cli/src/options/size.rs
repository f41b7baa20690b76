//! Sizes as people type them.

use fntrace_tracer::RING_SIZES;

pub(crate) fn parse(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: Option<u32> = match unit {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        _ => None,
    };
    let number = number
        .trim_end()
        .parse::<f64>()
        .ok()
        .filter(|&number| number >= 0.0);
    let size = number
        .zip(scale)
        .map(|(number, scale)| (number * f64::from(scale)) as u64);
    size.ok_or("it is not a size\n  give a number of bytes, or one with k, m or g, such as 512k")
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
        assert_eq!(
            sizes,
            [4096, 128 << 10, 128 << 10, 3 << 19, 1 << 30].map(Ok)
        );
        assert!(
            ["", "k", "-1", "12q", "1e3", "nan"]
                .into_iter()
                .all(|text| parse(text).is_err())
        );
        assert!(parse_ring("0").is_err() && parse_ring("2g").is_err());
    }
}
