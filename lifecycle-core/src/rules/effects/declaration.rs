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

/// They are rewritten together, so only this many are kept by name.
#[cfg(feature = "tracker")]
const MOST_KEPT: usize = 64;
/// The name, which no effect has, of the one that keeps the longest time of those that found no room.
const THE_REST: &str = "";

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub name: String,
    pub takes_up_to: Duration,
    /// On an own machine, the state that its success leads to.
    pub then: Option<Tag>,
    /// Whether its result becomes that state's data.
    pub is_data: bool,
    /// `None` if its result is `()`, or a unit struct.
    pub result: Option<Form>,
}

wire_struct!(Declaration { name, takes_up_to, then, is_data, result });

impl Declaration {
    pub fn all_of(engine: &Engine) -> Vec<Self> {
        engine.values().note(Slot::DECLARATIONS).unwrap_or_default()
    }

    /// The longest `takes_up_to` of the effects that have no declaration of their own.
    #[cfg(feature = "__console")]
    pub fn time_of_the_rest(engine: &Engine) -> Option<Duration> {
        Self::all_of(engine).into_iter().find(|it| it.name == THE_REST).map(|it| it.takes_up_to)
    }

    pub fn store(all: &Vec<Self>, engine: &mut Engine) {
        engine.values_mut().set_note(Slot::DECLARATIONS, Some(all).filter(|all| !all.is_empty()));
    }

    #[cfg(feature = "tracker")]
    pub fn keep(mut self, engine: &mut Engine) {
        let mut all = Self::all_of(engine);
        all.retain(|known| known.name != self.name);
        if all.iter().filter(|known| known.name != THE_REST).count() >= MOST_KEPT {
            let earlier = all.extract_if(.., |known| known.name == THE_REST);
            let takes_up_to = earlier.map(|it| it.takes_up_to).fold(self.takes_up_to, Ord::max);
            self = Self {
                name: THE_REST.into(),
                takes_up_to,
                then: None,
                is_data: false,
                result: None,
            };
        }
        all.push(self);
        Self::store(&all, engine);
    }

    /// A result that a person typed may have to be typed again.
    pub fn is_needed(&self, ledger: &Ledger, engine: &Engine) -> bool {
        if self.name == THE_REST {
            return ledger.effects().iter().any(|effect| !effect.is_settled());
        }
        ledger.get(&self.name).is_some_and(|effect| !effect.is_settled())
            || ledger.result(&self.name, engine).and_then(typed_result).is_some()
    }
}
