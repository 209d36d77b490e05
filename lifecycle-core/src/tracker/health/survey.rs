//! Taking stock of one job type.

use alloc::{boxed::Box, string::String, vec, vec::Vec};

use super::Trouble;
use crate::{
    Cause, Error, Health, State, Timestamp,
    health::{MAX_LISTED, OutboxBacklog},
    machine::{Machine, NamedState, Tag},
    operation::untyped::{EntryView, Untyped},
    rules::standard::standard_state,
    store::{Condition, Query},
    tracker::{
        search::{Criteria, any_of, ended_in, open_in},
        untyped::{PAGE, UntypedTracker},
    },
};

fn count_of(counts: &[(Tag, u64)], state: Tag) -> u64 {
    counts.iter().find(|(tag, _)| *tag == state).map_or(0, |(_, count)| *count)
}

/// Where whatever needs attention is: among the ended with an unsettled effect, and the open.
pub(super) fn watched(machine: &Machine) -> [Criteria; 2] {
    [
        Criteria::oldest([ended_in(machine), Condition::UnsettledEffects]),
        Criteria { takes_removed_states: true, ..Criteria::oldest([open_in(machine)]) },
    ]
}

impl<S: Query> UntypedTracker<S> {
    /// `T` is the job's state enum.
    pub async fn health<T>(&self) -> Result<Health<T>, Error> {
        let mut health = Health::new(self.job.descriptor, self.now());
        self.read_watched(usize::MAX, health.as_of(), |id, op, troubles| {
            health.add(id, op, troubles)
        })
        .await?;
        self.add_endings(&mut health).await?;
        health.set_backlog(self.backlog().await?);
        self.add_conflicts(&mut health).await?;
        #[cfg(feature = "metrics")]
        crate::tracker::commit::set_open(self.job.descriptor, |state| {
            health.count_and_oldest(state).0
        });
        Ok(health)
    }

    /// Counts what is open, for the gauges.
    #[cfg(feature = "metrics")]
    pub async fn gauge_open(&self) -> Result<(), Error> {
        let counts = self.count_where(&[open_in(self.job.descriptor.machine)]).await?;
        crate::tracker::commit::set_open(self.job.descriptor, |state| count_of(&counts, state));
        Ok(())
    }

    /// Shows `see` each operation that could need attention, with what is wrong with it. A row that
    /// cannot be read comes as its id alone. Of the open and of the ended, it reads about `most` at
    /// most, and says whether that was all.
    pub(in crate::tracker) async fn read_watched(
        &self,
        most: usize,
        now: Timestamp,
        mut see: impl FnMut(&str, Option<&Untyped>, Vec<Trouble>),
    ) -> Result<bool, Error> {
        let mut is_whole = true;
        for criteria in watched(self.job.descriptor.machine) {
            is_whole &= self.read_matching(&criteria, most, now, &mut see).await?;
        }
        Ok(is_whole)
    }

    /// The same, for those that meet these criteria.
    pub(in crate::tracker) async fn read_matching(
        &self,
        criteria: &Criteria,
        most: usize,
        now: Timestamp,
        mut see: impl FnMut(&str, Option<&Untyped>, Vec<Trouble>),
    ) -> Result<bool, Error> {
        let mut after = None::<String>;
        for _ in 0..most.div_ceil(PAGE) {
            let page = self.search(criteria, after.as_deref(), PAGE).await?;
            let operations: Vec<&Untyped> = page.operations.iter().map(Box::as_ref).collect();
            let troubles = self.troubles(&operations, now).await?;
            for (op, troubles) in operations.into_iter().zip(troubles) {
                see(op.engine().id(), Some(op), troubles);
            }
            for (id, error) in page.unreadable {
                see(&id, None, vec![Trouble::Unreadable(error)]);
            }
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        Ok(after.is_none())
    }

    async fn add_endings<T>(&self, health: &mut Health<T>) -> Result<(), Error> {
        let machine = self.job.descriptor.machine;
        let endings = || machine.tags().filter(|tag| machine.is_terminal(*tag));
        let has_causes = |tag| standard_state(machine, tag) == Some(State::Canceled);
        let counts = self.count_where(&[any_of(endings().filter(|tag| !has_causes(*tag)))]).await?;
        for tag in endings() {
            let state = NamedState::new(machine, tag);
            if !has_causes(tag) {
                health.add_ended(state, None, count_of(&counts, tag));
                continue;
            }
            for &cause in Cause::ALL {
                let counts = self.count_where(&[Condition::Cause(cause)]).await?;
                health.add_ended(state, Some(cause), count_of(&counts, tag));
            }
        }
        Ok(())
    }

    async fn add_conflicts<T>(&self, health: &mut Health<T>) -> Result<(), Error> {
        let rows = self.store.conflicts(self.kind(), MAX_LISTED).await?;
        let mut total = rows.len() as u64;
        if rows.len() == MAX_LISTED {
            let counts = self.count_where(&[Condition::Conflicted]).await?;
            total = counts.iter().map(|(_, count)| count).sum();
        }
        let mut entries = Vec::new();
        for (id, bytes) in &rows {
            match self.job.decode_row(id, bytes) {
                Ok(entry) => entries.push((id.as_str(), entry.into_owned())),
                Err(error) => health.add_unreadable(id, &error),
            }
        }
        let machine = self.job.descriptor.machine;
        health.add_conflicts(
            total,
            entries.iter().map(|(id, entry)| (*id, EntryView::new(entry, machine))),
        );
        Ok(())
    }

    pub async fn backlog(&self) -> Result<OutboxBacklog, Error> {
        let backlog = self.store.backlog(self.kind()).await?;
        let oldest = backlog.oldest.as_ref().map(|row| self.job.decode_row(row.id(), row.bytes()));
        let age = oldest.and_then(Result::ok).map(|entry| self.now().since(entry.at));
        Ok(OutboxBacklog::new(&backlog, age))
    }
}
