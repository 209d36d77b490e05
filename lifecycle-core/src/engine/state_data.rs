//! The data that each state holds, and when a report may supply it.
//!
//! Data outlasts the stay that it came with. So that a late report can tell data of its own attempt
//! from an earlier one's, an own machine lists what it has carried over.

use alloc::vec::Vec;

use super::{Change, Engine, Outcome, Reason, Slot};
use crate::{Error, machine::Tag};

/// The states whose data came with an earlier stay, each with the attempt that it was given in.
type Carried = Vec<(Tag, u32)>;

impl Engine {
    fn carried(&self) -> Carried {
        self.values.note(Slot::CARRIED_DATA).unwrap_or_default()
    }

    fn set_carried(&mut self, carried: &Carried) {
        self.values.set_note(Slot::CARRIED_DATA, Some(carried).filter(|all| !all.is_empty()));
    }

    /// The attempt that a state's data was given in, if it has been carried over.
    fn carried_from(&self, state: Tag) -> Option<u32> {
        self.carried().into_iter().find_map(|(tag, attempt)| (tag == state).then_some(attempt))
    }

    fn has_data(&self, state: Tag) -> bool {
        self.values.get(Slot::data(state)).is_some()
    }

    /// Whether the current stay has been given no data.
    pub fn lacks_data(&self) -> bool {
        !self.has_data(self.state()) || self.carried_from(self.state()).is_some()
    }

    /// Whether no stay in `state` has been given data in this attempt.
    pub fn attempt_lacks_data(&self, state: Tag) -> bool {
        !self.has_data(state) || self.carried_from(state).is_some_and(|it| it < self.attempt())
    }

    /// Supplies the current state's data, which must be missing.
    pub fn fill_in(&mut self, data: Vec<u8>) -> Result<Outcome, Error> {
        self.fill_in_for(self.state(), data)
    }

    /// Supplies the data of any state, which must be missing.
    pub fn fill_in_for(&mut self, state: Tag, data: Vec<u8>) -> Result<Outcome, Error> {
        self.set_data(state, Some(data))?;
        let mut carried = self.carried();
        carried.retain(|(tag, _)| *tag != state);
        self.set_carried(&carried);
        self.touch();
        Ok(Outcome::Confirmed(Reason::MissingData))
    }

    #[inline]
    fn set_data(&mut self, state: Tag, data: Option<Vec<u8>>) -> Result<(), Error> {
        match data {
            Some(reason) if self.machine().holds_reason(state) => {
                self.values.set_small(Slot::data(state), reason);
                Ok(())
            }
            data => self.values.replace(Slot::data(state), data),
        }
    }

    /// Stores the data of the stay that `change` begins. Call it before the move is appended.
    #[inline]
    pub(super) fn begin_stay_with(
        &mut self,
        change: &Change<'_>,
        data: Option<Vec<u8>>,
    ) -> Result<(), Error> {
        match self.machine().unknown() {
            Some(_) => self.set_data(change.state, data),
            None => self.carry_data_into(change, data),
        }
    }

    fn carry_data_into(&mut self, change: &Change<'_>, data: Option<Vec<u8>>) -> Result<(), Error> {
        let (state, attempt, mut carried) = (change.state, self.attempt(), self.carried());
        // A report that comes back to a state without its data has only left it out.
        let keeps_data = data.is_none()
            && change.action.is_news()
            && change.attempt == attempt
            && !self.attempt_lacks_data(state);
        // `latest` data belongs to no one stay, so only other data takes its place.
        let keeps_latest = self.keeps_latest(state);
        if data.is_some() || !(keeps_data || keeps_latest) {
            self.set_data(state, data)?;
        }
        if change.attempt != attempt {
            let is_fresh = |tag: &Tag| {
                self.has_data(*tag) && self.carried_from(*tag).is_none() && !self.keeps_latest(*tag)
            };
            carried.extend(self.machine().tags().filter(is_fresh).map(|tag| (tag, attempt)));
        }
        carried.retain(|(tag, _)| *tag != state);
        carried.extend((keeps_data && !keeps_latest).then_some((state, attempt)));
        self.set_carried(&carried);
        Ok(())
    }
}
