//! Giving a function that starts again the failures that it has handled.
//!
//! A failure is *handled* once the function begins another named call after it, or the step that it
//! happened in returns a result. It is stored before that call does anything.

use alloc::{format, string::String, vec::Vec};

use crate::{
    Error,
    rules::standard::{FailedCall, StandardView},
};

/// What a call is known by, if it can fail in a way that is remembered.
#[derive(Clone, Copy)]
pub(super) enum Name<'a> {
    Step(&'a str),
    Effect(&'a str),
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Its call is waiting for those beside it.
    Held,
    /// Its call was dropped meanwhile, as `try_join!` drops all but the first to fail.
    Dropped,
    Returned,
}

struct Met {
    failure: FailedCall,
    stage: Stage,
    is_stored: bool,
}

/// The failures of one run.
#[derive(Default)]
pub(super) struct Replay {
    /// The stored ones that it has not come to.
    ahead: Vec<FailedCall>,
    declines: Vec<(String, String)>,
    met: Vec<Met>,
    is_loaded: bool,
}

impl Replay {
    pub fn load(&mut self, claimed: StandardView<'_>) -> Result<(), Error> {
        if !self.is_loaded {
            (self.ahead, self.declines) =
                (claimed.handled_failures()?, claimed.unhandled_declines()?);
            self.is_loaded = true;
        }
        Ok(())
    }

    /// The place of the next call of this name inside `scope`. Each failure leads to a new one.
    pub fn place_of(&self, name: Name<'_>, scope: &str) -> String {
        let (sort, name) = match name {
            Name::Step(name) => ('s', name),
            Name::Effect(name) => ('e', name),
        };
        let stem = format!("{scope}{sort}{}:{name}", name.len());
        let is_earlier = |met: &&Met| {
            let number = met.failure.place.strip_prefix(&stem).and_then(|it| it.strip_suffix('/'));
            number.is_some_and(|it| !it.contains('/'))
        };
        format!("{stem}{}/", self.met.iter().filter(is_earlier).count())
    }

    /// The error that the call at this place gave in an earlier run.
    pub fn repeat(&mut self, place: &str) -> Option<Error> {
        let failure = self.ahead.remove(self.ahead.iter().position(|it| it.place == place)?);
        let error = failure.error();
        self.met.push(Met { failure, stage: Stage::Held, is_stored: true });
        Some(error)
    }

    /// The message of a decline that the ledger has, and that no run has dealt with.
    pub fn take_decline(&mut self, effect: &str) -> Option<String> {
        Some(self.declines.remove(self.declines.iter().position(|it| it.0 == effect)?).1)
    }

    pub fn has_decline(&self, effect: &str) -> bool {
        self.declines.iter().any(|(name, _)| name == effect)
    }

    /// The failure that this effect will repeat when it is next reached inside `scope`.
    pub fn next_of(&self, effect: &str, scope: &str) -> Option<&FailedCall> {
        let mut inside = self.ahead.iter().filter(|it| it.place.starts_with(scope));
        inside.find(|it| it.effect.as_deref() == Some(effect))
    }

    pub fn meet(&mut self, failure: FailedCall) {
        self.met.push(Met { failure, stage: Stage::Held, is_stored: false });
    }

    /// Notes that the call at this place is over, and with it those inside it.
    pub fn leave(&mut self, place: &str, has_returned: bool) {
        self.ahead.retain(|it| it.place == place || !it.place.starts_with(place));
        for met in self.met.iter_mut().filter(|it| it.failure.place == place) {
            met.stage = if has_returned { Stage::Returned } else { Stage::Dropped };
        }
    }

    /// The failures that are left behind by going on inside `scope`, and are not yet stored.
    pub fn unstored(&self, scope: &str) -> Vec<FailedCall> {
        let over = self.met.iter().filter(|it| !it.is_stored && it.stage != Stage::Held);
        over.map(|it| &it.failure).filter(|it| it.place.starts_with(scope)).cloned().collect()
    }

    pub fn mark_stored(&mut self, failures: &[FailedCall]) {
        for met in &mut self.met {
            met.is_stored |= failures.iter().any(|it| it.place == met.failure.place);
        }
    }

    /// The failures that have ended the run: those that nothing followed, and the one that was
    /// passed on, if `reason` quotes any, with its causes.
    pub fn ended_by(&self, reason: Option<&str>) -> Vec<FailedCall> {
        let (mut found, mut passed_on) = (Vec::new(), "");
        for Met { failure, stage, is_stored } in self.met.iter().rev() {
            let is_passed_on = reason.is_some_and(|it| it.contains(&failure.message))
                && failure.place.starts_with(passed_on)
                && *stage == Stage::Returned;
            if is_passed_on {
                passed_on = &failure.place;
            }
            if is_passed_on || (!is_stored && *stage == Stage::Returned) {
                found.push(failure.clone());
            }
        }
        found
    }
}
