//! The eight standard states and their edges.

use core::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    base::error::Error,
    machine::{Machine, Row, States, Tag, text},
};

/// Declares the enum, its table and its markers from one list. A state's tag is its position.
macro_rules! standard_states {
    ($(
        $(#[$doc:meta])*
        $state:ident = $tag:literal $name:literal $(or $alias:literal)? {
            terminal: $terminal:literal,
            forward: [$($forward:ident),*],
            back: [$($back:ident),*],
            retry: [$($retry:ident),*],
        }
    )+) => {
        /// The state of an operation with the standard lifecycle.
        ///
        /// It prints as its name in snake case. Parsing ignores case, surrounding spaces and `-`
        /// for `_`, and takes `cancelled`. Serde writes the name to readable formats and the tag to
        /// binary ones. [`States`] has the edges and the methods for a status column.
        ///
        /// ```
        /// use lifecycle_core::{State, States};
        ///
        /// let state: State = "Awaiting-Approval".parse()?;
        /// assert!(state.can_move_to(State::Running));
        /// assert!(!state.can_move_to(State::Completed));
        /// # Ok::<(), lifecycle_core::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum State {
            $($(#[$doc])* $state = $tag,)+
        }

        const ALL: &[State] = &[$(State::$state),+];

        const ROWS: &[Row] = &[$(Row {
            name: $name,
            tag: $tag,
            aliases: &[$($alias)?],
            initial: matches!(State::$state, State::Accepted),
            terminal: $terminal,
            forward: &[$(State::$forward as u8),*],
            back: &[$(State::$back as u8),*],
            retry: &[$(State::$retry as u8),*],
        }),+];

        /// The standard states as types, for typed handles such as `Operation<Export, Running>`.
        pub mod markers {
            use crate::{machine::Marker, value::Schema};

            $(
                $(#[$doc])*
                #[derive(Clone, Copy, Debug, PartialEq, Eq)]
                pub struct $state;

                impl Marker for $state {
                    type State = super::State;
                    type Data = ();
                    const TAG: u8 = $tag;
                    const DATA: Option<Schema<()>> = None;
                }
            )+

            /// Running, with a cancel request waiting. It can still complete, and it is canceled
            /// if it fails. It has a type of its own so that every typed verb knows where it leads.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct Canceling;

            impl Marker for Canceling {
                type State = super::State;
                type Data = ();
                const TAG: u8 = Running::TAG;
                const DATA: Option<Schema<()>> = None;
                const IS_CANCELING: bool = true;
            }
        }
    };
}

standard_states! {
    /// Recorded, and not yet handed to a queue or a worker.
    Accepted = 0 "accepted" {
        terminal: false,
        forward: [Queued, Running, AwaitingApproval, Failed, Canceled, Unknown],
        back: [],
        retry: [],
    }
    /// Waiting for a worker.
    Queued = 1 "queued" {
        terminal: false,
        forward: [Running, AwaitingApproval, Failed, Canceled, Unknown],
        back: [],
        retry: [],
    }
    /// Being worked on.
    Running = 2 "running" {
        terminal: false,
        forward: [AwaitingApproval, Completed, Failed, Canceled, Unknown],
        back: [],
        retry: [Queued],
    }
    /// Paused until a person, another system or a time lets it go on.
    AwaitingApproval = 3 "awaiting_approval" {
        terminal: false,
        forward: [Failed, Canceled, Unknown],
        back: [Queued, Running],
        retry: [],
    }
    /// Ended with its work done.
    Completed = 4 "completed" {
        terminal: true,
        forward: [],
        back: [],
        retry: [],
    }
    /// Ended in failure. A retry may open another attempt.
    Failed = 5 "failed" {
        terminal: true,
        forward: [],
        back: [],
        retry: [Queued],
    }
    /// Ended because it was called off, rejected, refused or left to expire. This is no failure.
    Canceled = 6 "canceled" or "cancelled" {
        terminal: true,
        forward: [],
        back: [],
        retry: [],
    }
    /// Out of contact: the work may or may not be going on, or be done.
    Unknown = 7 "unknown" {
        terminal: false,
        forward: [Completed, Failed, Canceled],
        back: [Accepted, Queued, Running, AwaitingApproval],
        retry: [],
    }
}

impl State {
    /// The stable name, in snake case.
    #[inline]
    pub const fn name(self) -> &'static str {
        ROWS[self as usize].name
    }

    /// Whether an operation in this state has ended: completed, failed or canceled.
    #[inline]
    pub const fn is_terminal(self) -> bool {
        Self::MACHINE.is_terminal(self.id())
    }

    #[inline]
    pub(crate) const fn id(self) -> Tag {
        Tag(self as u8)
    }
}

impl States for State {
    const MACHINE: &'static Machine = &Machine::new("State", ROWS, Some(Self::Unknown.id()))
        .with_reasons_in(&[Self::Failed as u8, Self::Canceled as u8]);

    type Initial = markers::Accepted;

    #[inline]
    fn index(&self) -> usize {
        *self as usize
    }

    #[inline]
    fn from_index(index: usize) -> Option<Self> {
        ALL.get(index).copied()
    }

    fn initial() -> Self {
        Self::Accepted
    }

    #[inline]
    fn tag(&self) -> u8 {
        *self as u8
    }

    #[inline]
    fn from_tag(tag: u8) -> Option<Self> {
        Self::from_index(tag.into())
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for State {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        text::parse_state(name)
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        text::serialize_state(self, serializer)
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        text::deserialize_state(deserializer)
    }
}
