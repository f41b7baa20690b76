//! Parses a log of JSON events, and sums up those whose messages match a regular expression.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Value, json};

fn event(number: u64) -> String {
    let (user, code) = (number * 7919 % 1000, 200 + number % 7 * 50);
    let message = format!(
        "GET /shop/item/{number} by user{user}@example.org answered {code} in {} ms",
        number % 90
    );
    json!({"id": number, "tags": ["web", "eu"], "load": number as f64 / 7.0, "message": message})
        .to_string()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let log = Vec::from_iter((0..20_000).map(event));
    let failure = Regex::new(r"by (\w+)@[a-z.]+ answered [45]\d\d in (\d+) ms")?;
    let mut waited = BTreeMap::<String, u64>::new();
    for line in log.iter().cycle().take(1_500_000) {
        let event: Value = serde_json::from_str(line)?;
        if let Some(found) = event["message"]
            .as_str()
            .and_then(|text| failure.captures(text))
        {
            *waited.entry(found[1].to_owned()).or_default() += found[2].parse::<u64>()?;
        }
    }
    println!(
        "{} users waited {} ms",
        waited.len(),
        waited.values().sum::<u64>()
    );
    Ok(())
}
