//! One operation while a write is being decided.

use alloc::boxed::Box;

use crate::{Error, Timestamp, operation::untyped::Untyped, tracker::untyped::not_found};

/// What was found under an id, for a decision to change, create or purge.
pub(in crate::tracker) struct Draft<'a> {
    kind: &'static str,
    id: &'a str,
    operation: Option<Box<Untyped>>,
    now: Timestamp,
    purges: bool,
}

impl<'a> Draft<'a> {
    pub(in crate::tracker) fn new(
        kind: &'static str,
        id: &'a str,
        operation: Option<Box<Untyped>>,
        now: Timestamp,
    ) -> Self {
        let mut draft = Self { kind, id, operation: None, now, purges: false };
        operation.into_iter().for_each(|operation| draft.put(operation));
        draft
    }

    /// The time of the read, which verbs get unless they name one.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn exists(&self) -> bool {
        self.operation.is_some()
    }

    pub fn existing(&mut self) -> Result<&mut Untyped, Error> {
        self.operation.as_deref_mut().ok_or_else(|| not_found(self.kind, self.id))
    }

    /// Takes the operation out, for a typed handle to hold. [`put`](Self::put) it back.
    pub fn take(&mut self) -> Result<Box<Untyped>, Error> {
        self.operation.take().ok_or_else(|| not_found(self.kind, self.id))
    }

    pub fn put(&mut self, mut operation: Box<Untyped>) {
        operation.set_clock(Some(self.now));
        self.operation = Some(operation);
    }

    /// Runs `change`, and undoes it if it fails.
    pub fn attempt<T>(
        &mut self,
        change: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some(operation) = &mut self.operation {
            operation.engine_mut().share_entries();
        }
        let before = self.operation.clone();
        change(self).inspect_err(|_| self.operation = before)
    }

    /// Makes the commit replace the operation with a tombstone.
    pub fn purge(&mut self) {
        self.purges = true;
    }

    pub(super) fn purges(&self) -> bool {
        self.purges
    }
}
