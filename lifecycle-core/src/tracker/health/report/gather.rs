//! How a tracker fills in the report.

use alloc::vec::Vec;

use super::{
    BANDS, Band, Conflict, EffectInDoubt, Ended, FutureDated, Health, Listing, MissedDeadline,
    Open, OutboxBacklog, OverdueUnknown, Stranded, UnreadableRow,
};
use crate::{
    Cause, Error, Overdue, State, Timestamp,
    machine::{NamedState, descriptor::Descriptor},
    operation::untyped::{EntryView, Untyped},
    rules::{deadline::Deadline, standard::StandardView},
    tracker::health::Trouble,
    view::micros,
};

impl<S> Health<S> {
    pub(crate) fn new(Descriptor { kind, machine, .. }: Descriptor, as_of: Timestamp) -> Self {
        let open = machine
            .tags()
            .filter(|state| !machine.is_terminal(*state))
            .map(|state| NamedState::new(machine, state));
        let ages = BANDS.map(|from| Band { from_micros: micros(from), count: 0 });
        let empty = |state| Open { state, count: 0, ages: ages.to_vec(), oldest_micros: None };
        Self {
            kind: kind.into(),
            as_of,
            open: open.map(empty).collect(),
            ended: Vec::new(),
            due_for_sweep: 0,
            backing_off: 0,
            awaiting_callbacks: 0,
            open_questions: 0,
            partly_approved: 0,
            joining: 0,
            conflicts: Listing::default(),
            overdue_unknowns: Listing::default(),
            missed_deadlines: Listing::default(),
            effects_in_doubt: Listing::default(),
            future_dated: Listing::default(),
            stranded: Listing::default(),
            unreadable: Listing::default(),
            outbox: None,
        }
    }

    pub(crate) fn set_backlog(&mut self, backlog: OutboxBacklog) {
        self.outbox = Some(backlog).filter(|it| it.waiting > 0 || it.set_aside > 0);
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

    /// Takes in one operation. `op` is `None` if its row cannot be read.
    pub(crate) fn add(&mut self, id: &str, op: Option<&Untyped>, troubles: Vec<Trouble>) {
        op.into_iter().for_each(|op| self.count_in(op));
        let state = |op: &Untyped| NamedState::new(op.engine().machine(), op.engine().state());
        for trouble in troubles {
            match (trouble, op) {
                (Trouble::Unreadable(error), _) => self.add_unreadable(id, &error),
                (_, None) => {}
                (Trouble::Overdue(which, due), Some(op)) => {
                    self.add_overdue(op, state(op), (which, due))
                }
                (Trouble::FutureDated(dated), Some(op)) => {
                    let item = FutureDated { id: id.into(), state: state(op), dated };
                    self.future_dated.add(item, FutureDated::dated);
                }
                (Trouble::EffectInDoubt(effect, begun_at), Some(op)) => {
                    let item = EffectInDoubt { id: id.into(), state: state(op), effect, begun_at };
                    self.effects_in_doubt.add(item, EffectInDoubt::begun_at);
                }
                (Trouble::Stranded(obstacle, since), _) => {
                    let way_out = obstacle.way_out().into();
                    self.stranded
                        .add(Stranded { id: id.into(), obstacle, since, way_out }, Stranded::since);
                }
            }
        }
    }

    fn count_in(&mut self, op: &Untyped) {
        let (engine, now) = (op.engine(), self.as_of);
        let state = NamedState::new(engine.machine(), engine.state());
        if let Some(open) = self.open.iter_mut().find(|open| open.state == state) {
            let age = now.micros_since(engine.summary().created_at());
            open.count += 1;
            open.oldest_micros = open.oldest_micros.max(Some(age));
            if let Some(band) = open.ages.iter_mut().rfind(|band| band.from_micros <= age) {
                band.count += 1;
            }
        }
        self.due_for_sweep += u64::from(op.due_at().is_some_and(|due| due <= now));
        op.standard().into_iter().for_each(|standard| self.add_waits(standard));
    }

    fn add_waits(&mut self, op: StandardView<'_>) {
        let now = self.as_of;
        self.backing_off += u64::from(op.waits_until(now).is_some());
        self.joining += u64::from(op.is_joining());
        if let Some(pause) = op.pending_pause().filter(|_| op.state() == State::AwaitingApproval) {
            self.awaiting_callbacks += u64::from(pause.is_callback());
            self.open_questions += pause.open_questions().count() as u64;
            self.partly_approved +=
                u64::from(pause.open_quorums().any(|it| !it.approvers().is_empty()));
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
