//! Which effects must be undone after a bad ending, and in what order.
//!
//! An undo is itself an effect in the ledger, under a name made from the one that it undoes. So it
//! has a key, comes into doubt and is reconciled like any other.

use alloc::{format, string::String, vec::Vec};
use core::time::Duration;

use super::{EffectCall, EffectRecord, EffectState, IdempotencyKey, Ledger};
use crate::{
    Action, Timestamp,
    base::{
        named::Coded,
        wire::{Unreadable, wire_as, wire_struct},
    },
    engine::{Engine, Origin, Slot, is_far_ahead},
};

const PREFIX: &str = "undo:";

/// The name of the effect that undoes this one.
pub(crate) fn undo_name(effect: &str) -> String {
    format!("{PREFIX}{effect}")
}

/// The name of the effect that this one would undo.
pub(crate) fn undone_by(undo: &str) -> Option<&str> {
    undo.strip_prefix(PREFIX)
}

/// Which way the work is going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Course {
    /// No undo has ever begun.
    #[default]
    Forward,
    /// An undo has begun, and the operation has not been reopened since.
    Undoing,
    /// It was reopened after an undo.
    Redoing,
}

wire_as!(Course, u8, |course| *course as u8, |code| match code {
    0 => Ok(Course::Forward),
    1 => Ok(Course::Undoing),
    2 => Ok(Course::Redoing),
    _ => Err(Unreadable::Newer("a code")),
});

/// The latest run of an undo, and the wait before another.
#[derive(Clone, Copy, Debug)]
struct Try {
    /// The entry with its intent.
    run: u64,
    /// How many runs of the same undo came before it.
    earlier: u32,
    waits_from: Timestamp,
    waits_until: Timestamp,
}

wire_struct!(Try { run, earlier, waits_from, waits_until });

/// What an operation keeps for its undos. Effects are named by their place in the ledger.
#[derive(Clone, Debug, Default)]
pub(crate) struct Undos {
    needed: Vec<u64>,
    points_of_no_return: Vec<u64>,
    pub course: Course,
    last_try: Option<Try>,
}

wire_struct!(Undos { needed, points_of_no_return, course, last_try });

fn records<'l>(places: &[u64], ledger: &'l Ledger) -> impl Iterator<Item = &'l EffectRecord> {
    places.iter().filter_map(|place| ledger.effects().get(usize::try_from(*place).ok()?))
}

fn has_succeeded(effect: &&EffectRecord) -> bool {
    effect.state == EffectState::Succeeded
}

