//! An operation and its entries, of any job type.

use alloc::{
    boxed::Box,
    string::{String, ToString},
};
use core::fmt;

use serde::{Serialize, Serializer};

use super::{Erased, Seen};
use crate::{
    Action, EffectRecord, Lifecycle, Machine, Snapshot, StateInfo, States, Status, Timestamp,
    engine::history::EntryData,
    operation::untyped::{EntryView, Untyped},
    view::EntryFields,
};

/// As [`Snapshot`].
#[derive(Debug)]
pub struct AnyOperation(pub(super) Box<Untyped>);

impl AnyOperation {
    pub fn id(&self) -> &str {
        self.0.engine().id()
    }

    pub fn state(&self) -> StateInfo {
        self.0.engine().machine().info(self.0.engine().state())
    }

    pub fn status(&self, now: Timestamp) -> Status<Erased> {
        Status::of(&self.0, now)
    }

    /// Why it failed, or was canceled.
    pub fn reason(&self) -> Option<&str> {
        self.0.standard()?.reason()
    }

    pub fn seen(&self) -> Seen {
        Seen::of(&self.0)
    }

    pub fn references(&self) -> &[(String, String)] {
        self.0.engine().references()
    }

    pub fn effects(&self) -> &[EffectRecord] {
        self.0.ledger().effects()
    }

    /// Its parent's kind and id.
    pub fn parent(&self) -> Option<(&str, &str)> {
        self.0.parent().map(|link| (link.kind.as_str(), link.id.as_str()))
    }

    pub fn is_parent(&self) -> bool {
        self.0.is_parent()
    }

    /// On an own machine, where its stay's timeout leads, and when.
    pub fn timeout(&self) -> Option<(StateInfo, Timestamp)> {
        let (to, due) = self.0.own()?.timeout()?;
        Some((self.0.engine().machine().info(to), due))
    }

    /// Itself with its job type, if that is `J`.
    pub fn typed<J: Lifecycle>(&self) -> Option<Snapshot<J>> {
        let engine = self.0.engine();
        let is_of_type =
            (engine.kind(), engine.machine().name()) == (J::KIND, J::State::MACHINE.name());
        is_of_type.then(|| Snapshot::new(self.0.clone()))
    }
}

/// As [`Entry`](crate::Entry).
#[derive(Debug)]
pub struct AnyEntry {
    pub(super) data: EntryData,
    pub(super) machine: &'static Machine,
}

impl AnyEntry {
    fn view(&self) -> EntryView<'_> {
        EntryView::new(&self.data, self.machine)
    }

    pub fn number(&self) -> u64 {
        self.data.number
    }

    pub fn at(&self) -> Timestamp {
        self.data.at
    }

    pub fn action(&self) -> Action {
        self.data.action
    }

    pub fn state(&self) -> StateInfo {
        self.machine.info(self.data.state)
    }

    pub fn is_move(&self) -> bool {
        self.data.is_move
    }

    pub fn attempt(&self) -> u32 {
        self.data.attempt
    }

    pub fn actor(&self) -> &str {
        &self.data.actor
    }

    /// Whatever came with the action, with control characters escaped.
    pub fn details(&self) -> String {
        let whole = self.view().details().to_string();
        whole
            .strip_prefix(self.action().name())
            .unwrap_or(&whole)
            .trim_start_matches([',', ' '])
            .into()
    }
}

impl fmt::Display for AnyEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl Serialize for AnyEntry {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        EntryFields::<Erased>::of_view(self.view()).serialize(serializer)
    }
}
