//! The declines that a function has yet to see, as after a crash or a probe.

use alloc::{format, string::String, vec::Vec};

use super::StandardView;
use crate::{
    EffectState, Error,
    base::{limits::fit_text, wire::Reader},
    engine::{Engine, Slot},
};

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
