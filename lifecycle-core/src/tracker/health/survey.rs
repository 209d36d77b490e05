//! Taking stock of one job type.

use alloc::{string::String, vec::Vec};

use crate::{
    Cause, Error, Health, State,
    engine::Slot,
    health::{MAX_LISTED, OutboxBacklog},
    machine::{NamedState, Tag},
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
        let counts = self.count_where(&[open_in(self.job.descriptor.machine)]).await?;
        crate::tracker::commit::set_open(self.job.descriptor, |state| count_of(&counts, state));
        Ok(())
    }

    /// A report from reading at most about `most` open operations, and as many that ended with an
    /// effect in doubt. Each is also shown to `inspect`. The flag is false if it stopped at that limit.
    pub async fn health_within<T>(
        &self,
        most: usize,
        mut inspect: impl FnMut(&Untyped),
    ) -> Result<(Health<T>, bool), Error> {
        let (machine, mut health) =
            (self.job.descriptor.machine, Health::new(self.job.descriptor, self.now()));
        let in_doubt = Criteria::oldest([ended_in(machine), Condition::UnsettledEffects]);
        let open = Criteria { takes_removed_states: true, ..Criteria::oldest([open_in(machine)]) };
        let mut is_whole = true;
        for criteria in [in_doubt, open] {
            is_whole &= self.add_found(&criteria, most, &mut inspect, &mut health).await?;
        }
        self.add_endings(&mut health).await?;
        health.set_backlog(self.backlog().await?);
        self.add_conflicts(&mut health).await?;
        Ok((health, is_whole))
    }

    /// Says whether it came to the end of what the search finds.
    async fn add_found<T>(
        &self,
        criteria: &Criteria,
        most: usize,
        inspect: &mut impl FnMut(&Untyped),
        health: &mut Health<T>,
    ) -> Result<bool, Error> {
        let mut after = None::<String>;
        for _ in 0..most.div_ceil(PAGE) {
            let page = self.search(criteria, after.as_deref(), PAGE).await?;
            for op in &page.operations {
                inspect(op);
                health.add(op);
                let job = op.engine().values().get(Slot::JOB).filter(|_| !op.engine().has_ended());
                if let Some(Err(error)) = job.map(self.job.descriptor.check_job) {
                    health.add_unreadable(op.engine().id(), &error);
                }
            }
            let standard = page.operations.iter().filter_map(|op| op.standard());
            self.add_stalled_joins(standard.collect(), health).await?;
            page.unreadable.iter().for_each(|(id, error)| health.add_unreadable(id, error));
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
