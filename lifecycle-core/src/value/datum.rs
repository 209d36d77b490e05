//! A value whose type is not known here, as a person's answer is to the host that records it.

use alloc::{string::String, vec::Vec};

use serde::{
    Serialize, Serializer,
    de::{
        DeserializeOwned, Deserializer, IntoDeserializer, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
};

use super::{
    canonical::{Canonical, FALSE, FLOAT, INTEGER, INTEGER_END, NULL, SOME, STRING, TRUE},
    fault::Fault,
    walk::{Event, Observer, Scalar, walk},
};
use crate::base::{
    error::{Error, error},
    limits::{MAX_DEPTH, MAX_VALUE},
    wire::Reader,
};

/// A value in JSON's data model. It is stored in the encoding that digests are taken over.
#[derive(Clone, Debug)]
pub(crate) enum Datum {
    Nothing,
    Boolean(bool),
    Integer(i128),
    Number(f64),
    Text(String),
    List(Vec<Datum>),
    Fields(Vec<(String, Datum)>),
}

impl Datum {
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        Self::from_bytes(&encode(value)?).ok_or_else(|| {
            error!(WrongAnswer, "the value has a key or an integer that JSON could not hold")
        })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut input = Reader(bytes);
        Self::take(&mut input, MAX_DEPTH).filter(|_| input.0.is_empty())
    }

    pub fn decode<T: DeserializeOwned>(self) -> Result<T, Error> {
        T::deserialize(self).map_err(|fault| error!(WrongAnswer, "{fault}"))
    }

    fn take(input: &mut Reader<'_>, depth: usize) -> Option<Self> {
        while skip(input, SOME) {}
        Some(match input.read().ok()? {
            NULL => Self::Nothing,
            TRUE => Self::Boolean(true),
            FALSE => Self::Boolean(false),
            INTEGER => {
                let length = input.0.iter().position(|byte| *byte == INTEGER_END)?;
                let number = take_text(input, length)?.parse().ok()?;
                skip(input, INTEGER_END);
                Self::Integer(number)
            }
            FLOAT => Self::Number(f64::from_le_bytes(input.array().ok()?)),
            STRING => {
                let length = u64::from_le_bytes(input.array().ok()?).try_into().ok()?;
                Self::Text(take_text(input, length)?.into())
            }
            b'[' => {
                let mut items = Vec::new();
                while !skip(input, b']') {
                    items.push(Self::take(input, depth.checked_sub(1)?)?);
                }
                Self::List(items)
            }
            b'{' => {
                let mut fields = Vec::new();
                while !skip(input, b'}') {
                    let Self::Text(name) = Self::take(input, 0)? else { return None };
                    fields.push((name, Self::take(input, depth.checked_sub(1)?)?));
                }
                Self::Fields(fields)
            }
            _ => return None,
        })
    }
}

fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>, Error> {
    let mut encoder = Encoder::default();
    let explain = |cause: &Fault| error!(WrongAnswer, "the value cannot be stored: {cause}");
    walk(value, &mut encoder).map_err(|fault| fault.or_else(&explain))?;
    Ok(encoder.0.bytes)
}

/// Stops at the limit on values, which a digest does not have.
#[derive(Default)]
struct Encoder(Canonical);

impl Encoder {
    fn check_room(&self, bytes: usize) -> Result<(), Fault> {
        if self.0.bytes.len() + bytes > MAX_VALUE { Err(Fault::too_large()) } else { Ok(()) }
    }
}

impl Observer for Encoder {
    fn is_human_readable(&self) -> bool {
        self.0.is_human_readable()
    }

    fn expect_set(&mut self) {
        self.0.expect_set();
    }

    fn see(&mut self, event: Event<'_>) -> Result<(), Fault> {
        match event {
            Event::Scalar(Scalar::Str(text)) => self.check_room(text.len())?,
            Event::Scalar(Scalar::Bytes(bytes)) => self.check_room(bytes.len())?,
            _ => {}
        }
        self.0.see(event)?;
        self.check_room(0)
    }
}

/// Passes over `byte`, if it is next.
fn skip(input: &mut Reader<'_>, byte: u8) -> bool {
    input.0.strip_prefix(&[byte]).map(|rest| input.0 = rest).is_some()
}

fn take_text<'a>(input: &mut Reader<'a>, length: usize) -> Option<&'a str> {
    let (text, rest) = input.0.split_at_checked(length)?;
    input.0 = rest;
    str::from_utf8(text).ok()
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Nothing => out.serialize_none(),
            Self::Boolean(value) => out.serialize_bool(*value),
            Self::Integer(value) => out.serialize_i128(*value),
            Self::Number(value) => out.serialize_f64(*value),
            Self::Text(value) => out.serialize_str(value),
            Self::List(items) => out.collect_seq(items),
            Self::Fields(fields) => out.collect_map(fields.iter().map(|(name, it)| (name, it))),
        }
    }
}

impl IntoDeserializer<'_, Fault> for Datum {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Datum {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self {
            Self::Nothing => visitor.visit_unit(),
            Self::Boolean(value) => visitor.visit_bool(value),
            Self::Integer(value) => match (value.try_into(), value.try_into()) {
                (Ok(unsigned), _) => visitor.visit_u64(unsigned),
                (_, Ok(signed)) => visitor.visit_i64(signed),
                _ => visitor.visit_i128(value),
            },
            Self::Number(value) => visitor.visit_f64(value),
            Self::Text(value) => visitor.visit_string(value),
            Self::List(items) => SeqDeserializer::new(items.into_iter()).deserialize_any(visitor),
            Self::Fields(all) => MapDeserializer::new(all.into_iter()).deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if matches!(self, Self::Nothing) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self {
            Self::Text(variant) => visitor.visit_enum(variant.into_deserializer()),
            Self::Fields(variant) if variant.len() == 1 => visitor
                .visit_enum(MapAccessDeserializer::new(MapDeserializer::new(variant.into_iter()))),
            other => other.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
