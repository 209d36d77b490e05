//! How a whole job type stands, at a cost that does not grow with what has ended.

use alloc::{
    collections::BTreeMap,
    string::{String, ToString},
    vec::Vec,
};
use core::time::Duration;

use super::{AnyJobType, Erased, Sieve, Trouble};
use crate::{
    Error, ErrorKind, Health, Search, StateInfo, Timestamp,
    machine::{NamedState, Tag},
    operation::untyped::{EntryView, Untyped},
    store::{Condition, Order, Outbox, Query},
    tracker::{
        search::{Criteria, any_of, ended_in, open_in},
        untyped::PAGE,
    },
};

/// The sets that a survey counts, besides the operations that it lists.
const TALLIED: [Sieve; 5] =
    [Sieve::Person, Sieve::Later, Sieve::Callback, Sieve::Children, Sieve::Unswept];

/// How many operations are in a state.
#[derive(Clone, Debug)]
pub struct Census {
    pub state: StateInfo,
    pub count: u64,
    /// Whether there are more than were counted.
    pub is_cut: bool,
    /// When each that was counted was created, newest first, if the state is terminal and they were
    /// counted up to a limit.
    pub created: Vec<Timestamp>,
}

/// An operation that needs attention.
#[derive(Debug)]
pub struct Case {
    /// `None` if its row cannot be read, or has been purged.
    pub state: Option<StateInfo>,
    /// Whom it was assigned to, or else its job type's owner.
    pub owner: String,
    pub troubles: Vec<Trouble>,
    pub conflict: Option<Contradiction>,
    /// When each of its messages that were set aside was recorded, if that can be read.
    pub set_aside: Vec<Option<Timestamp>>,
}

/// A conflict that nobody has dealt with.
#[derive(Debug)]
pub struct Contradiction {
    pub at: Timestamp,
    pub state: String,
    pub claimed: String,
}

/// What needs attention in one job type, and what merely waits.
#[derive(Debug)]
pub struct Survey {
    pub as_of: Timestamp,
    /// By id.
    pub cases: BTreeMap<String, Case>,
    pub in_outbox: u64,
    pub failing_in_outbox: u64,
    /// Whether every operation that could need attention was read. If not, there may be more.
    pub is_whole: bool,
    tallies: [u64; TALLIED.len()],
    /// When the oldest in each state was created, by its tag.
    oldest: BTreeMap<u8, Timestamp>,
}

/// Narrows a search to what a sieve keeps.
pub fn sifted(mut search: Search, sieve: Sieve) -> Search {
    search.criteria.sieve = Some(sieve);
    search
}

impl Survey {
    /// How many wait in this way, or are unswept.
    pub fn count(&self, sieve: Sieve) -> u64 {
        TALLIED.iter().zip(self.tallies).find(|(it, _)| **it == sieve).map_or(0, |(_, count)| count)
    }

    /// The age of the oldest in an open state, if that is known.
    pub fn oldest(&self, state: StateInfo) -> Option<Duration> {
        let created = self.oldest.get(&state.tag()).filter(|_| !state.is_terminal())?;
        Some(self.as_of.since(*created))
    }
}

impl AnyJobType {
    /// The same job type, on which a read is given up after `limit`. A write keeps its own limit.
    #[must_use]
    pub fn reading_within(&self, limit: Duration) -> Self {
        let mut copy = self.clone();
        copy.tracker.store.read_limit = copy.tracker.store.read_limit.min(limit);
        copy
    }

    pub async fn health(&self) -> Result<Health<Erased>, Error> {
        self.tracker.health().await
    }

    /// Counts every state, without reading an operation. It stops at `most_ended` in each terminal one.
    pub async fn census(&self, most_ended: Option<usize>) -> Result<Vec<Census>, Error> {
        let mut counts = self.tracker.count_where(&[open_in(self.machine())]).await?;
        if most_ended.is_none() {
            counts.extend(self.tracker.count_where(&[ended_in(self.machine())]).await?);
        }
        let mut all = Vec::new();
        for state in self.machine().states().collect::<Vec<_>>() {
            let tag = Tag(state.tag());
            let Some(most) = most_ended.filter(|_| state.is_terminal()) else {
                let count = counts.iter().find(|it| it.0 == tag).map_or(0, |it| it.1);
                all.push(Census { state, count, is_cut: false, created: Vec::new() });
                continue;
            };
            let newest = self
                .tracker
                .places(&[any_of([tag])], Order::Newest, None, most.saturating_add(1))
                .await?;
            let created: Vec<_> = newest.iter().take(most).map(|(time, _)| *time).collect();
            all.push(Census {
                state,
                count: created.len() as u64,
                is_cut: newest.len() > most,
                created,
            });
        }
        Ok(all)
    }

