//! A store that counts the calls that reach it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lifecycle_core::store::{FullStore, StoreFuture};

use crate::{
    database::AnyStore,
    wrapper::{Access, Wrapper, impl_store},
};

pub struct Counted {
    inner: AnyStore,
    calls: AtomicUsize,
}

impl Counted {
    pub fn new(inner: AnyStore) -> Self {
        Self { inner, calls: AtomicUsize::new(0) }
    }

    /// The calls since the last time that it was asked.
    pub fn take_calls(&self) -> usize {
        self.calls.swap(0, Relaxed)
    }
}

impl_store!(Counted);

impl Wrapper for Counted {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn around<'a, T: Send + 'a>(
        &'a self,
        _: Access,
        call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        self.calls.fetch_add(1, Relaxed);
        call()
    }
}
