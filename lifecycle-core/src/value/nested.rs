//! Bounds the depth of another deserializer.
//!
//! serde_json's own bound counts only brackets. A type that recurses through `Option` and newtypes
//! alone, such as `struct Chain(Option<Box<Chain>>)`, would overflow the stack on the input `1`.

use alloc::collections::BTreeSet;
use core::{
    cell::{Cell, RefCell},
    fmt,
};

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use crate::base::limits::MAX_DEPTH;

/// Any of serde's reading parts, with the depth at which it works.
pub(super) struct Nested<'a, T> {
    inner: T,
    level: Level<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    depth: usize,
    /// Tells this limit from other errors, since the error type is not ours.
    exceeded: &'a Cell<bool>,
    /// Collects the names of the fields that structs ask for, if anyone wants them.
    fields: Option<&'a RefCell<BTreeSet<&'static str>>>,
}

impl<'a> Level<'a> {
    pub fn top(
        exceeded: &'a Cell<bool>,
        fields: Option<&'a RefCell<BTreeSet<&'static str>>>,
    ) -> Self {
        Self { depth: 0, exceeded, fields }
    }

    fn note_fields(self, names: Names) {
        if let Some(fields) = self.fields {
            fields.borrow_mut().extend(names);
        }
    }

    pub fn of<T>(self, inner: T) -> Nested<'a, T> {
        Nested { inner, level: self }
    }

    fn deeper<E: Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            self.exceeded.set(true);
            return Err(E::custom("nested too deeply"));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

/// Forwards methods whose last argument is a visitor.
macro_rules! forward {
    ($($($method:ident)+: $arguments:tt;)+) => {$($(forward!(@one $method $arguments);)+)+};
    (@one $method:ident ($($name:ident: $type:ty),*)) => {
        fn $method<V>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Self::Error>
        where
            V: Visitor<'de>,
        {
            self.inner.$method($($name,)* self.level.of(visitor))
        }
    };
}

type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Nested<'_, D> {
    type Error = D::Error;

    forward! {
        deserialize_any deserialize_ignored_any deserialize_identifier deserialize_bool: ();
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128: ();
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128: ();
        deserialize_f32 deserialize_f64 deserialize_char deserialize_str deserialize_string: ();
        deserialize_bytes deserialize_byte_buf deserialize_option deserialize_unit: ();
        deserialize_seq deserialize_map: ();
        deserialize_unit_struct deserialize_newtype_struct: (name: &'static str);
        deserialize_tuple: (len: usize);
        deserialize_tuple_struct: (name: &'static str, len: usize);
        deserialize_enum: (name: &'static str, names: Names);
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.level.note_fields(names);
        self.inner.deserialize_struct(name, names, self.level.of(visitor))
    }
}

macro_rules! visit_scalars {
    ($($method:ident($($value:ident: $type:ty)?))+) => {$(
        fn $method<E: Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.inner.$method($($value)?)
        }
    )+};
}

macro_rules! visit_groups {
    ($($method:ident($access:ident))+) => {$(
        fn $method<A: $access<'de>>(self, access: A) -> Result<V::Value, A::Error> {
            self.inner.$method(self.level.deeper::<A::Error>()?.of(access))
        }
    )+};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Nested<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    visit_scalars! {
        visit_unit() visit_none() visit_bool(v: bool) visit_f32(v: f32) visit_f64(v: f64)
        visit_u64(v: u64) visit_u128(v: u128) visit_i64(v: i64) visit_i128(v: i128)
        visit_str(v: &str) visit_borrowed_str(v: &'de str)
        visit_bytes(v: &[u8]) visit_borrowed_bytes(v: &'de [u8])
    }

    visit_groups! {
        visit_some(Deserializer) visit_newtype_struct(Deserializer)
        visit_seq(SeqAccess) visit_map(MapAccess)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<V::Value, A::Error> {
        self.inner.visit_enum(self.level.of(access))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Nested<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(self.level.of(deserializer))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Nested<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_element_seed(self.level.of(seed))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Nested<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_key_seed(self.level.of(seed))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(self.level.of(seed))
    }
}

impl<'a, 'de, A: EnumAccess<'de>> EnumAccess<'de> for Nested<'a, A> {
    type Error = A::Error;
    type Variant = Nested<'a, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, content) = self.inner.variant_seed(self.level.of(seed))?;
        Ok((name, self.level.of(content)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Nested<'_, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.inner.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.newtype_variant_seed(self.level.deeper::<A::Error>()?.of(seed))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, A::Error> {
        self.inner.tuple_variant(len, self.level.deeper::<A::Error>()?.of(visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.level.note_fields(names);
        self.inner.struct_variant(names, self.level.deeper::<A::Error>()?.of(visitor))
    }
}
