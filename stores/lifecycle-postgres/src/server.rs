//! What a store has learnt of its server: what it may use there, the time, and the kinds' machines.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use lifecycle_core::{Error, StoreFault, Timestamp, store::MachineSort};

use crate::{
    column::{Time, get},
    fault::Access,
    link::Link,
    reading::{Moment, Reading},
    statement::query,
};

/// How long the answers of a survey are used before a call on the pool makes another.
const SURVEY_PERIOD: Duration = Duration::from_secs(10);

/// An answer that took longer than this says too little about the time.
const SLOWEST_READING: Duration = Duration::from_secs(1);

/// For how long after a statement was stuck the next may be too.
const STUCK_SPELL: Duration = Duration::from_secs(120);

/// SQL for whether the second step of the migrations has run, as the statement's snapshot has it.
macro_rules! is_migrated {
    () => {
        "EXISTS (SELECT FROM pg_attribute
            WHERE attrelid = 'lifecycle_schema'::regclass AND attname = 'steps')"
    };
}
pub(crate) use is_migrated;

const SURVEY: &str = concat!(
    "SELECT clock_timestamp(), ",
    is_migrated!(),
    ", bool_and(is_held) FILTER (WHERE privilege = 'SELECT'), bool_and(is_held)
    FROM (
        SELECT privilege, has_table_privilege(oid, privilege) IS TRUE AS is_held
        FROM (VALUES
            ('lifecycle_blobs'::name, '{SELECT,INSERT,DELETE}'::text[]),
            ('lifecycle_set_aside', '{SELECT,INSERT,DELETE}'),
            ('lifecycle_kinds', '{SELECT,INSERT}'),
            ('lifecycle_children', '{SELECT,INSERT,UPDATE}'),
            ('lifecycle_outbox', '{UPDATE}')
        ) AS needed (name, privileges)
        LEFT JOIN pg_class ON relname = name AND pg_table_is_visible(oid),
        unnest(privileges) AS privilege
    ) AS rights"
);

/// How much of what the second step adds the store can use. At any level it does all that the
/// first release did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// The step has not run.
    #[default]
    Unmigrated,
    /// It has, and the role may not read its tables.
    Ungranted,
    /// The role may read them.
    Reading,
    /// The role may write them too.
    Full,
}

/// It is shared by a store's clones and transactions.
#[derive(Debug, Default)]
pub(crate) struct Server(Mutex<Facts>);

/// What lies behind a [`Server`]'s lock.
#[derive(Debug, Default)]
struct Facts {
    reach: Reach,
    surveyed_at: Option<Instant>,
    reading: Option<Reading>,
    /// When a connection was last closed because its answer did not come.
    stuck_at: Option<Instant>,
    /// Only records that are committed.
    sorts: HashMap<&'static str, MachineSort>,
}

impl Server {
    pub(crate) fn reach(&self) -> Reach {
        self.facts().reach
    }

    pub(crate) fn time(&self) -> Option<Timestamp> {
        self.facts().reading.map(|reading| reading.time_at(Moment::now()))
    }

    /// Whether [`time`](Self::time) is a guess until the next survey.
    pub(crate) fn doubts_time(&self) -> bool {
        self.facts().reading.is_some_and(|reading| reading.is_doubtful(Moment::now()))
    }

    pub(crate) fn note_stuck(&self) {
        self.facts().stuck_at = Some(Instant::now());
    }

    pub(crate) fn was_stuck_lately(&self) -> bool {
        self.facts().stuck_at.is_some_and(|at| at.elapsed() < STUCK_SPELL)
    }

    pub(crate) fn sort_of(&self, kind: &str) -> Option<MachineSort> {
        self.facts().sorts.get(kind).copied()
    }

    pub(crate) fn remember_sort(&self, kind: &'static str, sort: MachineSort) {
        self.facts().sorts.insert(kind, sort);
    }

    /// True for one caller in each period, who is then to make the survey.
    fn claim_survey(&self) -> bool {
        let mut facts = self.facts();
        let is_due = facts.surveyed_at.is_none_or(|at| at.elapsed() >= SURVEY_PERIOD);
        if is_due {
            facts.surveyed_at = Some(Instant::now());
        }
        is_due
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reads the server's clock, and finds out what the store can use. That never falls, because a
/// tracker relies on blobs once it has been promised them.
pub(crate) async fn survey(link: impl Link) -> Result<Reach, Error> {
    let asked_at = Instant::now();
    let rows = link.run(Access::Read, || query(SURVEY)).await?;
    let mut facts = link.server().facts();
    if let Some(row) = rows.first() {
        let now = Moment::now();
        let is_doubted = facts.reading.is_some_and(|reading| reading.is_doubtful(now));
        if is_doubted || now.steady - asked_at <= SLOWEST_READING {
            facts.reading = Some(Reading { time: get::<Time>(row, 0)?.0, read_at: now });
        }
        facts.surveyed_at = Some(now.steady);
        facts.reach = facts.reach.max(match (get(row, 1)?, get(row, 2)?, get(row, 3)?) {
            (false, _, _) => Reach::Unmigrated,
            (true, false, _) => Reach::Ungranted,
            (true, true, false) => Reach::Reading,
            (true, true, true) => Reach::Full,
        });
    }
    Ok(facts.reach)
}

/// Surveys if it is time to. A caller's transaction pays for that only if the time is in doubt.
pub(crate) async fn keep_current<L: Link>(link: L) -> Result<(), Error> {
    let server = link.server();
    if server.doubts_time() || (L::WRITE == Access::Commit && server.claim_survey()) {
        Box::pin(survey(&link)).await?;
    }
    Ok(())
}

/// What the store can use. Before it answers with less than `wanted`, it asks the server again.
pub(crate) async fn reach(link: impl Link, wanted: Reach) -> Result<Reach, Error> {
    match link.server().reach() {
        known if known >= wanted => Ok(known),
        _ => Box::pin(survey(link)).await,
    }
}

/// Fails, with the cure, unless the store can use that much.
pub(crate) async fn require(link: impl Link, wanted: Reach) -> Result<(), Error> {
    let cure = match reach(link, wanted).await? {
        found if found >= wanted => return Ok(()),
        Reach::Unmigrated => {
            "the tables lack a step; run lifecycle_postgres::MIGRATIONS[1] as their owner"
        }
        _ => {
            "the role lacks a right; grant it SELECT, INSERT and DELETE on lifecycle_blobs and \
             lifecycle_set_aside, SELECT and INSERT on lifecycle_kinds, \
             SELECT, INSERT and UPDATE on lifecycle_children, and UPDATE on lifecycle_outbox"
        }
    };
    Err(Error::store(StoreFault::ReadOnly, cure))
}
