//! Parses records, keeping what is understood of those that a later release has added to.
//!
//! serde skips an unknown field, but gives up a whole record for an unknown variant. A new kind of
//! type must not cost an older reader the types beside it, nor a new language a function's name.

use std::collections::HashMap;

use fntrace_values::{Role, Signature};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{Record, Status, Wait};
use crate::read::unknown_variant::has_unknown_variant;

/// What one JSON line turns out to be.
#[derive(Debug, PartialEq)]
pub(crate) enum Line {
    Known(Record),
    /// It has a key or a variant that a later release added. The record holds the rest, if any.
    Later(Option<Record>),
    Malformed,
}

pub(crate) fn parse(line: &[u8]) -> Line {
    if let Ok(record) = serde_json::from_slice(line) {
        return Line::Known(record);
    }
    match serde_json::from_slice(line) {
        Ok(json) if has_unknown_variant::<Record>(&json) => {
            Line::Later(without_unknown_variants(line, json))
        }
        _ => Line::Malformed,
    }
}

fn without_unknown_variants(line: &[u8], mut record: Value) -> Option<Record> {
    let (key, content) = record.as_object_mut()?.iter_mut().next()?;
    match key.as_str() {
        "types" => return known_types(line),
        "function" => {
            clear_if_unknown::<Signature>(content, "signature");
            clear_if_unknown::<Wait>(content, "wait");
        }
        "futures" => clear_if_unknown::<Role>(content, "role"),
        "task_end" | "end" => clear_if_unknown::<Status>(content, "status"),
        _ => return None,
    }
    // Parsing the `Value` itself would compile a second parser for every kind of record.
    serde_json::from_slice(record.to_string().as_bytes()).ok()
}

/// Works on the raw text, because a `Value` would turn a tag of more than 64 bits into a float.
fn known_types(line: &[u8]) -> Option<Record> {
    let record: HashMap<String, Vec<&RawValue>> = serde_json::from_slice(line).ok()?;
    let pairs = record.get("types")?.iter();
    let known = pairs.filter_map(|pair| serde_json::from_slice(pair.get().as_bytes()).ok());
    Some(Record::Types(known.collect()))
}

fn clear_if_unknown<T: DeserializeOwned>(object: &mut Value, field: &str) {
    if let Some(value) = object.get_mut(field)
        && has_unknown_variant::<T>(value)
    {
        *value = Value::Null;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_reads_as(later: &str, known: &str) {
        let known = serde_json::from_str(known).unwrap();
        assert_eq!(parse(later.as_bytes()), Line::Later(Some(known)));
    }

    #[test]
    fn an_unknown_key_is_an_addition_and_a_broken_record_is_not() {
        assert_eq!(parse(br#"{"gpu":{"id":0}}"#), Line::Later(None));
        for broken in [
            r#"{"task_name":{"task":0}}"#,
            r#"{"task_name":{"task":"unknown variant","name":""}}"#,
            r#"{"types":[[0,{"float":"8"}]]}"#,
            r#"{"notice":"cut"#,
            "{}",
        ] {
            assert_eq!(parse(broken.as_bytes()), Line::Malformed, "{broken}");
        }
    }

    #[test]
    fn an_unknown_role_spares_the_types_that_it_brings() {
        let record =
            r#"{"futures":{"function":1,"role":ROLE,"table":0,"types":[[3,{"name":"f"}]]}}"#;
        let with = |role| record.replace("ROLE", role);
        assert_reads_as(&with(r#""hibernate""#), &with("null"));
    }

    #[test]
    fn an_unknown_type_spares_those_beside_it() {
        assert_reads_as(
            r#"{"types":[[0,"bool"],[1,{"map":[0,0]}],[2,{"integer":[4,"roman"]}],[3,{"float":8}]]}"#,
            r#"{"types":[[0,"bool"],[3,{"float":8}]]}"#,
        );
    }

    #[test]
    fn an_unknown_type_spares_a_tag_of_128_bits() {
        let variants = format!(r#"[{{"of":0,"tag":{}}}]"#, u128::MAX);
        let wide = format!(r#"[2,{{"variants":{{"tag":null,"variants":{variants}}}}}]"#);
        assert_reads_as(
            &format!(r#"{{"types":[[1,"map"],{wide}]}}"#),
            &format!(r#"{{"types":[{wide}]}}"#),
        );
        assert_reads_as(
            &format!(r#"{{"types":[{wide},[3,"map"]]}}"#),
            &format!(r#"{{"types":[{wide}]}}"#),
        );
    }

    #[test]
    fn a_function_keeps_its_name() {
        let function = |more: &str| {
            let fields =
                r#""id":1,"module":0,"name":"f","address":16,"size":4,"library_call":false"#;
            format!(r#"{{"function":{{{fields}{more}}}}}"#)
        };
        let known = serde_json::to_string(&Signature::default()).unwrap();
        let later = known.replace(r#""c""#, r#""zig""#);
        assert_reads_as(
            &function(&format!(r#","wait":"blocked","signature":{later}"#)),
            &function(r#","wait":"blocked""#),
        );
        assert_reads_as(
            &function(&format!(r#","wait":"throttled","signature":{known}"#)),
            &function(&format!(r#","signature":{known}"#)),
        );
    }

    #[test]
    fn an_unknown_status_is_still_an_end() {
        for record in [
            r#"{"end":{"time":9,"status":STATUS,"usage":{}}}"#,
            r#"{"task_end":{"task":0,"time":9,"status":STATUS}}"#,
        ] {
            let with = |status| record.replace("STATUS", status);
            assert_reads_as(&with(r#"{"dumped":6}"#), &with("null"));
        }
    }
}
