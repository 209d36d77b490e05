//! Memory that forgets its oldest item instead of growing.

use alloc::{collections::VecDeque, vec::Vec};

use crate::wire::{Read, Reader, Wire};

/// The last `N` items pushed, oldest first.
#[derive(Clone, Debug)]
pub(crate) struct Window<T, const N: usize>(VecDeque<T>);

impl<T, const N: usize> Window<T, N> {
    pub const EMPTY: Self = Self(VecDeque::new());

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.0.len() >= N {
            self.0.pop_front();
        }
        self.0.push_back(item);
    }

    /// Takes out the oldest item that `matches`.
    pub fn remove(&mut self, matches: impl FnMut(&T) -> bool) -> Option<T> {
        let index = self.0.iter().position(matches)?;
        self.0.remove(index)
    }

    /// Itself, unless there is nothing to store.
    pub fn filled(&self) -> Option<&Self> {
        (!self.0.is_empty()).then_some(self)
    }
}

impl<T, const N: usize> Default for Window<T, N> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<T, const N: usize> core::ops::Deref for Window<T, N> {
    type Target = VecDeque<T>;

    fn deref(&self) -> &VecDeque<T> {
        &self.0
    }
}

impl<'a, T: Wire<'a>, const N: usize> Wire<'a> for Window<T, N> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.0.len() as u64).put(out);
        for item in &self.0 {
            item.put(out);
        }
    }

    fn take(input: &mut Reader<'a>) -> Read<Self> {
        input.read::<Vec<T>>().map(|items| Self(items.into()))
    }
}
