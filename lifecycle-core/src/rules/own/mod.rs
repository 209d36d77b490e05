//! The rules of an application's own machine: timeouts, and effects that hold a state.
//!
//! Like the standard rules, they work through two borrowed views of an operation: [`OwnView`] reads
//! and [`OwnEditor`] writes.

mod asking;
mod data;
mod effect;
mod family;
mod moves;
mod timeout;

use alloc::boxed::Box;

pub(crate) use data::OwnData;
pub(crate) use effect::Sequel;

use crate::engine::Engine;

/// An operation on an own machine, to read.
#[derive(Clone, Copy)]
pub(crate) struct OwnView<'a> {
    engine: &'a Engine,
    data: &'a OwnData,
}

/// An operation on an own machine, to change.
pub(crate) struct OwnEditor<'a> {
    engine: &'a mut Engine,
    data: &'a mut Option<Box<OwnData>>,
}

impl<'a> OwnView<'a> {
    pub fn new(engine: &'a Engine, data: Option<&'a OwnData>) -> Self {
        static NONE: OwnData = OwnData::NONE;
        Self { engine, data: data.unwrap_or(&NONE) }
    }
}

impl<'a> OwnEditor<'a> {
    pub fn new(engine: &'a mut Engine, data: &'a mut Option<Box<OwnData>>) -> Self {
        Self { engine, data }
    }

    fn view(&self) -> OwnView<'_> {
        OwnView::new(self.engine, self.data.as_deref())
    }

    /// Borrows the engine and the data together, for a method of the data that appends an entry.
    fn split(&mut self) -> (&mut Engine, &mut OwnData) {
        (self.engine, self.data.get_or_insert_with(|| Box::new(OwnData::NONE)))
    }
}
