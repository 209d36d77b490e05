//! Memory that forgets its oldest item instead of growing.

use alloc::vec::Vec;

use crate::base::wire::{Read, Reader, Wire};

/// The last `N` items pushed, oldest first.
///
/// They are the tail of a vector that is trimmed once in `N` pushes. Unlike a ring, that is one
/// slice to search.
#[derive(Clone, Debug)]
pub(crate) struct Window<T, const N: usize>(Vec<T>);

impl<T, const N: usize> Window<T, N> {
    pub const EMPTY: Self = Self(Vec::new());

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        if self.0.len() >= 2 * N {
            self.trim();
        }
        self.0.push(item);
    }

    #[cold]
    fn trim(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(N));
    }

    #[inline]
    pub fn newest_mut(&mut self) -> Option<&mut T> {
        self.0.last_mut()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.trim();
        self.0.iter_mut()
    }

    /// Takes out the oldest item that `matches`.
    pub fn remove(&mut self, matches: impl FnMut(&T) -> bool) -> Option<T> {
        self.trim();
        let index = self.0.iter().position(matches)?;
        Some(self.0.remove(index))
    }

    /// Takes out every item that `matches`.
    pub fn remove_all(&mut self, matches: impl Fn(&T) -> bool) {
        self.trim();
        self.0.retain(|item| !matches(item));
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
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0[self.0.len().saturating_sub(N)..]
    }
}

impl<'a, T: Wire<'a>, const N: usize> Wire<'a> for Window<T, N> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut Reader<'a>) -> Read<Self> {
        input.read().map(Self)
    }
}
