//! Writes a value in postcard, up to the size limit, and notes what reading it back must find.

use alloc::vec::Vec;

use serde::Serialize;

use super::{
    fault::{Fault, fault},
    reader::{PostcardReader, SPARE_EMPTY_ITEMS},
    shape::Shape,
    walk::{Event, Group, Observer, Scalar, Step},
};
use crate::base::limits::MAX_VALUE;

/// No readable value has more items: each takes a byte, or some of the allowance for empty ones.
const MAX_ITEMS: usize = 2 * MAX_VALUE + SPARE_EMPTY_ITEMS;

pub(super) struct Writer {
    pub bytes: Vec<u8>,
    shape: Shape,
    /// The items of all sequences and maps so far.
    items: usize,
    /// The fields of all structs and tuples so far.
    fields: usize,
}

impl Writer {
    /// A writer that appends to `header`.
    pub fn new(header: Vec<u8>) -> Self {
        Self { bytes: header, shape: Shape::new(), items: 0, fields: 0 }
    }

    /// Refuses a value that decoded without an error, but as something else.
    pub fn confirm(&self, reader: &PostcardReader<'_>, read_back: &Shape) -> Result<(), Fault> {
        if reader.fields() > self.fields {
            return Err(fault!("it reads a field that it does not write"));
        }
        if self.shape.contradicts(read_back) {
            return Err(fault!("it reads back with other variants or fields than it wrote"));
        }
        Ok(())
    }

    fn raw(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        if self.bytes.len() + bytes.len() > MAX_VALUE {
            return Err(Fault::too_large());
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn number(&mut self, number: impl Serialize) -> Result<(), Fault> {
        // Room for the longest varint, a `u128`'s.
        let mut buffer = [0; 19];
        self.raw(postcard::to_slice(&number, &mut buffer).map_err(|cause| fault!("{cause}"))?)
    }

    fn prefixed(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.number(bytes.len() as u64)?;
        self.raw(bytes)
    }

    fn scalar(&mut self, scalar: Scalar<'_>) -> Result<(), Fault> {
        match scalar {
            Scalar::Unit => Ok(()),
            Scalar::None => self.raw(&[0]),
            Scalar::Bool(value) => self.raw(&[value.into()]),
            Scalar::U8(value) => self.raw(&[value]),
            Scalar::I8(value) => self.raw(&value.to_le_bytes()),
            Scalar::Unsigned(value) => self.number(value),
            Scalar::Signed(value) => self.number(value),
            Scalar::U128(value) => self.number(value),
            Scalar::I128(value) => self.number(value),
            Scalar::F32(value) => self.raw(&value.to_le_bytes()),
            Scalar::F64(value) => self.raw(&value.to_le_bytes()),
            Scalar::Char(value) => self.prefixed(value.encode_utf8(&mut [0; 4]).as_bytes()),
            Scalar::Str(value) => self.prefixed(value.as_bytes()),
            Scalar::Bytes(value) => self.prefixed(value),
            Scalar::UnitVariant(label) => self.number(u64::from(label.index)),
        }
    }

    fn open(&mut self, group: Group) -> Result<(), Fault> {
        match group {
            Group::Some => self.raw(&[1]),
            Group::Variant(label) => self.number(u64::from(label.index)),
            Group::Seq(Some(len)) | Group::Map(Some(len)) => {
                self.items = self.items.saturating_add(len);
                if self.items > MAX_ITEMS {
                    return Err(Fault::too_large());
                }
                self.number(len as u64)
            }
            Group::Seq(None) => Err(fault!("it holds a sequence of unknown length")),
            Group::Map(None) => Err(fault!("it uses `flatten`, or holds a map of unknown length")),
            Group::Tuple | Group::Struct => Ok(()),
        }
    }
}

impl Observer for Writer {
    fn is_human_readable(&self) -> bool {
        false
    }

    fn see(&mut self, event: Event<'_>) -> Result<(), Fault> {
        match event {
            Event::Scalar(scalar) => self.scalar(scalar)?,
            Event::Open(group) => self.open(group)?,
            Event::Step(Step::Element(_) | Step::Field(_)) => self.fields += 1,
            Event::Step(_) | Event::Close | Event::Skipped(_) => {}
        }
        self.shape.see(event)
    }
}
