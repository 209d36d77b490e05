//! Finding a type's [`Form`] from what its `Deserialize` asks for.
//!
//! Each probe follows one path into the type, and stops with an error that says what was asked for
//! there. No value is ever made up, so a type that validates its content is probed like any other.

use alloc::{string::String, vec::Vec};
use core::fmt;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, IntoDeserializer, MapAccess,
    SeqAccess, VariantAccess, Visitor,
};

use super::form::{DEEPEST, Form};

type Names = &'static [&'static str];

/// What the type asked for at the end of a path.
#[derive(Debug, thiserror::Error)]
#[error("a probe has ended")]
enum Found {
    Plain(Form),
    Option,
    List,
    Struct(Names),
    Enum(Names),
    UnitVariant,
    /// A field that the struct skips over.
    Ignored,
}

const UNKNOWN: Found = Found::Plain(Form::Any);

impl de::Error for Found {
    fn custom<T: fmt::Display>(_: T) -> Self {
        UNKNOWN
    }
}

impl Form {
    pub(crate) fn of<T: DeserializeOwned>() -> Self {
        form_at(&[], DEEPEST, probe::<T>)
    }

    /// Its first levels alone. A provider's answer may nest thousands of fields.
    pub(crate) fn in_brief<T: DeserializeOwned>() -> Self {
        form_at(&[], 2, probe::<T>)
    }
}

fn probe<T: DeserializeOwned>(path: &[usize]) -> Found {
    T::deserialize(Probe(path)).err().unwrap_or(UNKNOWN)
}

fn form_at(path: &[usize], deepest: usize, probe: fn(&[usize]) -> Found) -> Form {
    let down = |step| [path, &[step]].concat();
    let inner = |step| form_at(&down(step), deepest, probe);
    let owned = |names: Names| names.iter().map(|name| String::from(*name));
    match probe(path) {
        Found::Plain(form) => form,
        _ if path.len() == deepest => Form::Any,
        Found::Option => Form::Optional { value: inner(0).into() },
        Found::List => Form::List { item: inner(0).into() },
        Found::Enum(names)
            if (0..names.len()).all(|step| matches!(probe(&down(step)), Found::UnitVariant)) =>
        {
            Form::Choice { options: owned(names).collect() }
        }
        // Aliases are listed among the names, and nothing tells which they are.
        Found::Struct(names)
            if !matches!(probe(&down(names.len().saturating_sub(1))), Found::Ignored) =>
        {
            Form::Fields { fields: owned(names).zip((0..).map(inner)).collect::<Vec<_>>() }
        }
        _ => Form::Any,
    }
}

/// The steps that are left: the number of a field or a variant, or 0 to enter an option or a list.
#[derive(Clone, Copy)]
struct Probe<'p>(&'p [usize]);

impl Probe<'_> {
    /// Takes the next step, or ends with what is `here`.
    fn step(self, here: Found) -> Result<(usize, Self), Found> {
        self.0.split_first().map(|(step, rest)| (*step, Self(rest))).ok_or(here)
    }
}

macro_rules! plain {
    ($($($method:ident)+ => $form:expr,)+) => {$($(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Found> {
            Err(Found::Plain($form))
        }
    )+)+};
}

fn integer(min: impl Into<i64>, max: u64) -> Form {
    Form::Integer { min: min.into(), max }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Found;

    plain! {
        deserialize_any => Form::Any,
        deserialize_char deserialize_str deserialize_string => Form::Text,
        deserialize_bool => Form::Boolean,
        deserialize_f32 deserialize_f64 => Form::Number,
        deserialize_u8 => integer(0, u8::MAX.into()),
        deserialize_u16 => integer(0, u16::MAX.into()),
        deserialize_u32 => integer(0, u32::MAX.into()),
        deserialize_u64 deserialize_u128 => integer(0, u64::MAX),
        deserialize_i8 => integer(i8::MIN, i8::MAX as u64),
        deserialize_i16 => integer(i16::MIN, i16::MAX as u64),
        deserialize_i32 => integer(i32::MIN, i32::MAX as u64),
        deserialize_i64 deserialize_i128 => integer(i64::MIN, i64::MAX as u64),
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Found> {
        Err(Found::Ignored)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_some(self.step(Found::Option)?.1)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_seq(self.step(Found::List)?.1)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Found> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, Found> {
        let (number, rest) = self.step(Found::Struct(names))?;
        visitor.visit_map(Field { number, rest })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, Found> {
        let (number, _) = self.step(Found::Enum(names))?;
        visitor.visit_enum(Variant(names.get(number).ok_or(UNKNOWN)?))
    }

    serde::forward_to_deserialize_any! { bytes byte_buf unit unit_struct tuple tuple_struct map identifier }
}

impl<'de> SeqAccess<'de> for Probe<'_> {
    type Error = Found;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Found> {
        // An item that asks for nothing must not make the list endless.
        seed.deserialize(*self).and(Err(UNKNOWN))
    }
}

struct Field<'p> {
    number: usize,
    rest: Probe<'p>,
}

impl<'de> MapAccess<'de> for Field<'_> {
    type Error = Found;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Found> {
        let key = IntoDeserializer::<Found>::into_deserializer(self.number as u64);
        seed.deserialize(key).map(Some).map_err(|_| Found::Ignored)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, Found> {
        seed.deserialize(self.rest).and(Err(UNKNOWN))
    }
}

struct Variant(&'static str);

impl<'de> EnumAccess<'de> for Variant {
    type Error = Found;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self), Found> {
        seed.deserialize(self.0.into_deserializer()).map(|name| (name, self))
    }
}

impl<'de> VariantAccess<'de> for Variant {
    type Error = Found;

    fn unit_variant(self) -> Result<(), Found> {
        Err(Found::UnitVariant)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, _: T) -> Result<T::Value, Found> {
        Err(UNKNOWN)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Found> {
        Err(UNKNOWN)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: Names, _: V) -> Result<V::Value, Found> {
        Err(UNKNOWN)
    }
}
