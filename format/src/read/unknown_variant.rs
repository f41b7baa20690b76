//! Tells whether JSON fails to parse because of a variant that this release does not know.
//!
//! serde gives that cause to the deserializer's error type, but serde_json keeps only its words. So
//! a line that has failed is parsed again, by a deserializer whose error keeps the cause.

use std::fmt::Display;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

/// Whether an unknown variant is the first thing that keeps `json` from being a `T`.
pub(crate) fn has_unknown_variant<T: DeserializeOwned>(json: &Value) -> bool {
    matches!(T::deserialize(Json(json)), Err(Cause::UnknownVariant))
}

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
enum Cause {
    UnknownVariant,
    Other,
}

impl de::Error for Cause {
    fn custom<T: Display>(_: T) -> Self {
        Self::Other
    }

    fn unknown_variant(_: &str, _: &[&str]) -> Self {
        Self::UnknownVariant
    }
}

struct Json<'a>(&'a Value);

fn entries(object: &Map<String, Value>) -> impl MapAccess<'_, Error = Cause> {
    let pairs = object.iter();
    MapDeserializer::new(pairs.map(|(key, value)| (key.as_str(), Json(value))))
}

impl<'a> IntoDeserializer<'a, Cause> for Json<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Json<'a> {
    type Error = Cause;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Cause> {
        match self.0 {
            Value::Array(items) => visitor.visit_seq(SeqDeserializer::new(items.iter().map(Json))),
            Value::Object(object) => visitor.visit_map(entries(object)),
            Value::Number(number) => number.deserialize_any(visitor).map_err(|_| Cause::Other),
            Value::String(text) => visitor.visit_str(text),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Null => visitor.visit_unit(),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Cause> {
        match self.0 {
            Value::String(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            Value::Object(object) => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(object)))
            }
            _ => Err(Cause::Other),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Cause> {
        match self.0 {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Cause> {
        visitor.visit_newtype_struct(self)
    }

    /// A `Value` holds a number of more than 64 bits as a float. Which number it is does not matter here.
    fn deserialize_u128<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Cause> {
        visitor.visit_u128(self.0.as_f64().ok_or(Cause::Other)? as u128)
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }
}
