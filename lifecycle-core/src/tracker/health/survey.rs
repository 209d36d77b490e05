//! Taking stock of one job type.

use alloc::{string::String, vec::Vec};

use crate::{
    Cause, Error, Health, State,
    engine::Slot,
    health::{MAX_LISTED, OutboxBacklog},
    machine::NamedState,
    operation::untyped::{EntryView, Untyped},
    rules::standard::standard_state,
    store::{Condition, Query, Selector},
    tracker::untyped::{PAGE, UntypedTracker},
};

impl<S: Query> UntypedTracker<S> {
    /// `T` is the job's state enum.
    pub async fn health<T>(&self) -> Result<Health<T>, Error> {
        let (health, _) = self.health_within(usize::MAX, |_| ()).await?;
        #[cfg(feature = "metrics")]
        crate::tracker::commit::set_open(self.job.descriptor, |state| {
            health.count_and_oldest(state).0
        });
        Ok(health)
    }

    /// Counts what is open, for the gauges.
    #[cfg(feature = "metrics")]
    pub async fn gauge_open(&self) -> Result<(), Error> {
        let (machine, mut counts) =
            (self.job.descriptor.machine, alloc::collections::BTreeMap::new());
        for state in machine.tags().filter(|state| !machine.is_terminal(*state)) {
            counts.insert(state.0, self.count(&[Selector::State(state.0)]).await?);
        }
        crate::tracker::commit::set_open(self.job.descriptor, |state| {
            counts.get(&state.0).copied().unwrap_or(0)
        });
        Ok(())
    }

    /// A report from reading at most about `most` operations, each of which is also shown to
    /// `inspect`. The flag is false if it stopped at that limit.
    pub async fn health_within<T>(
        &self,
        most: usize,
        mut inspect: impl FnMut(&Untyped),
    ) -> Result<(Health<T>, bool), Error> {
        let (machine, mut health) =
            (self.job.descriptor.machine, Health::new(self.job.descriptor, self.now()));
        let mut unfinished = self.states(false);
        unfinished.push(Selector::UnsettledEffects);
        unfinished.extend(self.removed_states().await?);
        let mut after = None::<String>;
        for _ in 0..most.div_ceil(PAGE) {
            let page = self.list(&unfinished, after.as_deref(), PAGE).await?;
            for op in &page.operations {
                inspect(op);
                health.add(op);
                let job = op.engine().values().get(Slot::JOB).filter(|_| !op.engine().has_ended());
                if let Some(Err(error)) = job.map(self.job.descriptor.check_job) {
                    health.add_unreadable(op.engine().id(), &error);
                }
            }
            let standard = page.operations.iter().filter_map(|op| op.standard());
            self.add_stalled_joins(standard.collect(), &mut health).await?;
            page.unreadable.iter().for_each(|(id, error)| health.add_unreadable(id, error));
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        for tag in machine.tags().filter(|tag| machine.is_terminal(*tag)) {
            let state = NamedState::new(machine, tag);
            if standard_state(machine, tag) != Some(State::Canceled) {
                health.add_ended(state, None, self.count(&[Selector::State(tag.0)]).await?);
                continue;
            }
            for &cause in Cause::ALL {
                health.add_ended(state, Some(cause), self.count(&[Selector::Cause(cause)]).await?);
            }
        }
        health.set_backlog(self.backlog().await?);
        self.add_conflicts(&mut health).await?;
        Ok((health, after.is_none()))
    }

    async fn add_conflicts<T>(&self, health: &mut Health<T>) -> Result<(), Error> {
        let rows = self.store.conflicts(self.kind(), MAX_LISTED).await?;
        let mut total = rows.len() as u64;
        if rows.len() == MAX_LISTED {
            let counts = self.store.count_by_state(self.kind(), &[Condition::Conflicted]).await?;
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

    pub async fn backlog(&self) -> Result<Option<OutboxBacklog>, Error> {
        let Some(backlog) = self.store.backlog(self.kind()).await? else { return Ok(None) };
        let oldest = backlog.oldest.as_ref().map(|row| self.job.decode_row(row.id(), row.bytes()));
        let age = oldest.and_then(Result::ok).map(|entry| self.now().since(entry.at));
        Ok(Some(OutboxBacklog::new(&backlog, age)))
    }
}
