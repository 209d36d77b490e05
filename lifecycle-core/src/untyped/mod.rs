//! One operation with its job's type left out: what every handle points to, and a tracker keeps.
//!
//! It joins the engine to the rules of its machine, and sends each question to the right one.

mod bytes;
#[cfg(feature = "std")]
mod changes;
mod command;
mod entry;

use alloc::{boxed::Box, vec::Vec};
use core::{marker::PhantomData, mem};

#[cfg(feature = "std")]
pub(crate) use changes::Baseline;
pub(crate) use entry::EntryView;

use crate::{
    By, Cause, Error, State, Timestamp,
    descriptor::Descriptor,
    engine::{Engine, Origin},
    ledger::Ledger,
    machine::Tag,
    standard::{Fence, StandardData, StandardEditor, StandardView},
};

/// An operation of any job type, on any machine.
#[derive(Clone, Debug)]
pub(crate) struct Untyped {
    engine: Engine,
    /// Always `None` on an own machine.
    standard: Option<Box<StandardData>>,
    /// The time for verbs that name none, while a tracker is updating it.
    clock: Option<Timestamp>,
    fence: Fence,
    #[cfg(feature = "std")]
    baseline: Baseline,
}

/// Shows that a job has the standard machine. Make it as `PhantomData::<J::State>`.
type IsStandard = PhantomData<State>;

impl Untyped {
    #[inline]
    fn new(engine: Engine, standard: Option<Box<StandardData>>) -> Box<Self> {
        Box::new(Self {
            engine,
            standard,
            clock: None,
            fence: Fence::None,
            #[cfg(feature = "std")]
            baseline: Baseline::default(),
        })
    }

    /// Accepts an operation, or imports it in the state given.
    pub fn create(
        descriptor: Descriptor,
        id: &str,
        job: Vec<u8>,
        imported: Option<Tag>,
        origin: &Origin<'_>,
    ) -> Result<Box<Self>, Error> {
        Ok(Self::new(Engine::create(descriptor, id, job, imported, origin)?, None))
    }

    #[inline]
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// For the changes that no machine's rules bear on.
    #[inline]
    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }

    #[inline]
    fn is_standard(&self) -> bool {
        self.engine.machine().unknown().is_some()
    }

    /// The standard rules' view of it, unless its machine is the application's own.
    #[inline]
    pub fn standard(&self) -> Option<StandardView<'_>> {
        self.is_standard().then(|| self.as_standard(PhantomData))
    }

    #[inline]
    fn standard_mut(&mut self) -> Option<StandardEditor<'_>> {
        self.is_standard().then(|| self.as_standard_mut(PhantomData))
    }

    #[inline]
    pub fn as_standard(&self, _: IsStandard) -> StandardView<'_> {
        StandardView::new(&self.engine, self.standard.as_deref())
    }

    #[inline]
    pub fn as_standard_mut(&mut self, _: IsStandard) -> StandardEditor<'_> {
        StandardEditor::new(&mut self.engine, &mut self.standard, self.fence)
    }

    /// Checks who acts, and gives them the time of the update that they are part of.
    #[inline(always)]
    pub fn origin<'b>(&self, by: &'b By<'_>) -> Result<Origin<'b>, Error> {
        by.resolve(self.clock)
    }

    #[cfg(feature = "std")]
    pub fn set_clock(&mut self, now: Option<Timestamp>) {
        self.clock = now;
    }

    /// The version that its store has; 0 if it is in none.
    pub fn version(&self) -> u64 {
        #[cfg(feature = "std")]
        return self.baseline.version();
        #[cfg(not(feature = "std"))]
        0
    }

    pub fn replace_fence(&mut self, fence: Fence) -> Fence {
        mem::replace(&mut self.fence, fence)
    }

    #[inline]
    pub fn is_final(&self) -> bool {
        self.standard().map_or_else(|| self.engine.is_final(), StandardView::is_final)
    }

    pub fn cause(&self) -> Option<Cause> {
        self.standard()?.cause()
    }

    pub fn ledger(&self) -> &Ledger {
        static EMPTY: Ledger = Ledger::EMPTY;
        self.standard().map_or(&EMPTY, StandardView::ledger)
    }

    /// When a sweep next has something to do.
    pub fn due_at(&self) -> Option<Timestamp> {
        self.standard()?.due_at()
    }
}
