//! The failures that a function has handled, and must meet again when it starts from its top.
//!
//! Each is one value, so that it is written once however many follow.

use alloc::{string::String, vec::Vec};

use super::{StandardEditor, StandardView, declines::drop_decline};
use crate::{
    Error, ErrorKind,
    base::{
        error::error,
        limits::MAX_STEPS,
        wire::{Read, Reader, Unreadable, Wire, ensure, wire_as, wire_struct},
    },
    engine::{Slot, Values},
};

/// A kind of error that comes of the call itself, and so is remembered.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mishap(u8);

impl Mishap {
    /// In the order of their stored codes.
    const KINDS: [ErrorKind; 4] = [
        ErrorKind::Application,
        ErrorKind::EffectFailed,
        ErrorKind::EffectDeclined,
        ErrorKind::OverBudget,
    ];

    pub fn of(kind: ErrorKind) -> Option<Self> {
        (0..).zip(Self::KINDS).find(|(_, known)| *known == kind).map(|(code, _)| Self(code))
    }
}

wire_as!(Mishap, u8, |mishap| mishap.0, |code| match usize::from(code) < Mishap::KINDS.len() {
    true => Ok(Mishap(code)),
    false => Err(Unreadable::Newer("a code")),
});

/// How one call of a step or an effect failed.
#[derive(Clone, Debug)]
pub(crate) struct FailedCall {
    /// Tells the call from every other in a run, and begins with the place of any that it is inside.
    pub place: String,
    pub mishap: Mishap,
    pub message: String,
    /// The name, if it is an effect's.
    pub effect: Option<String>,
    /// The body of that effect's approval step, which a later question replaces.
    pub approval: Option<Vec<u8>>,
}

wire_struct!(FailedCall { place, mishap, message, effect, approval });

impl FailedCall {
    pub fn error(&self) -> Error {
        Error::new(Mishap::KINDS[usize::from(self.mishap.0)], format_args!("{}", self.message))
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    all: usize,
    /// How many of the first something may rest on, having been done or decided in their place.
    /// The rest are *loose*.
    firm: usize,
}

wire_as!(Counts, (u64, u64), |it| (it.all as u64, it.firm as u64), |(all, firm)| {
    ensure(firm <= all && all <= MAX_STEPS as u64, "there are too many handled failures")?;
    Ok(Counts { all: all as usize, firm: firm as usize })
});

impl Counts {
    fn of(values: &Values) -> Read<Self> {
        values.get(Slot::HANDLED).map_or(Ok(Self::default()), |bytes| Reader(bytes).read())
    }

    fn store(self, values: &mut Values) {
        values.set_note(Slot::HANDLED, Some(&self).filter(|it| it.all > 0));
    }
}

/// Reads a failure, or only its place, which comes first.
fn failure_at<'a, T: Wire<'a>>(index: usize, values: &'a Values) -> Read<T> {
    let stored = values.get(Slot::handled_failure(index));
    Reader(stored.ok_or(Unreadable::Corrupt("a handled failure is missing"))?).read()
}

impl StandardView<'_> {
    /// In the order that they happened.
    pub fn handled_failures(self) -> Result<Vec<FailedCall>, Error> {
        let values = self.engine.values();
        Ok((0..Counts::of(values)?.all).map(|it| failure_at(it, values)).collect::<Read<_>>()?)
    }
}

impl StandardEditor<'_> {
    /// Records that the function has gone on from these. Saying so twice is harmless.
    pub fn remember_failures(&mut self, failures: &[FailedCall]) -> Result<(), Error> {
        self.refuse_closed_claim()?;
        if failures.is_empty() {
            return Ok(());
        }
        let (mut counts, mut new) = (Counts::of(self.engine.values())?, Vec::from_iter(failures));
        for index in 0..counts.all {
            let known: &str = failure_at(index, self.engine.values())?;
            new.retain(|it| it.place != known);
        }
        if counts.all + new.len() > MAX_STEPS {
            return Err(error!(Limit, "an operation has at most {MAX_STEPS} handled failures"));
        }
        for failure in new {
            let mut bytes = Vec::new();
            failure.put(&mut bytes);
            self.engine.values_mut().set(Slot::handled_failure(counts.all), bytes)?;
            counts.all += 1;
            counts.store(self.engine.values_mut());
            failure.effect.iter().for_each(|name| drop_decline(name, self.engine));
        }
        self.engine.touch();
        Ok(())
    }

    /// Notes that something may have been done or decided in place of the calls that have failed.
    pub fn rest_on_failures(&mut self) {
        if let Ok(Counts { all, .. }) = Counts::of(self.engine.values()) {
            Counts { all, firm: all }.store(self.engine.values_mut());
        }
    }

    /// For a rerun: has each failed call act again, unless something may have taken its place, as a
    /// child or an open question may.
    pub(super) fn forget_loose_failures(&mut self) {
        self.engine.values_mut().clear(Slot::DECLINES);
        if self.view().admitted() == 0
            && self.data().pause.is_none()
            && let Ok(Counts { firm, .. }) = Counts::of(self.engine.values())
        {
            self.keep_first_failures(firm);
        }
        self.rest_on_failures();
    }

    /// Has these calls act when they are next reached. It must be part of a move.
    pub fn forget_failures(&mut self, failures: &[FailedCall]) {
        if failures.is_empty() {
            return;
        }
        for name in failures.iter().filter_map(|it| it.effect.as_deref()) {
            drop_decline(name, self.engine);
        }
        let counts = Counts::of(self.engine.values());
        let (Ok(counts), Ok(all)) = (counts, self.view().handled_failures()) else { return };
        let mut kept = Counts::default();
        for (index, known) in all.iter().enumerate() {
            if failures.iter().all(|it| it.place != known.place) {
                self.engine.values_mut().set_note(Slot::handled_failure(kept.all), Some(known));
                kept.all += 1;
                kept.firm += usize::from(index < counts.firm);
            }
        }
        self.keep_first_failures(kept.all);
        kept.store(self.engine.values_mut());
    }

    /// Forgets all but the first `count`, which are then firm.
    pub(super) fn keep_first_failures(&mut self, count: usize) {
        let values = self.engine.values_mut();
        let all = Counts::of(values).map_or(MAX_STEPS, |it| it.all);
        (count..all).rev().for_each(|index| values.clear(Slot::handled_failure(index)));
        Counts { all: count, firm: count }.store(values);
    }
}
