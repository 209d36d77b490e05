//! A list that grows at its end, and costs a write little more for being long.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::ops::Deref;

use crate::{
    base::wire::{Read, Reader, Wire},
    engine::Fingerprint,
};

/// Fewer items than this are as quickly searched and written one by one.
const FEW: usize = 16;

pub(crate) trait Item: Clone + for<'a> Wire<'a> {
    fn name(&self) -> &str;

    /// Whether it is one of the few that are looked for at every write.
    fn is_notable(&self) -> bool {
        false
    }
}

impl Item for (String, u64) {
    fn name(&self) -> &str {
        &self.0
    }
}

/// Items with distinct names. Copies share them until one is changed.
#[derive(Clone, Debug)]
pub(crate) struct NamedList<T>(Option<Arc<Shared<T>>>);

#[derive(Clone, Debug)]
struct Shared<T> {
    items: Vec<T>,
    packed: Packed,
}

/// What is known of the first items without looking at them.
#[derive(Clone, Debug, Default)]
struct Packed {
    keys: Vec<Fingerprint>,
    bytes: Vec<u8>,
    /// Where each begins in `bytes`.
    starts: Vec<usize>,
    notable: Vec<usize>,
}

static UNPACKED: Packed =
    Packed { keys: Vec::new(), bytes: Vec::new(), starts: Vec::new(), notable: Vec::new() };

fn key_of(name: &str) -> Fingerprint {
    Fingerprint::of_data(name.as_bytes())
}

impl<T: Item> Shared<T> {
    fn pack(&mut self) {
        let Self { items, packed } = self;
        if items.len() - packed.keys.len() < FEW {
            return;
        }
        for (index, item) in items.iter().enumerate().skip(packed.keys.len()) {
            packed.keys.push(key_of(item.name()));
            packed.starts.push(packed.bytes.len());
            packed.notable.extend(item.is_notable().then_some(index));
            item.put(&mut packed.bytes);
        }
    }

    fn unpack_from(&mut self, index: usize) {
        let packed = &mut self.packed;
        let Some(&start) = packed.starts.get(index) else { return };
        packed.keys.truncate(index);
        packed.starts.truncate(index);
        packed.bytes.truncate(start);
        packed.notable.retain(|notable| *notable < index);
    }
}

impl<T: Item> NamedList<T> {
    pub const EMPTY: Self = Self(None);

    #[inline]
    fn packed(&self) -> &Packed {
        self.0.as_ref().map_or(&UNPACKED, |shared| &shared.packed)
    }

    #[inline]
    fn unpacked(&self) -> &[T] {
        &self[self.packed().keys.len()..]
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        let (keys, key) = (&self.packed().keys, key_of(name));
        // The newest are asked for most.
        let recent = self.unpacked().iter().rposition(|item| item.name() == name);
        recent.map(|index| keys.len() + index).or_else(|| {
            let mut alike = keys.iter().enumerate().filter(|(_, known)| **known == key);
            alike.find(|(index, _)| self[*index].name() == name).map(|(index, _)| index)
        })
    }

    pub fn named(&self, name: &str) -> Option<&T> {
        self.get(self.position(name)?)
    }

    /// Its place too. The name must stay as it is.
    pub fn named_mut(&mut self, name: &str) -> Option<(usize, &mut T)> {
        let index = self.position(name)?;
        let shared = Arc::make_mut(self.0.as_mut()?);
        shared.unpack_from(index);
        Some((index, shared.items.get_mut(index)?))
    }

    #[inline]
    pub fn notable(&self) -> impl Iterator<Item = &T> {
        let packed = self.packed().notable.iter().map(|index| &self[*index]);
        packed.chain(self.unpacked().iter().filter(|item| item.is_notable()))
    }

    pub fn push(&mut self, item: T) {
        let empty = || Arc::new(Shared { items: Vec::new(), packed: Packed::default() });
        let shared = Arc::make_mut(self.0.get_or_insert_with(empty));
        shared.pack();
        shared.items.push(item);
    }

    pub fn change_each(&mut self, change: impl FnMut(&mut T)) {
        if let Some(shared) = self.0.as_mut().map(Arc::make_mut) {
            shared.unpack_from(0);
            shared.items.iter_mut().for_each(change);
            shared.pack();
        }
    }
}

impl<T: Item> Default for NamedList<T> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<T> Deref for NamedList<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.0.as_ref().map_or(&[], |shared| &shared.items)
    }
}

/// As a `Vec` is.
impl<T: Item> Wire<'_> for NamedList<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(&self.packed().bytes);
        self.unpacked().iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        Ok(Self(Some(Arc::new(Shared { items: input.read()?, packed: Packed::default() }))))
    }
}
