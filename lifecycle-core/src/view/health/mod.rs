//! The report that [`Tracker::health`](crate::Tracker::health) makes, and its parts.

mod backlog;
mod concern;
mod shown;
mod table;

use alloc::{borrow::Cow, string::ToString, vec::Vec};
use core::time::Duration;

pub use backlog::OutboxBacklog;
pub(crate) use concern::MAX_LISTED;
pub use concern::{
    Conflict, EffectInDoubt, FutureDated, Listing, MissedDeadline, OverdueUnknown, Stranded,
    UnreadableRow,
};

use crate::{
    Cause, Error, Overdue, State, States, Timestamp,
    deadline::Deadline,
    descriptor::Descriptor,
    machine::{NamedState, Tag},
    standard::StandardView,
    untyped::{EntryView, Untyped},
};

/// Where each band of the age distribution begins.
const BANDS: [Duration; 6] = [
    Duration::ZERO,
    Duration::from_secs(60),
    Duration::from_secs(10 * 60),
    Duration::from_secs(60 * 60),
    Duration::from_secs(24 * 60 * 60),
    Duration::from_secs(7 * 24 * 60 * 60),
];

fn band_of(age: Duration) -> usize {
    BANDS.iter().rposition(|least| *least <= age).unwrap_or(0)
}

/// How all the operations of one job type stand: how many there are, how old the open ones are,
/// and which need a person.
///
/// It serializes for a dashboard, and prints as a table. `S` is the job's state enum.
#[derive(Clone, Debug)]
pub struct Health<S = State> {
    kind: Cow<'static, str>,
    as_of: Timestamp,
    open: Vec<Open<S>>,
    ended: Vec<Ended<S>>,
    due_for_sweep: u64,
    backing_off: u64,
    awaiting_callbacks: u64,
    open_questions: u64,
    joining: u64,
    conflicts: Listing<Conflict<S>>,
    overdue_unknowns: Listing<OverdueUnknown>,
    missed_deadlines: Listing<MissedDeadline<S>>,
    effects_in_doubt: Listing<EffectInDoubt<S>>,
    future_dated: Listing<FutureDated<S>>,
    stranded: Listing<Stranded>,
    unreadable: Listing<UnreadableRow>,
    outbox: Option<OutboxBacklog>,
}

/// The operations in one open state.
#[derive(Clone, Debug)]
struct Open<S> {
    state: NamedState<S>,
    oldest: Option<Duration>,
    by_age: [u64; BANDS.len()],
}

impl<S> Open<S> {
    fn count(&self) -> u64 {
        self.by_age.into_iter().fold(0, u64::saturating_add)
    }
}

/// The operations with one ending.
#[derive(Clone, Debug)]
struct Ended<S> {
    state: NamedState<S>,
    cause: Option<Cause>,
    count: u64,
}

impl<S> Health<S> {
    /// The job's kind.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The time that ages and deadlines were measured at.
    pub fn as_of(&self) -> Timestamp {
        self.as_of
    }

    /// How many operations are in this state. An open one that cannot be read is counted under
    /// [`unreadable`](Self::unreadable) instead.
    pub fn count(&self, state: S) -> u64
    where
        S: States,
    {
        self.count_and_oldest(Tag(state.tag())).0
    }

    pub(crate) fn count_and_oldest(&self, state: Tag) -> (u64, Option<Duration>) {
        let ended = self.ended.iter().filter(|ended| ended.state.tag() == state);
        match self.open.iter().find(|open| open.state.tag() == state) {
            Some(open) => (open.count(), open.oldest),
            None => (ended.map(|ended| ended.count).fold(0, u64::saturating_add), None),
        }
    }

    /// How many were canceled for this cause.
    pub fn canceled(&self, cause: Cause) -> u64 {
        self.ended.iter().find(|ended| ended.cause == Some(cause)).map_or(0, |ended| ended.count)
    }

