//! What an effect was declared with, kept while it is out. A host that has never run the effect can
//! then let a person settle it.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use super::{Ledger, result::typed_result};
use crate::{
    Form,
    base::wire::wire_struct,
    engine::{Engine, Slot},
    machine::Tag,
};

/// They are rewritten together, so an effect that begins while this many are out gets none.
#[cfg(feature = "tracker")]
const MOST_KEPT: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub name: String,
    pub takes_up_to: Duration,
    /// On an own machine, the state that its success leads to.
    pub then: Option<Tag>,
    /// `None` if its result is `()`, or as empty.
    pub result: Option<Form>,
}

wire_struct!(Declaration { name, takes_up_to, then, result });

impl Declaration {
    pub fn all_of(engine: &Engine) -> Vec<Self> {
        engine.values().note(Slot::DECLARATIONS).unwrap_or_default()
    }

    pub fn store(all: &Vec<Self>, engine: &mut Engine) {
        engine.values_mut().set_note(Slot::DECLARATIONS, Some(all).filter(|all| !all.is_empty()));
    }

    #[cfg(feature = "tracker")]
    pub fn keep(self, engine: &mut Engine) {
        let mut all = Self::all_of(engine);
        all.retain(|known| known.name != self.name);
        all.push(self);
        all.truncate(MOST_KEPT);
        Self::store(&all, engine);
    }

    /// A result that a person typed may have to be typed again.
    pub fn is_needed(&self, ledger: &Ledger, engine: &Engine) -> bool {
        ledger.get(&self.name).is_some_and(|effect| !effect.is_settled())
            || ledger.result(&self.name, engine).and_then(typed_result).is_some()
    }
}
