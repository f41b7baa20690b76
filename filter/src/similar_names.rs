//! "Did you mean": finds the names that are close to a mistyped one.

const MAX_SUGGESTIONS: usize = 3;

/// The few of `names` that are closest to `typed`, the closest first.
pub fn similar_names<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.trim_matches(['^', '$', '*', '.']).to_lowercase();
    let length = typed.chars().count();
    let allowed = length.div_ceil(4).min(4);
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let last_part = name.rsplit("::").next().unwrap_or_default();
        let edits = [&name, last_part]
            .into_iter()
            .filter(|spelling| spelling.chars().count().abs_diff(length) <= allowed)
            .map(|spelling| strsim::osa_distance(spelling, &typed))
            .min();
        let close = edits.filter(|&edits| edits <= allowed && edits < length);
        close.or((length >= 3 && name.contains(&typed)).then_some(allowed + 1))
    };
    let mut found: Vec<_> = (names.into_iter())
        .filter_map(|name| Some((distance(name)?, name.len(), name)))
        .collect();
    found.sort_unstable();
    found.dedup();
    found.truncate(MAX_SUGGESTIONS);
    found.into_iter().map(|(.., name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::similar_names;

    #[test]
    fn typos_and_missing_paths_are_forgiven() {
        let names = ["main", "app::parse_line", "parse_file", "f", "Parser::new"];
        assert_eq!(similar_names("mian", names), ["main"]);
        assert_eq!(
            similar_names("parse_line", names),
            ["app::parse_line", "parse_file"]
        );
        assert_eq!(similar_names("^parser", names), ["Parser::new"]);
        assert_eq!(similar_names("x", names), [""; 0]);
    }
}
