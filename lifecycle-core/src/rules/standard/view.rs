//! The two views through which the standard rules reach an operation.

use alloc::boxed::Box;

use super::{Cause, Fence, StandardData, state::State};
use crate::{Action, Error, engine::Engine, machine::States, rules::effects::Ledger};

/// An operation on the standard machine, to read.
#[derive(Clone, Copy)]
pub(crate) struct StandardView<'a> {
    pub(super) engine: &'a Engine,
    pub(super) data: &'a StandardData,
}

/// An operation on the standard machine, to change.
pub(crate) struct StandardEditor<'a> {
    pub(super) engine: &'a mut Engine,
    pub(super) data: &'a mut Option<Box<StandardData>>,
    /// What the claim that commands are coming through allows.
    pub(super) fence: Fence,
}

impl<'a> StandardView<'a> {
    #[inline]
    pub fn new(engine: &'a Engine, data: Option<&'a StandardData>) -> Self {
        static NONE: StandardData = StandardData::NONE;
        Self { engine, data: data.unwrap_or(&NONE) }
    }

    pub fn engine(self) -> &'a Engine {
        self.engine
    }

    #[inline]
    pub fn ledger(self) -> &'a Ledger {
        &self.data.ledger
    }

    #[inline]
    pub fn state(self) -> State {
        // A tag is checked when it is read, so there always is a state.
        State::from_tag(self.engine.state().0).unwrap_or(State::Unknown)
    }

    pub fn cause(self) -> Option<Cause> {
        Cause::of(self.engine.machine(), self.engine.state(), self.engine.summary().substate())
    }

    /// Whether only `rerun` or an amendment can reopen it. A cancel request closes the retry edges.
    #[inline]
    pub fn is_final(self) -> bool {
        self.engine.is_final()
            || (self.engine.has_ended()
                && (self.data.cancel.is_some() || self.has_failed_for_good()))
    }
}

impl<'a> StandardEditor<'a> {
    #[inline]
    pub fn new(
        engine: &'a mut Engine,
        data: &'a mut Option<Box<StandardData>>,
        fence: Fence,
    ) -> Self {
        Self { engine, data, fence }
    }

    #[inline]
    pub fn view(&self) -> StandardView<'_> {
        StandardView::new(self.engine, self.data.as_deref())
    }

    #[inline]
    pub(super) fn state(&self) -> State {
        self.view().state()
    }

    #[inline]
    pub(super) fn data(&self) -> &StandardData {
        self.view().data
    }

    pub(super) fn data_mut(&mut self) -> &mut StandardData {
        self.split().1
    }

    /// Borrows the engine and the data together, for a method of the data that appends an entry.
    pub(super) fn split(&mut self) -> (&mut Engine, &mut StandardData) {
        (self.engine, self.data.get_or_insert_with(|| Box::new(StandardData::NONE)))
    }

    #[inline]
    pub(super) fn permit(&self, action: Action) -> Result<(), Error> {
        self.view().permit(action)
    }
}
