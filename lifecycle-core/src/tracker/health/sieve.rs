//! The sets of operations that are counted by reading them. A count and its list ask the same sieve,
//! so the two agree.

use alloc::{boxed::Box, vec, vec::Vec};
use core::time::Duration;

use super::{Trouble, survey::watched};
use crate::{
    Error, PauseReason, State, Timestamp,
    machine::Machine,
    operation::untyped::Untyped,
    rules::standard::StandardView,
    store::{Condition, Store},
    tracker::{
        search::{Criteria, any_of},
        untyped::UntypedTracker,
    },
};

/// A healthy system always has some work that is just due.
const SWEEP_GRACE: Duration = Duration::from_secs(60);

/// A set of operations that no index holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "__console"), expect(dead_code, reason = "only the console asks"))]
pub enum Sieve {
    /// Those with a [`Trouble::EffectInDoubt`].
    EffectInDoubt,
    /// Those with a [`Trouble::Stranded`].
    Stranded,
    /// Those with a [`Trouble::FutureDated`].
    FutureDated,
    /// Those with a [`Trouble::Unreadable`].
    Unreadable,
    /// Those that have been due for a sweep for over a minute.
    Unswept,
    /// Those that are queued for a later time.
    Later,
    /// Those that wait for a person's decision.
    Person,
    /// Those that wait for a callback.
    Callback,
    /// Those that wait for their children.
    Children,
}

impl Sieve {
    /// Searches that between them find all that it keeps.
    pub(in crate::tracker) fn candidates(self, machine: &Machine) -> Vec<Criteria> {
        let only = |condition| vec![Criteria::oldest([condition])];
        match self {
            Self::EffectInDoubt => only(Condition::UnsettledEffects),
            Self::Stranded | Self::FutureDated | Self::Unreadable | Self::Unswept => {
                watched(machine).into()
            }
            _ if !machine.is_standard() => Vec::new(),
            Self::Later => only(any_of([State::Accepted.id(), State::Queued.id()])),
            Self::Person => only(Condition::PauseReason(PauseReason::HumanInput)),
            Self::Callback => only(Condition::PauseReason(PauseReason::ExternalSystem)),
            Self::Children => only(any_of([State::Running.id()])),
        }
    }

    pub(in crate::tracker) fn keeps(
        self,
        op: &Untyped,
        troubles: &[Trouble],
        now: Timestamp,
    ) -> bool {
        let has = |is_it: fn(&Trouble) -> bool| troubles.iter().any(is_it);
        let standard = op.standard();
        match self {
            Self::EffectInDoubt => has(|it| matches!(it, Trouble::EffectInDoubt(..))),
            Self::Stranded => has(|it| matches!(it, Trouble::Stranded(..))),
            Self::FutureDated => has(|it| matches!(it, Trouble::FutureDated(_))),
            Self::Unreadable => has(|it| matches!(it, Trouble::Unreadable(_))),
            Self::Unswept => op.due_at().is_some_and(|due| due + SWEEP_GRACE < now),
            Self::Later => standard.is_some_and(|it| it.waits_until(now).is_some()),
            Self::Person => {
                standard.and_then(StandardView::pause_reason) == Some(PauseReason::HumanInput)
            }
            Self::Callback => standard
                .is_some_and(|it| it.state() == State::AwaitingApproval && it.awaits_callback()),
            Self::Children => standard.is_some_and(StandardView::is_joining),
        }
    }
}

impl<S: Store> UntypedTracker<S> {
    /// Whether the sieve keeps each of these. With none, all are kept.
    pub(in crate::tracker) async fn sift(
        &self,
        sieve: Option<Sieve>,
        read: &[Result<Box<Untyped>, Error>],
        now: Timestamp,
    ) -> Result<Vec<bool>, Error> {
        let Some(sieve) = sieve else { return Ok(vec![true; read.len()]) };
        let readable: Vec<&Untyped> = read.iter().filter_map(|it| it.as_deref().ok()).collect();
        let mut troubles = self.troubles(&readable, now).await?.into_iter();
        let keeps = |read: &Result<Box<Untyped>, Error>| match read {
            Ok(op) => sieve.keeps(op, &troubles.next().unwrap_or_default(), now),
            Err(_) => sieve == Sieve::Unreadable,
        };
        Ok(read.iter().map(keeps).collect())
    }
}
