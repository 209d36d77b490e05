//! Turns any `Serialize` value into a stream of events, to a bounded depth.

use core::fmt::Display;

use serde::ser::{self, Serialize};

use super::fault::{Fault, display};
use crate::base::limits::MAX_DEPTH;

/// One thing that serde visited. Newtypes and the names of types leave no event.
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    Scalar(Scalar<'a>),
    /// What follows, up to the matching `Close`, is inside this group.
    Open(Group),
    /// The place, in the open group, of the value that follows.
    Step(Step),
    Close,
    /// `skip_serializing_if` left out this field.
    Skipped(&'static str),
}

/// A value with no other inside it.
#[derive(Clone, Copy)]
pub(crate) enum Scalar<'a> {
    Unit,
    None,
    Bool(bool),
    U8(u8),
    I8(i8),
    /// `u16` to `u64`, which postcard writes alike.
    Unsigned(u64),
    /// `i16` to `i64`, which postcard writes alike.
    Signed(i64),
    U128(u128),
    I128(i128),
    F32(f32),
    F64(f64),
    Char(char),
    Str(&'a str),
    Bytes(&'a [u8]),
    UnitVariant(Label),
}

/// A value that holds others. `Some` and `Variant` hold one, with no step before it.
#[derive(Clone, Copy)]
pub(crate) enum Group {
    Some,
    Variant(Label),
    Seq(Option<usize>),
    Map(Option<usize>),
    Tuple,
    Struct,
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Item,
    Key,
    Value,
    Element(u32),
    Field(Label),
}

/// The position and name of a field or a variant.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub index: u32,
    pub name: &'static str,
}

/// What a walk reports to. At most [`MAX_DEPTH`] groups are ever open.
pub(crate) trait Observer {
    /// Whether types should take the form that they have in JSON.
    fn is_human_readable(&self) -> bool;

    fn see(&mut self, event: Event<'_>) -> Result<(), Fault>;

    /// Says that the sequence which opens next is a hash set, whose order means nothing.
    fn expect_set(&mut self) {}
}

pub(crate) fn walk<T: Serialize + ?Sized>(value: &T, observer: &mut dyn Observer) -> Done {
    value.serialize(Walker { observer, depth: 0 })
}

type Done = Result<(), Fault>;

fn is_hash_set(type_name: &str) -> bool {
    type_name.split('<').next().is_some_and(|outermost| outermost.ends_with("::HashSet"))
}

struct Walker<'a> {
    observer: &'a mut dyn Observer,
    depth: usize,
}

/// An open group.
struct Inside<'a> {
    walker: Walker<'a>,
    next_index: u32,
    /// The group is a variant's content, so the variant closes with it.
    in_variant: bool,
}

impl<'a> Walker<'a> {
    fn scalar(self, scalar: Scalar<'_>) -> Done {
        self.observer.see(Event::Scalar(scalar))
    }

    fn deeper(self) -> Result<Self, Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::too_deep());
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }

    fn open(self, group: Group) -> Result<Inside<'a>, Fault> {
        let walker = self.deeper()?;
        walker.observer.see(Event::Open(group))?;
        Ok(Inside { walker, next_index: 0, in_variant: false })
    }

    fn open_variant(self, label: Label, content: Group) -> Result<Inside<'a>, Fault> {
        let inside = self.open(Group::Variant(label))?.walker.open(content)?;
        Ok(Inside { in_variant: true, ..inside })
    }

    fn wrap<T: Serialize + ?Sized>(self, group: Group, value: &T) -> Done {
        let mut inside = self.open(group)?;
        value.serialize(inside.child())?;
        inside.close()
    }
}

impl Inside<'_> {
    fn child(&mut self) -> Walker<'_> {
        Walker { observer: self.walker.observer, depth: self.walker.depth }
    }

    fn step(&mut self, step: Step) -> Result<Walker<'_>, Fault> {
        self.walker.observer.see(Event::Step(step))?;
        self.next_index = self.next_index.wrapping_add(1);
        Ok(self.child())
    }

    fn element(&mut self) -> Result<Walker<'_>, Fault> {
        self.step(Step::Element(self.next_index))
    }

    fn field(&mut self, name: &'static str) -> Result<Walker<'_>, Fault> {
        self.step(Step::Field(Label { index: self.next_index, name }))
    }

    fn close(self) -> Done {
        if self.in_variant {
            self.walker.observer.see(Event::Close)?;
        }
        self.walker.observer.see(Event::Close)
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty) => $scalar:ident,)+) => {$(
        fn $method(self, value: $type) -> Done {
            self.scalar(Scalar::$scalar(value.into()))
        }
    )+};
}

