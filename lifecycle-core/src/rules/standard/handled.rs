//! The failures that a function must meet again when it starts from its top: those that it has
//! handled, and the declines that it has yet to.

use alloc::{format, string::String, vec::Vec};

use super::{StandardEditor, StandardView};
use crate::{
    EffectState, Error, ErrorKind,
    base::{
        error::error,
        limits::{MAX_STEPS, fit_text},
        wire::{Reader, Unreadable, Wire, ensure, wire_as, wire_struct},
    },
    engine::{Engine, Slot},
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

/// The message of each decline that no function has dealt with, by the effect's name.
type Declines = Vec<(String, String)>;

fn declines(engine: &Engine) -> Declines {
    engine.values().note(Slot::DECLINES).unwrap_or_default()
}

/// Keeps a decline for the function, in the write that gives it to the ledger.
pub(crate) fn keep_decline(name: &str, message: Option<&str>, engine: &mut Engine) {
    let message = message.map_or_else(|| format!("effect {name:?} was declined"), String::from);
    let mut all = declines(engine);
    all.retain(|(known, _)| known != name);
    all.push((name.into(), fit_text(message.into()).into_owned()));
    engine.values_mut().set_note(Slot::DECLINES, Some(&all));
}

pub(super) fn drop_decline(name: &str, engine: &mut Engine) {
    let mut all = declines(engine);
    all.retain(|(known, _)| known != name);
    engine.values_mut().set_note(Slot::DECLINES, Some(&all).filter(|all| !all.is_empty()));
}

impl StandardView<'_> {
    /// In the order that they happened.
    pub fn handled_failures(self) -> Result<Vec<FailedCall>, Error> {
        let Some(stored) = self.engine.values().get(Slot::HANDLED) else { return Ok(Vec::new()) };
        let count: u64 = Reader(stored).read()?;
        ensure(count <= MAX_STEPS as u64, "there are too many handled failures")?;
        Ok(Reader(stored).read()?)
    }

    /// A late answer may since have put one in doubt, or shown that it happened.
    pub fn unhandled_declines(self) -> Result<Declines, Error> {
        // To pass over a damaged list would be to run a declined effect again.
        let Some(stored) = self.engine.values().get(Slot::DECLINES) else { return Ok(Vec::new()) };
        let mut all: Declines = Reader(stored).read()?;
        all.retain(|(name, _)| {
            self.ledger().get(name).is_some_and(|it| it.state() == EffectState::Declined)
        });
        Ok(all)
    }
}

impl StandardEditor<'_> {
    /// Records that the function has gone on from these. Saying so twice is harmless.
    pub fn remember_failures(&mut self, failures: &[FailedCall]) -> Result<(), Error> {
        if failures.is_empty() {
            return Ok(());
        }
        let mut all = self.view().handled_failures()?;
        let is_new = |new: &&FailedCall| all.iter().all(|known| known.place != new.place);
        let new: Vec<_> = failures.iter().filter(is_new).collect();
        all.extend(new.iter().copied().cloned());
        if all.len() > MAX_STEPS {
            return Err(error!(Limit, "an operation has at most {MAX_STEPS} handled failures"));
        }
        let mut bytes = Vec::new();
        all.put(&mut bytes);
        self.engine.values_mut().set(Slot::HANDLED, bytes)?;
        for name in new.iter().filter_map(|it| it.effect.as_deref()) {
            drop_decline(name, self.engine);
        }
        let mut loose = self.loose_failures();
        // One that was forgotten since may have failed again.
        loose.retain(|place| new.iter().all(|it| it.place != *place));
        loose.extend(new.iter().map(|it| it.place.clone()));
        self.engine.values_mut().set_note(Slot::LOOSE_FAILURES, Some(&loose));
        self.engine.touch();
        Ok(())
    }

    fn loose_failures(&self) -> Vec<String> {
        self.engine.values().note(Slot::LOOSE_FAILURES).unwrap_or_default()
    }

    /// Notes that something may have been done or decided in place of the calls that have failed.
    pub fn rest_on_failures(&mut self) {
        self.engine.values_mut().clear(Slot::LOOSE_FAILURES);
    }

    /// For a rerun: has each failed call act again, unless something may have taken its place, as a
    /// child or an open question may.
    pub(super) fn forget_loose_failures(&mut self) {
        self.engine.values_mut().clear(Slot::DECLINES);
        let loose = self.loose_failures();
        if !loose.is_empty() && self.view().admitted() == 0 && self.data().pause.is_none() {
            let mut failures = self.view().handled_failures().unwrap_or_default();
            failures.retain(|it| loose.contains(&it.place));
            self.forget_failures(&failures);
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
        if let Ok(mut all) = self.view().handled_failures() {
            all.retain(|known| failures.iter().all(|it| it.place != known.place));
            self.engine
                .values_mut()
                .set_note(Slot::HANDLED, Some(&all).filter(|it| !it.is_empty()));
        }
    }
}