impl Undos {
    pub const NONE: Self = Self {
        needed: Vec::new(),
        points_of_no_return: Vec::new(),
        course: Course::Forward,
        last_try: None,
    };

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.needed.is_empty()
    }

    /// Keeps how a call that has just begun was declared, so that any host knows what is owed.
    pub fn enlist(&mut self, call: EffectCall<'_>, ledger: &Ledger) {
        let list = match call.terms {
            terms if terms.needs_undo => &mut self.needed,
            terms if terms.is_point_of_no_return && !self.needed.is_empty() => {
                &mut self.points_of_no_return
            }
            _ => return,
        };
        let Some(place) = ledger.index_of(call.name).map(|index| index as u64) else { return };
        if let Err(position) = list.binary_search(&place) {
            list.insert(position, place);
        }
    }

    /// Whether the effect of this name is the undo of another.
    pub fn is_undo(&self, name: &str, ledger: &Ledger) -> bool {
        let place = undone_by(name).and_then(|effect| ledger.index_of(effect));
        place.is_some_and(|place| self.needed.binary_search(&(place as u64)).is_ok())
    }

    /// Whether this effect's outcome changes what is owed.
    pub fn depend_on(&self, name: &str, ledger: &Ledger) -> bool {
        let is_listed =
            |place| self.needed.contains(&place) || self.points_of_no_return.contains(&place);
        ledger.index_of(name).is_some_and(|place| is_listed(place as u64))
    }

    /// Whether an effect that needs an undo may or may not have happened.
    pub fn may_be_needed(&self, ledger: &Ledger) -> bool {
        records(&self.needed, ledger).any(|effect| !effect.is_settled())
    }

    /// The successes that a bad ending must undo, in no order.
    pub fn standing<'l>(&self, ledger: &'l Ledger) -> impl Iterator<Item = &'l EffectRecord> {
        let passed = records(&self.points_of_no_return, ledger).filter(has_succeeded);
        let kept_until = passed.map(|point| point.begun_in).max().unwrap_or(0);
        let needed = records(&self.needed, ledger).filter(has_succeeded);
        needed.filter(move |effect| effect.begun_in > kept_until)
    }

    /// The latest try at this undo, unless it was of an earlier success of the effect.
    fn try_at(&self, undo: &str, ledger: &Ledger) -> Option<Try> {
        self.last_try.filter(|it| ledger.current_undo(undo).is_some_and(|u| u.begun_in == it.run))
    }

    /// The time before which this undo is not run again, if that is still to come. A wait that a
    /// fast clock set is over.
    pub fn waits_until(&self, undo: &str, ledger: &Ledger, now: Timestamp) -> Option<Timestamp> {
        let last = self.try_at(undo, ledger).filter(|it| !is_far_ahead(it.waits_from, now));
        last.map(|it| it.waits_until).filter(|until| now < *until)
    }

    /// Whether this is an undo whose caller is taken to be still waiting for its answer.
    pub fn is_under_way(&self, effect: &EffectRecord, ledger: &Ledger, now: Timestamp) -> bool {
        effect.is_unanswered && self.waits_until(&effect.name, ledger, now).is_some()
    }

    /// Records the intent to run an undo that is due. No other host runs it while its call is out.
    pub fn begin(
        &mut self,
        call: EffectCall<'_>,
        ledger: &mut Ledger,
        engine: &mut Engine,
        origin: &Origin<'_>,
    ) -> IdempotencyKey {
        let earlier = self.try_at(call.name, ledger).map_or(0, |it| it.earlier.saturating_add(1));
        let is_new = ledger.current_undo(call.name).is_none();
        if let Some(index) = ledger.index_of(call.name).filter(|_| is_new) {
            ledger.close(call.name);
            engine.values_mut().clear(Slot::effect(index));
        }
        let (run, waits_until) = (engine.next_number(), origin.now + call.terms.takes_up_to);
        self.last_try = Some(Try { run, earlier, waits_from: origin.now, waits_until });
        // No later move would put it in doubt if its host died.
        ledger.begin(call, EffectState::InDoubt, engine, origin)
    }

    /// How many runs came before the latest, if that one has been answered.
    pub fn runs_before_answer(&self, undo: &str, ledger: &Ledger) -> Option<u32> {
        ledger.get(undo).filter(|it| !it.is_unanswered)?;
        self.try_at(undo, ledger).map(|it| it.earlier)
    }

    pub fn back_off(&mut self, now: Timestamp, delay: Duration) {
        if let Some(last) = &mut self.last_try {
            (last.waits_from, last.waits_until) = (now, now + delay);
        }
    }
}

impl Ledger {
    /// An undo's record, unless its effect has run again since.
    pub fn current_undo(&self, undo: &str) -> Option<&EffectRecord> {
        let effect = self.get(undone_by(undo)?)?;
        self.get(undo).filter(|undo| undo.begun_in > effect.begun_in)
    }

    /// If this undo has succeeded, records that its effect no longer stands, and names that effect.
    pub fn mark_undone<'n>(
        &mut self,
        undo: &'n str,
        engine: &mut Engine,
        origin: &Origin<'_>,
    ) -> Option<&'n str> {
        self.current_undo(undo).filter(has_succeeded)?;
        let name = undone_by(undo)?;
        let (index, effect) = self.begun_mut(name).ok()?;
        if effect.state != EffectState::Succeeded {
            return None;
        }
        (effect.state, effect.approved) = (EffectState::Undone, false);
        engine.values_mut().clear(Slot::effect(index));
        let change = engine.stay(Action::RevokeEffect).with_text(name);
        engine.append(change.with_code(EffectState::Undone.code()), origin);
        Some(name)
    }
}