impl<'a> ser::Serializer for Walker<'a> {
    type Ok = ();
    type Error = Fault;
    type SerializeSeq = Inside<'a>;
    type SerializeTuple = Inside<'a>;
    type SerializeTupleStruct = Inside<'a>;
    type SerializeTupleVariant = Inside<'a>;
    type SerializeMap = Inside<'a>;
    type SerializeStruct = Inside<'a>;
    type SerializeStructVariant = Inside<'a>;

    scalars! {
        serialize_bool(bool) => Bool,
        serialize_u8(u8) => U8,
        serialize_u16(u16) => Unsigned,
        serialize_u32(u32) => Unsigned,
        serialize_u64(u64) => Unsigned,
        serialize_u128(u128) => U128,
        serialize_i8(i8) => I8,
        serialize_i16(i16) => Signed,
        serialize_i32(i32) => Signed,
        serialize_i64(i64) => Signed,
        serialize_i128(i128) => I128,
        serialize_f32(f32) => F32,
        serialize_f64(f64) => F64,
        serialize_char(char) => Char,
        serialize_str(&str) => Str,
        serialize_bytes(&[u8]) => Bytes,
    }

    fn is_human_readable(&self) -> bool {
        self.observer.is_human_readable()
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Done {
        self.serialize_str(&display(&value)?)
    }

    fn serialize_none(self) -> Done {
        self.scalar(Scalar::None)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.wrap(Group::Some, value)
    }

    fn serialize_unit(self) -> Done {
        self.scalar(Scalar::Unit)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Done {
        self.scalar(Scalar::Unit)
    }

    fn serialize_unit_variant(self, _: &'static str, index: u32, name: &'static str) -> Done {
        self.scalar(Scalar::UnitVariant(Label { index, name }))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Done {
        value.serialize(self.deeper()?)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        value: &T,
    ) -> Done {
        self.wrap(Group::Variant(Label { index, name }), value)
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Inside<'a>, Fault> {
        self.open(Group::Seq(len))
    }

    /// serde's own, except that it looks at the collection's type, since serde presents a set as a list.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Done {
        if is_hash_set(core::any::type_name::<I>()) {
            self.observer.expect_set();
        }
        let items = items.into_iter();
        let (least, most) = items.size_hint();
        let mut inside = self.open(Group::Seq(most.filter(|most| *most == least)))?;
        for item in items {
            item.serialize(inside.step(Step::Item)?)?;
        }
        inside.close()
    }

    fn serialize_tuple(self, _: usize) -> Result<Inside<'a>, Fault> {
        self.open(Group::Tuple)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Inside<'a>, Fault> {
        self.open(Group::Tuple)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Inside<'a>, Fault> {
        self.open_variant(Label { index, name }, Group::Tuple)
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Inside<'a>, Fault> {
        self.open(Group::Map(len))
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Inside<'a>, Fault> {
        self.open(Group::Struct)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Inside<'a>, Fault> {
        self.open_variant(Label { index, name }, Group::Struct)
    }
}

/// Implements serde's traits for open groups, which differ only in how a value is added.
macro_rules! groups {
    ($($($trait:ident)|+ => $methods:tt)+) => {$($(groups!(@one $trait $methods);)+)+};
    (@one $trait:ident { $($method:item)+ }) => {
        impl ser::$trait for Inside<'_> {
            type Ok = ();
            type Error = Fault;

            $($method)+

            fn end(self) -> Done {
                self.close()
            }
        }
    };
}

groups! {
    SerializeSeq => {
        fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
            value.serialize(self.step(Step::Item)?)
        }
    }
    SerializeTuple => {
        fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
            value.serialize(self.element()?)
        }
    }
    SerializeTupleStruct | SerializeTupleVariant => {
        fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
            value.serialize(self.element()?)
        }
    }
    SerializeMap => {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
            key.serialize(self.step(Step::Key)?)
        }

        fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
            value.serialize(self.step(Step::Value)?)
        }
    }
    SerializeStruct | SerializeStructVariant => {
        fn serialize_field<T>(&mut self, name: &'static str, value: &T) -> Done
        where
            T: Serialize + ?Sized,
        {
            value.serialize(self.field(name)?)
        }

        fn skip_field(&mut self, name: &'static str) -> Done {
            self.walker.observer.see(Event::Skipped(name))
        }
    }
}
