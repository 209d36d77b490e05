//! An operation and its entries, of any job type.

use alloc::{
    boxed::Box,
    string::{String, ToString},
    vec::Vec,
};
use core::{fmt, time::Duration};

use serde::{Serialize, Serializer};

use super::{AnyJobType, Erased, Seen, Trouble};
use crate::{
    Action, EffectRecord, EffectState, Error, IdempotencyKey, Lifecycle, Machine, Resolution,
    Snapshot, StateInfo, States, Status, Step, Timestamp,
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

    pub fn idempotency_key(&self, effect: &str) -> IdempotencyKey {
        self.0.ledger().key(effect, self.0.engine())
    }

    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        self.0.standard().into_iter().flat_map(|it| it.steps())
    }

    /// Whom it was assigned to, or else its job type's owner.
    pub fn owner(&self) -> Option<&str> {
        let assigned = self.0.standard().and_then(|it| it.assignment()).map(|(owner, _)| owner);
        assigned.or(self.0.engine().policy().owner)
    }

    /// How many more times the library would retry it by itself.
    pub fn retries_left(&self) -> Option<u32> {
        self.0.standard().filter(|it| !it.is_final()).map(|it| it.retries_left())
    }

    /// The number of its last move.
    pub fn last_move(&self) -> u64 {
        self.0.engine().summary().changed_in()
    }

    /// The time that it has spent in a state, as its timings count that.
    pub fn time_in(&self, state: StateInfo, now: Timestamp) -> Duration {
        let (engine, summary) = (self.0.engine(), self.0.engine().summary());
        let end = if engine.has_ended() {
            summary.changed_at()
        } else {
            now.max(summary.last_entry_at())
        };
        let stays = summary.dwell().map(|(tag, _, stay)| (tag, stay));
        let stays = stays.chain([(summary.state(), end.since(summary.changed_at()))]);
        let own = stays.filter(|(tag, _)| tag.0 == state.tag());
        own.fold(Duration::ZERO, |sum, (_, stay)| sum.saturating_add(stay))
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

impl AnyJobType {
    /// What health lists it for, besides conflicts and messages.
    pub async fn troubles(&self, operation: &AnyOperation) -> Result<Vec<Trouble>, Error> {
        Ok(self.tracker.troubles(&[&operation.0], self.now()).await?.pop().unwrap_or_default())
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

    /// Its reason, its prompt, or the name of its effect, step or question.
    pub fn text(&self) -> Option<&str> {
        self.data.detail.text.as_deref()
    }

    pub fn note(&self) -> Option<&str> {
        self.data.note.as_deref()
    }

    pub fn event(&self) -> Option<&str> {
        self.data.event.as_deref()
    }

    pub fn resolution(&self) -> Option<Resolution> {
        self.view().resolution()
    }

    pub fn effect_state(&self) -> Option<EffectState> {
        self.view().effect_state()
    }

    /// The state that a conflict's news claimed.
    pub fn claimed(&self) -> Option<StateInfo> {
        self.view().conflict().map(|(state, _)| self.machine.info(state))
    }

    /// Whatever came with the action besides its text, note and event id, with control characters
    /// escaped.
    pub fn details(&self) -> String {
        let mut bare = self.data.clone();
        (bare.detail.text, bare.note, bare.event) = (None, None, None);
        let whole = EntryView::new(&bare, self.machine).details().to_string();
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