    /// Takes stock. It reads about `most` at most of the open operations, the ended ones with an
    /// unsettled effect, the conflicts and the messages that were set aside.
    pub async fn survey(&self, most: usize) -> Result<Survey, Error> {
        let (now, mut cases, mut oldest) = (self.now(), BTreeMap::new(), BTreeMap::new());
        let mut tallies = [0; TALLIED.len()];
        let mut list = |id: &str, op: Option<&Untyped>, troubles: Vec<Trouble>| {
            if !troubles.is_empty() {
                cases.insert(String::from(id), Case { troubles, ..self.case(op) });
            }
        };
        let see = |id: &str, op: Option<&Untyped>, troubles: Vec<Trouble>| {
            if let Some(op) = op {
                oldest.entry(op.engine().state().0).or_insert(op.engine().summary().created_at());
                for (sieve, tally) in TALLIED.iter().zip(&mut tallies) {
                    *tally += u64::from(sieve.keeps(op, &troubles, now));
                }
            }
            list(id, op, troubles);
        };
        let is_whole = self.tracker.read_watched(most, now, see).await?;
        if !is_whole {
            // A backlog must not hide an effect in doubt, and those have an index.
            let unsettled =
                Criteria::oldest([open_in(self.machine()), Condition::UnsettledEffects]);
            self.tracker.read_matching(&unsettled, most, now, list).await?;
        }
        let backlog = self.tracker.backlog().await?;
        let (in_outbox, failing_in_outbox) = (backlog.waiting(), backlog.failing());
        let mut survey =
            Survey { as_of: now, cases, in_outbox, failing_in_outbox, is_whole, tallies, oldest };
        self.add_conflicts(most, &mut survey).await?;
        if backlog.set_aside() > 0 {
            self.add_set_aside(most, &mut survey).await?;
        }
        Ok(survey)
    }

    fn case(&self, op: Option<&Untyped>) -> Case {
        let assigned = op.and_then(|op| Some(op.standard()?.assignment()?.0));
        let owner = assigned.or(self.tracker.job.descriptor.policy.owner).unwrap_or(self.kind());
        Case {
            state: op.map(|op| self.machine().info(op.engine().state())),
            owner: owner.into(),
            troubles: Vec::new(),
            conflict: None,
            set_aside: Vec::new(),
        }
    }

    /// Gives each of these operations a case, unless it has one.
    async fn open_cases(&self, mut ids: Vec<&str>, survey: &mut Survey) -> Result<(), Error> {
        ids.retain(|id| !survey.cases.contains_key(*id));
        ids.dedup();
        for ids in ids.chunks(PAGE) {
            for (id, read) in ids.iter().zip(self.tracker.get_many(ids).await?) {
                let mut case = self.case(read.as_deref().ok());
                // A message outlasts its operation.
                let is_gone =
                    |it: &Error| matches!(it.kind(), ErrorKind::Purged | ErrorKind::NotFound);
                case.troubles.extend(read.err().filter(|it| !is_gone(it)).map(Trouble::Unreadable));
                survey.cases.insert(String::from(*id), case);
            }
        }
        Ok(())
    }

    async fn add_conflicts(&self, most: usize, survey: &mut Survey) -> Result<(), Error> {
        let rows = self.tracker.store.conflicts(self.kind(), most).await?;
        survey.is_whole &= rows.len() < most;
        self.open_cases(rows.iter().map(|(id, _)| id.as_str()).collect(), survey).await?;
        let name = |state| NamedState::<Erased>::new(self.machine(), state).to_string();
        for (id, bytes) in &rows {
            let Some(case) = survey.cases.get_mut(id) else { continue };
            match self.tracker.job.decode_row(id, bytes) {
                Ok(entry) => {
                    let entry = entry.into_owned();
                    let claimed = EntryView::new(&entry, self.machine()).conflict().map(|it| it.0);
                    let (state, claimed) =
                        (name(entry.state), name(claimed.unwrap_or(entry.state)));
                    case.conflict = Some(Contradiction { at: entry.at, state, claimed });
                }
                Err(error) => case.troubles.push(Trouble::Unreadable(error)),
            }
        }
        Ok(())
    }

    async fn add_set_aside(&self, most: usize, survey: &mut Survey) -> Result<(), Error> {
        let rows = self.tracker.store.list_set_aside(self.kind(), None, most).await?;
        survey.is_whole &= rows.len() < most;
        self.open_cases(rows.iter().map(|row| row.id()).collect(), survey).await?;
        for row in &rows {
            let Some(case) = survey.cases.get_mut(row.id()) else { continue };
            let entry = self.tracker.job.decode_row(row.id(), row.bytes());
            case.set_aside.push(entry.ok().map(|entry| entry.at));
        }
        Ok(())
    }
}