    /// The ages, since their creation, of the operations in an open state: the least age of each
    /// band, and how many are in it. The bands begin at zero, a minute, ten minutes, an hour, a day
    /// and a week.
    pub fn ages(&self, state: S) -> impl Iterator<Item = (Duration, u64)>
    where
        S: States,
    {
        self.open_in(&state).into_iter().flat_map(|open| BANDS.into_iter().zip(open.by_age))
    }

    /// The age of the oldest operation in an open state, if there is one.
    pub fn oldest(&self, state: S) -> Option<Duration>
    where
        S: States,
    {
        self.open_in(&state)?.oldest
    }

    /// How many operations a sweep has something to do for. It stays high if nothing is sweeping.
    pub fn due_for_sweep(&self) -> u64 {
        self.due_for_sweep
    }

    /// How many of the queued operations are waiting for the time of their next try.
    pub fn backing_off(&self) -> u64 {
        self.backing_off
    }

    /// How many of the operations that are awaiting approval wait for a callback, not for a decision.
    pub fn awaiting_callbacks(&self) -> u64 {
        self.awaiting_callbacks
    }

    /// How many [questions](crate::Pause::question) wait for a decision.
    pub fn open_questions(&self) -> u64 {
        self.open_questions
    }

    /// How many of the running operations are waiting for their children.
    pub fn joining(&self) -> u64 {
        self.joining
    }

    /// The last conflict of each operation that has one which nobody has dealt with, the oldest
    /// first. It is empty if the store cannot [search](crate::Tracker::search).
    pub fn conflicts(&self) -> &Listing<Conflict<S>> {
        &self.conflicts
    }

    /// The unknown operations that are past their reconcile-by time, the longest overdue first.
    pub fn overdue_unknowns(&self) -> &Listing<OverdueUnknown> {
        &self.overdue_unknowns
    }

    /// The other deadlines that were missed, the longest overdue first.
    pub fn missed_deadlines(&self) -> &Listing<MissedDeadline<S>> {
        &self.missed_deadlines
    }

    /// The effects that may or may not have happened, of ended operations too, the oldest first.
    pub fn effects_in_doubt(&self) -> &Listing<EffectInDoubt<S>> {
        &self.effects_in_doubt
    }

    /// The open operations whose last news is dated in the future, the soonest first. Correct the
    /// clock that wrote them, and then call [`reschedule`](crate::Tracker::reschedule).
    pub fn future_dated(&self) -> &Listing<FutureDated<S>> {
        &self.future_dated
    }

    /// The operations that failed at a pause with no retry left, by id.
    pub fn stranded(&self) -> &Listing<Stranded> {
        &self.stranded
    }

    /// The rows that the report had to read and could not, by id.
    pub fn unreadable(&self) -> &Listing<UnreadableRow> {
        &self.unreadable
    }

    /// What is in the outbox; `None` if it is empty, or the store cannot tell.
    pub fn outbox(&self) -> Option<&OutboxBacklog> {
        self.outbox.as_ref()
    }

    fn open_in(&self, state: &S) -> Option<&Open<S>>
    where
        S: States,
    {
        self.open.iter().find(|open| open.state.tag() == Tag(state.tag()))
    }
}

/// How a tracker fills one in.
impl<S> Health<S> {
    pub(crate) fn new(Descriptor { kind, machine, .. }: Descriptor, as_of: Timestamp) -> Self {
        let open = machine
            .tags()
            .filter(|state| !machine.is_terminal(*state))
            .map(|state| NamedState::new(machine, state));
        Self {
            kind: kind.into(),
            as_of,
            open: open.map(|state| Open { state, oldest: None, by_age: [0; _] }).collect(),
            ended: Vec::new(),
            due_for_sweep: 0,
            backing_off: 0,
            awaiting_callbacks: 0,
            open_questions: 0,
            joining: 0,
            conflicts: Listing::EMPTY,
            overdue_unknowns: Listing::EMPTY,
            missed_deadlines: Listing::EMPTY,
            effects_in_doubt: Listing::EMPTY,
            future_dated: Listing::EMPTY,
            stranded: Listing::EMPTY,
            unreadable: Listing::EMPTY,
            outbox: None,
        }
    }

