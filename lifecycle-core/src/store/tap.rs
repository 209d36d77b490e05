//! Lets the test kit see a tracker's writes and the panics that it contains, and stop its host.

#![cfg_attr(not(feature = "testing"), allow(dead_code, reason = "only the test kit sets a tap"))]

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{cell::RefCell, future::pending};

use super::{Commit, Committed, Settlement, StoreFuture};

std::thread_local! {
    /// Set while a test's scenario is being polled.
    pub(crate) static TAP: RefCell<Option<Arc<dyn Tap>>> = const { RefCell::new(None) };
}

/// What one call to a store writes.
pub(crate) enum Payload {
    Commits(Vec<Commit>),
    Settlements(Vec<Settlement>),
}

/// Watches writes. A write whose host has died is never answered.
pub(crate) trait Tap: Send + Sync {
    /// Numbers a write that is about to be made. `None` if its host dies first.
    fn before(&self) -> Option<u64>;

    /// Hears of the parts that were written, and says whether the host lives to hear it too.
    fn after(&self, number: u64, written: Payload) -> bool;

    /// Hears that the application has committed a transaction of its own. Unwinds if the host dies.
    fn after_transaction(&self);

    /// Hears of a panic of the application's that goes no further.
    fn note_panic(&self, message: &str);
}

/// `None` outside a test.
#[inline]
pub(crate) fn current() -> Option<Arc<dyn Tap>> {
    if !cfg!(feature = "testing") {
        return None;
    }
    TAP.try_with(|tap| tap.borrow().clone()).ok()?
}

/// A store's answer to a write.
pub(super) trait Answer: Send + Sync {
    fn has_applied(&self, part: usize) -> bool;
}

impl Answer for Committed {
    fn has_applied(&self, _: usize) -> bool {
        *self == Self::Written
    }
}

impl Answer for Vec<Committed> {
    fn has_applied(&self, part: usize) -> bool {
        self.get(part) == Some(&Committed::Written)
    }
}

impl Answer for Vec<bool> {
    fn has_applied(&self, part: usize) -> bool {
        self.get(part) == Some(&true)
    }
}

/// A write that a tap is watching.
pub(super) struct Tapped<Part> {
    tap: Arc<dyn Tap>,
    parts: Vec<Part>,
    payload: fn(Vec<Part>) -> Payload,
}

impl<Part: Clone + Send + 'static> Tapped<Part> {
    /// `None` outside a test.
    #[inline]
    pub fn new(parts: &[Part], payload: fn(Vec<Part>) -> Payload) -> Option<Self> {
        let tap = current().filter(|_| !parts.is_empty())?;
        Some(Self { tap, parts: parts.into(), payload })
    }

    /// Some stores write as soon as they are called, so `call` is made only once the tap agrees.
    pub fn pass<'a, T: Answer + 'a>(
        self,
        call: impl FnOnce() -> StoreFuture<'a, T>,
    ) -> StoreFuture<'a, T> {
        let Self { tap, parts, payload } = self;
        let Some(number) = tap.before() else { return Box::pin(pending()) };
        let call = call();
        Box::pin(async move {
            let answer = call.await;
            let has_applied = |part| answer.as_ref().is_ok_and(|it| it.has_applied(part));
            let written = parts.into_iter().enumerate().filter(|(part, _)| has_applied(*part));
            let written = payload(written.map(|(_, part)| part).collect());
            if tap.after(number, written) { answer } else { pending().await }
        })
    }
}
