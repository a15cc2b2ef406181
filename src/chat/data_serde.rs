//! Makes [`Data`] from any format that serde reads, and from serde_json's values. It writes it too.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::data::{Data, too_deep, too_large};

/// With its feature `arbitrary_precision`, serde_json gives a number as an object with this field.
const NUMBER_FIELD: &str = "$serde_json::private::Number";

/// The fields of an object come in the order that the `Value` has. serde_json sorts them, unless its
/// feature `preserve_order` is on. To keep the order of a text, deserialize that as `Data`.
impl From<Value> for Data<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(value),
            Value::Number(number) => match number.as_i128() {
                Some(whole) => Self::Integer(whole),
                None => Self::Float(number.as_f64().unwrap_or(f64::INFINITY)),
            },
            Value::String(text) => text.into(),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => {
                Self::Object(fields.into_iter().map(|(name, v)| (name.into(), v.into())).collect())
            }
        }
    }
}

/// A conversation is a `Vec<Data>`. The result owns its text, and keeps the order of the fields.
///
/// ```
/// use corebpe::chat::Data;
///
/// let body = r#"[{"role": "user", "content": "Hi"}]"#;
/// let messages: Vec<Data> = serde_json::from_str(body).unwrap();
/// assert_eq!(messages, [Data::message("user", "Hi")]);
/// ```
impl<'de> Deserialize<'de> for Data<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        AtDepth(0).deserialize(deserializer)
    }
}

/// The fields of an object keep their order.
impl Serialize for Data<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(value) => out.serialize_bool(*value),
            Self::Integer(value) => match i64::try_from(*value) {
                Ok(value) => out.serialize_i64(value),
                Err(_) => out.serialize_i128(*value),
            },
            Self::Float(value) => out.serialize_f64(*value),
            Self::Text(text) => out.serialize_str(text),
            Self::List(items) => out.collect_seq(items),
            Self::Object(fields) => {
                out.collect_map(fields.iter().map(|(name, value)| (&**name, value)))
            }
            // A template sees no more of it than this.
            Self::Opaque(kind) => out.collect_str(&format_args!("<{kind}>")),
        }
    }
}

#[derive(Clone, Copy)]
struct AtDepth(usize);

impl<'de> DeserializeSeed<'de> for AtDepth {
    type Value = Data<'static>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        if self.0 > Data::MAX_DEPTH {
            return Err(de::Error::custom(too_deep()));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($kind:ty) => $variant:ident;)*) => {$(
        fn $visit<E>(self, value: $kind) -> Result<Self::Value, E> {
            Ok(Data::$variant(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for AtDepth {
    type Value = Data<'static>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars! {
        visit_bool(bool) => Bool;
        visit_i64(i64) => Integer;
        visit_u64(u64) => Integer;
        visit_i128(i128) => Integer;
        visit_f64(f64) => Float;
        visit_string(String) => Text;
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Self::Value, E> {
        value.try_into().map(Data::Integer).map_err(|_| E::custom(too_large(&value.to_string())))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.visit_string(text.into())
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Data::Null)
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(Data::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Self::Value, D::Error> {
        Self(self.0 + 1).deserialize(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let next = || items.next_element_seed(Self(self.0 + 1)).transpose();
        std::iter::from_fn(next).collect::<Result<_, _>>().map(Data::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields: Vec<(Cow<'static, str>, _)> = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            fields.push((name.into(), map.next_value_seed(Self(self.0 + 1))?));
        }
        match &fields[..] {
            [(name, Data::Text(digits))] if name == NUMBER_FIELD => {
                Data::from_json(digits).map(Data::into_owned).map_err(de::Error::custom)
            }
            _ => Ok(Data::Object(fields)),
        }
    }
}
