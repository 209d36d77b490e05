//! The one encoding of a value that its digest is taken over.
//!
//! Every value starts with a tag and shows where it ends, so no two share an encoding.
//! docs/reference/format.md specifies it; it may never change.

use alloc::{collections::BTreeMap, string::ToString, vec::Vec};

use super::{
    fault::{Fault, fault},
    walk::{Event, Group, Observer, Scalar, Step},
};

pub(super) const NULL: u8 = b'n';
/// One for each `Some` around a null, which JSON could not tell from `None`.
pub(super) const SOME: u8 = b'?';
pub(super) const TRUE: u8 = b't';
pub(super) const FALSE: u8 = b'f';
pub(super) const INTEGER: u8 = b'i';
pub(super) const INTEGER_END: u8 = b';';
pub(super) const FLOAT: u8 = b'd';
pub(super) const STRING: u8 = b's';

#[derive(Default)]
pub(super) struct Canonical {
    pub bytes: Vec<u8>,
    open: Vec<Open>,
    /// How many `Some`s have opened since anything else was seen.
    somes: usize,
    next_is_set: bool,
}

enum Open {
    /// Where each item starts.
    Set(Vec<usize>),
    Some,
    Array,
    Object(Vec<Entry>),
}

/// Where an entry's key and value start in the bytes.
#[derive(Clone, Copy)]
struct Entry {
    key: usize,
    value: usize,
}

impl Canonical {
    fn integer(&mut self, number: &dyn ToString) {
        self.bytes.push(INTEGER);
        self.bytes.extend_from_slice(number.to_string().as_bytes());
        self.bytes.push(INTEGER_END);
    }

    fn float(&mut self, number: f64) -> Result<(), Fault> {
        if !number.is_finite() {
            return Err(fault!("it holds NaN or an infinity"));
        }
        self.bytes.push(FLOAT);
        // Adding zero turns -0.0 into 0.0, which it equals.
        self.bytes.extend_from_slice(&(number + 0.0).to_le_bytes());
        Ok(())
    }

    fn string(&mut self, text: &[u8]) {
        self.bytes.push(STRING);
        self.bytes.extend_from_slice(&(text.len() as u64).to_le_bytes());
        self.bytes.extend_from_slice(text);
    }

    fn scalar(&mut self, scalar: Scalar<'_>) -> Result<(), Fault> {
        match scalar {
            Scalar::Unit | Scalar::None => {
                self.bytes.resize(self.bytes.len() + self.somes, SOME);
                self.bytes.push(NULL);
            }
            Scalar::Bool(value) => self.bytes.push(if value { TRUE } else { FALSE }),
            Scalar::U8(number) => self.integer(&number),
            Scalar::I8(number) => self.integer(&number),
            Scalar::Unsigned(number) => self.integer(&number),
            Scalar::Signed(number) => self.integer(&number),
            Scalar::U128(number) => self.integer(&number),
            Scalar::I128(number) => self.integer(&number),
            Scalar::F32(number) => self.float(number.into())?,
            Scalar::F64(number) => self.float(number)?,
            Scalar::Char(value) => self.string(value.encode_utf8(&mut [0; 4]).as_bytes()),
            Scalar::Str(text) => self.string(text.as_bytes()),
            Scalar::UnitVariant(label) => self.string(label.name.as_bytes()),
            Scalar::Bytes(bytes) => {
                self.bytes.push(b'[');
                bytes.iter().for_each(|byte| self.integer(byte));
                self.bytes.push(b']');
            }
        }
        Ok(())
    }

    fn open(&mut self, group: Group) {
        match group {
            Group::Some => self.open.push(Open::Some),
            Group::Seq(_) | Group::Tuple => {
                self.bytes.push(b'[');
                let is_set = core::mem::take(&mut self.next_is_set);
                self.open.push(if is_set { Open::Set(Vec::new()) } else { Open::Array });
            }
            Group::Map(_) | Group::Struct | Group::Variant(_) => {
                self.bytes.push(b'{');
                self.open.push(Open::Object(Vec::new()));
            }
        }
        if let Group::Variant(label) = group {
            self.named_entry(label.name);
        }
    }

