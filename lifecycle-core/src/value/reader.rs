//! Reads postcard with bounds on depth and work.
//!
//! postcard reads each scalar. Its deserializer has no such bounds and drops the messages of the
//! application's own errors, so the structure is read here.

use serde::de::{self, Deserialize, DeserializeSeed, Visitor, value::U32Deserializer};

use super::fault::{Fault, fault};
use crate::base::limits::MAX_DEPTH;

/// How many items that take no bytes a value may hold, beyond one for each of its bytes.
pub(super) const SPARE_EMPTY_ITEMS: usize = 1024;

pub(super) struct PostcardReader<'de> {
    rest: &'de [u8],
    depth: usize,
    empty_items_left: usize,
    fields: usize,
}

impl<'de> PostcardReader<'de> {
    pub fn new(payload: &'de [u8]) -> Self {
        let empty_items_left = payload.len() + SPARE_EMPTY_ITEMS;
        Self { rest: payload, depth: 0, empty_items_left, fields: 0 }
    }

    /// Reads a value that must take the whole payload.
    pub fn read<T: Deserialize<'de>>(&mut self) -> Result<T, Fault> {
        let value = T::deserialize(&mut *self)?;
        self.end()?;
        Ok(value)
    }

    /// How many fields of structs and tuples have been read.
    pub fn fields(&self) -> usize {
        self.fields
    }

    fn end(&self) -> Result<(), Fault> {
        match self.rest.len() {
            0 => Ok(()),
            unread => Err(fault!("{unread} of its bytes are left unread")),
        }
    }

    fn scalar<T: Deserialize<'de>>(&mut self) -> Result<T, Fault> {
        let (value, rest) = postcard::take_from_bytes(self.rest).map_err(malformed)?;
        self.rest = rest;
        Ok(value)
    }

    fn is_some(&mut self) -> Result<bool, Fault> {
        self.scalar().map_err(|_| fault!("an `Option` is neither `None` nor `Some`"))
    }

    fn variant_index(&mut self) -> Result<u32, Fault> {
        self.scalar()
    }

    fn descend(&mut self) -> Result<(), Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::too_deep());
        }
        self.depth += 1;
        Ok(())
    }

    fn ascend<T>(&mut self, result: T) -> T {
        self.depth -= 1;
        result
    }

    /// Opens a sequence or a map, whose length is stored.
    fn open_collection(&mut self) -> Result<Items<'_, 'de>, Fault> {
        let left = self.scalar()?;
        self.descend()?;
        Ok(Items { reader: self, left, is_collection: true, rest_at_last_item: None })
    }

    /// Opens a struct or a tuple, whose length the type gives.
    fn open_fields(&mut self, left: usize) -> Result<Items<'_, 'de>, Fault> {
        self.descend()?;
        Ok(Items { reader: self, left, is_collection: false, rest_at_last_item: None })
    }
}

#[cold]
fn malformed(cause: postcard::Error) -> Fault {
    match cause {
        postcard::Error::DeserializeUnexpectedEnd => fault!("its bytes end too soon"),
        postcard::Error::DeserializeBadVarint => fault!("a number is too large for its type"),
        cause => fault!("{cause}"),
    }
}

#[cold]
fn not_self_describing() -> Fault {
    fault!("it holds an untagged or internally tagged enum, a `serde_json::Value` or the like")
}

/// Defines each scalar's reader outside the generic method, so that it is compiled only here.
macro_rules! scalars {
    ($($read:ident -> $type:ty, $visit:ident, $($method:ident)+;)+) => {
        impl<'de> PostcardReader<'de> {$(
            fn $read(&mut self) -> Result<$type, Fault> {
                self.scalar()
            }
        )+}

        macro_rules! deserialize_scalars {
            () => {$($(
                fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
                    visitor.$visit(self.$read()?)
                }
            )+)+};
        }
    };
}

scalars! {
    bool -> bool, visit_bool, deserialize_bool;
    u8 -> u8, visit_u8, deserialize_u8;
    u16 -> u16, visit_u16, deserialize_u16;
    u32 -> u32, visit_u32, deserialize_u32;
    u64 -> u64, visit_u64, deserialize_u64;
    u128 -> u128, visit_u128, deserialize_u128;
    i8 -> i8, visit_i8, deserialize_i8;
    i16 -> i16, visit_i16, deserialize_i16;
    i32 -> i32, visit_i32, deserialize_i32;
    i64 -> i64, visit_i64, deserialize_i64;
    i128 -> i128, visit_i128, deserialize_i128;
    f32 -> f32, visit_f32, deserialize_f32;
    f64 -> f64, visit_f64, deserialize_f64;
    char -> char, visit_char, deserialize_char;
    str -> &'de str, visit_borrowed_str, deserialize_str deserialize_string;
    bytes -> &'de [u8], visit_borrowed_bytes, deserialize_bytes deserialize_byte_buf;
}

impl<'de> de::Deserializer<'de> for &mut PostcardReader<'de> {
    type Error = Fault;

    deserialize_scalars!();

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Fault> {
        Err(not_self_describing())
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if !self.is_some()? {
            return visitor.visit_none();
        }
        self.descend()?;
        let result = visitor.visit_some(&mut *self);
        self.ascend(result)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.descend()?;
        let result = visitor.visit_newtype_struct(&mut *self);
        self.ascend(result)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_seq(self.open_collection()?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_map(self.open_collection()?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_seq(self.open_fields(len)?)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_seq(self.open_fields(len)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_seq(self.open_fields(fields.len())?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_enum(self)
    }
}

impl<'de> de::EnumAccess<'de> for &mut PostcardReader<'de> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Fault> {
        let index = U32Deserializer::<Fault>::new(self.variant_index()?);
        Ok((seed.deserialize(index)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut PostcardReader<'de> {
    type Error = Fault;

    fn unit_variant(self) -> Result<(), Fault> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        self.descend()?;
        let result = seed.deserialize(&mut *self);
        self.ascend(result)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Fault> {
        self.descend()?;
        let result = de::Deserializer::deserialize_tuple(&mut *self, len, visitor);
        self.ascend(result)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.tuple_variant(fields.len(), visitor)
    }
}

/// The inside of a collection, a struct or a tuple. Dropping it leaves that level.
struct Items<'a, 'de> {
    reader: &'a mut PostcardReader<'de>,
    left: usize,
    is_collection: bool,
    /// How many bytes were left when the last item began.
    rest_at_last_item: Option<usize>,
}

impl Items<'_, '_> {
    /// Moves to the next item, if there is one.
    fn advance(&mut self) -> Result<bool, Fault> {
        let reader = &mut *self.reader;
        // The input's length does not bound items that take none of it, so they are counted.
        let rest = reader.rest.len();
        if self.is_collection && self.rest_at_last_item.replace(rest) == Some(rest) {
            let left = reader.empty_items_left.checked_sub(1);
            reader.empty_items_left = left.ok_or_else(Fault::too_many_empty_items)?;
        }
        if self.left == 0 {
            return Ok(false);
        }
        self.left -= 1;
        reader.fields += usize::from(!self.is_collection);
        Ok(true)
    }

    /// What to reserve room for: never more items than there are bytes.
    fn plausible_len(&self) -> usize {
        if self.is_collection { self.left.min(self.reader.rest.len()) } else { self.left }
    }
}

impl Drop for Items<'_, '_> {
    fn drop(&mut self) {
        self.reader.ascend(());
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        if self.advance()? { Ok(Some(seed.deserialize(&mut *self.reader)?)) } else { Ok(None) }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.plausible_len())
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(&mut *self.reader)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.plausible_len())
    }
}
