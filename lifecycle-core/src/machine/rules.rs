//! What an own machine says of its states besides their edges.

use core::time::Duration;

use super::{MAX_STATES, Machine, Tag};

/// One state's settings, beside its [`Row`](super::Row).
#[derive(Debug)]
#[allow(missing_docs, reason = "only generated code fills it in")]
pub struct Rules {
    /// The variant's own names, which parse when no state's name or alias does.
    pub spellings: &'static [&'static str],
    /// How long a stay may last, and the tag of the state that it then moves to.
    pub timeout: Option<(Duration, u8)>,
    pub overdue: Option<Duration>,
    pub latest: bool,
    pub success: bool,
    pub canceled: bool,
}

impl Rules {
    /// Those of a state that declares none.
    pub const NONE: Self = Self {
        spellings: &[],
        timeout: None,
        overdue: None,
        latest: false,
        success: false,
        canceled: false,
    };
}

impl Machine {
    /// Gives each state its rules, in the order of the rows.
    #[doc(hidden)]
    #[must_use]
    pub const fn with_rules(mut self, rules: &'static [Rules]) -> Self {
        self.rules = rules;
        self
    }

    /// Makes the machine `strict`: a report or `advance` reaches only states that edges lead to.
    #[doc(hidden)]
    #[must_use]
    pub const fn strict(mut self) -> Self {
        let mut from = 0;
        while from < MAX_STATES {
            self.advances[from] &= self.follows[from];
            from += 1;
        }
        self.is_strict = true;
        self
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.is_strict
    }

    pub(crate) fn rules(&self, state: Tag) -> &'static Rules {
        self.rules.get(self.position(state)).unwrap_or(&Rules::NONE)
    }
}

impl super::Machine {
    /// Whether a state is an ending that is known to be no success. An own machine that declares no
    /// `success` has only its `canceled` states to go by.
    pub(crate) fn is_bad_ending(&self, state: super::Tag) -> bool {
        let tells_success = || self.tags().any(|other| self.rules(other).success);
        let rules = self.rules(state);
        self.holds_reason(state)
            || rules.canceled
            || (self.is_terminal(state) && !rules.success && tells_success())
    }
}