    pub(crate) fn set_backlog(&mut self, backlog: Option<OutboxBacklog>) {
        self.outbox = backlog.filter(|it| it.waiting > 0 || it.set_aside > 0);
    }

    pub(crate) fn add_ended(&mut self, state: NamedState<S>, cause: Option<Cause>, count: u64) {
        self.ended.push(Ended { state, cause, count });
    }

    pub(crate) fn add_unreadable(&mut self, id: &str, error: &Error) {
        self.unreadable.add(UnreadableRow { id: id.into(), error: error.clone() }, |_| self.as_of);
    }

    /// `total` counts those that are not added too.
    pub(crate) fn add_conflicts<'a>(
        &mut self,
        total: u64,
        entries: impl Iterator<Item = (&'a str, EntryView<'a>)>,
    ) {
        for (id, entry) in entries {
            let named = |state| NamedState::new(entry.machine(), state);
            let claimed = named(entry.conflict().map_or(entry.state, |(state, _)| state));
            let conflict = Conflict {
                id: id.into(),
                entry: entry.number,
                at: entry.at,
                state: named(entry.state),
                claimed,
            };
            self.conflicts.add(conflict, Conflict::at);
        }
        self.conflicts.set_total(total);
    }

    pub(crate) fn add(&mut self, op: &Untyped) {
        let (engine, now) = (op.engine(), self.as_of);
        let (id, state) = (engine.id(), NamedState::new(engine.machine(), engine.state()));
        if let Some(open) = self.open.iter_mut().find(|open| open.state == state) {
            let age = now.since(engine.summary().created_at());
            open.oldest = open.oldest.max(Some(age));
            open.by_age[band_of(age)] += 1;
        }
        self.due_for_sweep += u64::from(op.due_at().is_some_and(|due| due <= now));
        op.missed_deadlines(now).for_each(|missed| self.add_overdue(op, state, missed));
        if let Some(dated) = op.future_date(now) {
            self.future_dated.add(FutureDated { id: id.into(), state, dated }, FutureDated::dated);
        }
        for effect in op.effects_in_doubt(now) {
            let (effect, begun_at) = (effect.name().to_string(), effect.begun_at());
            let doubt = EffectInDoubt { id: id.into(), state, effect, begun_at };
            self.effects_in_doubt.add(doubt, EffectInDoubt::begun_at);
        }
        op.standard().into_iter().for_each(|standard| self.add_waits(standard));
    }

    fn add_waits(&mut self, op: StandardView<'_>) {
        let now = self.as_of;
        self.backing_off += u64::from(op.waits_until(now).is_some());
        self.joining += u64::from(op.is_joining());
        if let Some(pause) = op.pending_pause().filter(|_| op.state() == State::AwaitingApproval) {
            self.awaiting_callbacks += u64::from(pause.is_callback());
            self.open_questions += pause.open_questions().count() as u64;
        }
        if let Some(pause) = op.stranded_pause() {
            self.stranded.add(Stranded { id: op.engine().id().into(), pause: pause.id() }, |_| now);
        }
    }

    fn add_overdue(&mut self, op: &Untyped, state: NamedState<S>, (overdue, deadline): Deadline) {
        let (id, assignment) =
            (op.engine().id().into(), op.standard().and_then(StandardView::assignment));
        if let (Overdue::Reconcile, Some((owner, reconcile_by))) = (overdue, assignment) {
            let unknown = OverdueUnknown { id, owner: owner.into(), reconcile_by };
            self.overdue_unknowns.add(unknown, OverdueUnknown::reconcile_by);
        } else {
            let missed = MissedDeadline { id, state, overdue, deadline };
            self.missed_deadlines.add(missed, MissedDeadline::deadline);
        }
    }
}
