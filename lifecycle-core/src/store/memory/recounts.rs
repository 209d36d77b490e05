//! The parents whose children a sweep is to count.

use alloc::{collections::BTreeSet, string::String, vec::Vec};
use core::ops::Bound;

#[derive(Default)]
pub(super) struct Recounts {
    /// Each as its parent's kind and id, and its number.
    all: BTreeSet<(String, String, u64)>,
    last_number: u64,
}

impl Recounts {
    pub fn add(&mut self, kind: &str, id: &str) {
        self.last_number += 1;
        self.all.insert((kind.into(), id.into(), self.last_number));
    }

    pub fn list(&self, kind: &str, after: Option<(&str, u64)>, limit: usize) -> Vec<(String, u64)> {
        self.above(kind, after.unwrap_or_default()).take(limit).collect()
    }

    pub fn clear(&mut self, kind: &str, recounts: &[(&str, u64)]) {
        for &(id, number) in recounts {
            self.all.remove(&(kind.into(), id.into(), number));
        }
    }

    pub fn clear_parent(&mut self, kind: &str, id: &str) {
        let own: Vec<_> = self.above(kind, (id, 0)).take_while(|(of, _)| of == id).collect();
        for (id, number) in own {
            self.all.remove(&(kind.into(), id, number));
        }
    }

    fn above(&self, kind: &str, (id, number): (&str, u64)) -> impl Iterator<Item = (String, u64)> {
        let start = Bound::Excluded((kind.into(), id.into(), number));
        let rest = self.all.range((start, Bound::Unbounded));
        rest.take_while(move |(of, ..)| of == kind).map(|(_, id, number)| (id.clone(), *number))
    }
}