    fn entries(&mut self) -> Option<&mut Vec<Entry>> {
        match self.open.last_mut()? {
            Open::Object(entries) => Some(entries),
            Open::Some | Open::Array | Open::Set(_) => None,
        }
    }

    fn named_entry(&mut self, name: &str) {
        self.begin_key();
        self.string(name.as_bytes());
        self.end_key();
    }

    fn begin_key(&mut self) {
        let key = self.bytes.len();
        if let Some(entries) = self.entries() {
            entries.push(Entry { key, value: key });
        }
    }

    /// Turns a key that is an integer or a `bool` into a string, as JSON does.
    fn end_key(&mut self) {
        let Some(Entry { key, .. }) = self.entries().and_then(Vec::pop) else { return };
        let text = match &self.bytes[key..] {
            [INTEGER, digits @ .., INTEGER_END] => Some(digits.to_vec()),
            [TRUE] => Some(b"true".to_vec()),
            [FALSE] => Some(b"false".to_vec()),
            _ => None,
        };
        if let Some(text) = text {
            self.bytes.truncate(key);
            self.string(&text);
        }
        let value = self.bytes.len();
        if let Some(entries) = self.entries() {
            entries.push(Entry { key, value });
        }
    }

    fn close(&mut self) -> Result<(), Fault> {
        match self.open.pop() {
            Some(Open::Array) => self.bytes.push(b']'),
            Some(Open::Object(entries)) => {
                self.sort(&entries)?;
                self.bytes.push(b'}');
            }
            Some(Open::Set(starts)) => {
                let mut items: Vec<_> =
                    starts.iter().rev().map(|at| self.bytes.split_off(*at)).collect();
                items.sort_unstable();
                self.bytes.extend(items.into_iter().flatten().chain([b']']));
            }
            Some(Open::Some) | None => {}
        }
        Ok(())
    }

    /// Rewrites the entries, which end the bytes, in the order of their encoded keys.
    fn sort(&mut self, entries: &[Entry]) -> Result<(), Fault> {
        let [first, _, ..] = entries else { return Ok(()) };
        let mut by_key = BTreeMap::new();
        let mut end = self.bytes.len();
        for &Entry { key, value } in entries.iter().rev() {
            if by_key.insert(&self.bytes[key..value], &self.bytes[key..end]).is_some() {
                return Err(fault!("a map or a struct holds one key twice"));
            }
            end = key;
        }
        let mut sorted = Vec::with_capacity(self.bytes.len() - first.key);
        by_key.values().for_each(|entry| sorted.extend_from_slice(entry));
        self.bytes[first.key..].copy_from_slice(&sorted);
        Ok(())
    }
}

impl Observer for Canonical {
    fn is_human_readable(&self) -> bool {
        true
    }

    fn expect_set(&mut self) {
        self.next_is_set = true;
    }

    fn see(&mut self, event: Event<'_>) -> Result<(), Fault> {
        match event {
            Event::Scalar(scalar) => self.scalar(scalar)?,
            Event::Open(group) => self.open(group),
            Event::Step(Step::Field(label)) => self.named_entry(label.name),
            Event::Step(Step::Key) => self.begin_key(),
            Event::Step(Step::Value) => self.end_key(),
            Event::Step(Step::Item) => {
                if let Some(Open::Set(starts)) = self.open.last_mut() {
                    starts.push(self.bytes.len());
                }
            }
            Event::Step(Step::Element(_)) | Event::Skipped(_) => {}
            Event::Close => self.close()?,
        }
        self.somes = if matches!(event, Event::Open(Group::Some)) { self.somes + 1 } else { 0 };
        Ok(())
    }
}
