//! A parent's wait for its children.
//!
//! The parent records only how many children it has admitted, in the commit that creates them. How
//! they stand is counted from their own rows whenever the join is to be decided.

use alloc::format;

use super::{Cause, StandardEditor, StandardView, state::State};
use crate::{
    Action, Error, Outcome, Reason,
    base::{error::error, limits::fit_text, wire::wire_struct},
    engine::{APPLIED, Change, Origin},
    rules::family::{Census, Standing},
};

/// The terms on which a parent waits for its children. Pass it to
/// [`Operation::join`](crate::Operation::join).
///
/// The join is *met* once all the children exist and have ended, with no more failures than it
/// allows. That completes the parent, unless it is to [be queued](Self::then_queue).
///
/// ```
/// use lifecycle_core::Join;
///
/// let every_file = Join::all_succeed().of(500);
/// let then_summarize = Join::at_most_failing(3).then_queue();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Join {
    /// How many may fail or be canceled; `None` for any number.
    tolerance: Option<u64>,
    pub(super) total: Option<u64>,
    counts_only_final: bool,
    queues: bool,
}

wire_struct!(Join { tolerance, total, counts_only_final, queues });

impl Join {
    /// The first child to fail or be canceled fails the parent, and the rest are asked to cancel.
    pub const fn all_succeed() -> Self {
        Self::at_most_failing(0)
    }

    /// Like [`all_succeed`](Self::all_succeed), but this many may fail or be canceled.
    pub const fn at_most_failing(children: u64) -> Self {
        Self { tolerance: Some(children), ..Self::all_end() }
    }

    /// Waits for every child to end, whether it succeeds, fails or is canceled.
    pub const fn all_end() -> Self {
        Self { tolerance: None, total: None, counts_only_final: false, queues: false }
    }

    /// Says how many children there are. Until that is said, here or
    /// [later](crate::Operation::expect_children), the join is not met, and health lists it
    /// once its children have ended.
    pub const fn of(self, children: u64) -> Self {
        Self { total: Some(children), ..self }
    }

    /// How many children may fail or be canceled; `None` for any number.
    #[cfg(feature = "tracker")]
    pub(crate) fn tolerance(self) -> Option<u64> {
        self.tolerance
    }

    /// The join without its number.
    pub(super) fn terms(self) -> Self {
        Self { total: None, ..self }
    }

    /// Whether two sets of children, on these terms and on `other`, can be counted as one.
    #[cfg(feature = "tracker")]
    pub(crate) fn can_share_with(self, other: Self) -> bool {
        self.terms() == other.terms() && self.tolerance.is_none_or(|failures| failures == 0)
    }

    /// The join at which a parent waits for its children to stop after a cancel request. It is
    /// `then_queue` only so that meeting it cannot complete the parent.
    pub(super) fn to_stop(total: Option<u64>) -> Self {
        Self { total, ..Self::all_end().then_queue() }
    }

    /// Counts a failed child as open until its failure is final, for a provider that retries by
    /// itself and reports the failure and the retry apart. Health lists a parent that is left
    /// waiting for such a retry.
    pub const fn only_final_failures(self) -> Self {
        Self { counts_only_final: true, ..self }
    }

    /// Once it is met, queues the parent for its next step in place of completing it.
    pub const fn then_queue(self) -> Self {
        Self { queues: true, ..self }
    }
}

impl Default for Join {
    fn default() -> Self {
        Self::all_succeed()
    }
}

/// What a join's children have decided.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Met,
    /// More have failed or been canceled than `tolerance`. It is final if no retry of a child could
    /// change that.
    Broken {
        tolerance: u64,
        is_final: bool,
    },
    /// The join had failed, and a child's failure has since become final.
    BrokenForGood,
    /// The parent was asked to stop, and all its children have ended.
    Stopped,
}

impl<'a> StandardView<'a> {
    #[inline]
    pub(super) fn join(self) -> Option<Join> {
        self.data.offspring.as_ref()?.join
    }

    /// Whether it has a join, which it waits at or would come back to.
    pub fn has_join(self) -> bool {
        self.join().is_some()
    }

    /// Whether it is running with no worker, until its children decide its join.
    #[inline]
    pub fn is_joining(self) -> bool {
        self.join().is_some() && self.state() == State::Running
    }

    /// How many children of one standing it takes, at most, to decide the join.
    #[cfg(feature = "tracker")]
    pub fn census_cap(self) -> u64 {
        // A count with no cap at all need not be of one moment.
        self.tolerance().unwrap_or(0).saturating_add(1).min(u64::MAX - 1)
    }

    /// How many children may fail or be canceled, if it has a join that sets a limit.
    #[cfg(feature = "tracker")]
    pub fn tolerance(self) -> Option<u64> {
        self.join()?.tolerance
    }

    /// Whether it has a join that no failed child can break or hold up.
    #[cfg(feature = "tracker")]
    pub fn accepts_any_failure(self) -> bool {
        self.join().is_some_and(|join| join.tolerance.is_none() && !join.counts_only_final)
    }

    #[cfg(feature = "tracker")]
    pub fn counts_only_final_failures(self) -> bool {
        self.join().is_some_and(|join| join.counts_only_final)
    }

    /// Whether its children can still decide anything: it waits for them, or they failed its join
    /// and may yet make that final.
    pub fn awaits_verdict(self) -> bool {
        self.is_joining()
            || (self.state() == State::Failed
                && self.engine.summary().action() == Action::EndJoin
                && !self.is_final())
    }

    /// What these counts decide, if anything. Take the census after reading the parent, or it may
    /// miss children that the parent has admitted.
    pub fn verdict(self, census: Census) -> Option<Verdict> {
        // Until a rerun has reached its children, they stand as they did before it.
        let join = self.join().filter(|_| self.awaits_verdict() && self.reopening().is_none())?;
        let is_complete = join.total == Some(self.admitted());
        let (for_good, retryable) = (
            census.sum(&[Standing::FailedForGood, Standing::Canceled]),
            census.of(Standing::Failed),
        );
        let is_final = join.tolerance.is_some_and(|tolerance| for_good > tolerance);
        if !self.is_joining() {
            // The siblings that the failure itself canceled do not make it final.
            let has_hardened = is_final && census.of(Standing::FailedForGood) > 0;
            return has_hardened.then_some(Verdict::BrokenForGood);
        }
        if self.data.cancel.is_some() {
            let has_won = is_complete && !join.queues && for_good == 0 && retryable == 0;
            return (census.not_ended() == 0).then_some(if has_won {
                Verdict::Met
            } else {
                Verdict::Stopped
            });
        }
        let (failed, may_go_on) = if join.counts_only_final {
            (for_good, retryable)
        } else {
            (for_good.saturating_add(retryable), 0)
        };
        match join.tolerance {
            Some(tolerance) if failed > tolerance => Some(Verdict::Broken { tolerance, is_final }),
            _ => (is_complete && census.not_ended() == 0 && may_go_on == 0).then_some(Verdict::Met),
        }
    }

    /// Whether it has failed, and these counts would break its join again at once.
    #[cfg(feature = "tracker")]
    pub fn would_break_again(self, census: Census) -> bool {
        let for_good = census.sum(&[Standing::FailedForGood, Standing::Canceled]);
        let retryable =
            if self.counts_only_final_failures() { 0 } else { census.of(Standing::Failed) };
        self.state() == State::Failed
            && self.reopening().is_none()
            && self.tolerance().is_some_and(|most| for_good.saturating_add(retryable) > most)
    }

    /// If these counts break its join, the standing of the children that are most to blame.
    #[cfg(feature = "tracker")]
    pub fn standing_to_blame(self, census: Census) -> Option<Standing> {
        use Standing::{Canceled, Failed, FailedForGood};
        let Verdict::Broken { is_final, .. } = self.verdict(census)? else { return None };
        let suspects: &[_] = if is_final { &[FailedForGood, Canceled] } else { &[Failed] };
        suspects.iter().copied().find(|standing| census.of(*standing) > 0)
    }

    /// The reason of its failure, if that is its join's. It names a child.
    pub(super) fn broken_join(self) -> Option<&'a str> {
        self.reason().filter(|_| self.engine.summary().action() == Action::EndJoin)
    }

    /// Whether it has been at its join for longer than it takes to create children.
    #[cfg(feature = "tracker")]
    pub fn has_waited_long_for_children(self, now: crate::Timestamp) -> bool {
        const TIME_TO_FAN_OUT: core::time::Duration = core::time::Duration::from_secs(5 * 60);
        self.is_joining() && self.engine.updated_at() + TIME_TO_FAN_OUT <= now
    }

    /// What holds up its join, if no child is open and no sweep would decide it.
    #[cfg(feature = "tracker")]
    pub fn obstacle_at_join(self, census: Census) -> Option<super::Obstacle> {
        use super::Obstacle;
        if census.not_ended() > 0 || self.reopening().is_some() || self.verdict(census).is_some() {
            return None;
        }
        Some(match self.expected_children() {
            None => Obstacle::ChildrenUncounted,
            Some(total) if total > self.admitted() => Obstacle::ChildrenMissing,
            Some(_) => Obstacle::ChildNotRetried,
        })
    }

    /// Whether `join` repeats the one that has just queued it: no worker or new child has come
    /// since.
    fn has_just_met(self, join: Join) -> bool {
        join.queues
            && self.state() == State::Queued
            && self.engine.summary().action() == Action::EndJoin
            && self.admitted() == 0
            && join.total.is_none_or(|total| Some(total) == self.last_total())
    }

    /// Refuses a number of children that contradicts what is known.
    fn check_total(self, total: Option<u64>) -> Result<(), Error> {
        let (known, admitted) = (self.join().and_then(|join| join.total), self.admitted());
        match (total, known) {
            (Some(total), Some(known)) if total != known => {
                Err(error!(WrongCount, "it was already said to have {known} children, not {total}"))
            }
            (Some(total), _) if total < admitted => Err(error!(
                WrongCount,
                "it has {admitted} children already, which is more than {total}"
            )),
            _ => Ok(()),
        }
    }
}

impl StandardEditor<'_> {
    pub fn join(&mut self, join: Join, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.view().check_total(join.total)?;
        match (self.view().join(), join.total) {
            (Some(known), _) if known.terms() != join.terms() => {
                return Err(error!(
                    JoinPending,
                    "it has joined its children on other terms; `amend` it to change them"
                ));
            }
            (Some(_), Some(total)) => return self.expect_children(total, origin),
            (Some(_), None) => return Ok(Outcome::Duplicate(Reason::SameState)),
            (None, _) if self.view().has_just_met(join) => {
                return Ok(Outcome::Duplicate(Reason::SameState));
            }
            (None, _) => self.permit(Action::Join)?,
        }
        self.offspring_mut().join = Some(join);
        self.wait_for_children(None, origin)?;
        self.decide_if_childless(origin)
    }

    pub fn expect_children(&mut self, total: u64, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let join = match self.view().join() {
            Some(join) => join,
            None if self.view().last_total() == Some(total) => {
                return Ok(Outcome::Duplicate(Reason::SameState));
            }
            None if self.engine.has_ended() => return Ok(Outcome::Stale(Reason::AlreadyEnded)),
            None => {
                return Err(error!(
                    IllegalMove,
                    "it has not joined its children; `join` them first"
                ));
            }
        };
        self.view().check_total(Some(total))?;
        if join.total.is_some() {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        self.offspring_mut().join = Some(join.of(total));
        self.engine.append(self.engine.stay(Action::ExpectChildren).with_number(total), origin);
        self.decide_if_childless(origin)
    }

    /// Has it wait at its join, which ends any worker's segment.
    pub(super) fn wait_for_children(
        &mut self,
        reason: Option<&str>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let total = self.view().join().and_then(|join| join.total);
        let change = self.engine.enter(Action::Join, State::Running.id());
        self.transit(change.with_number(total).with_text(reason), None, origin)
    }

    /// With no child there is nothing to count, so no store need be asked.
    pub(super) fn decide_if_childless(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let verdict =
            self.view().verdict(Census::default()).filter(|_| self.view().admitted() == 0);
        verdict.map_or(Ok(APPLIED), |verdict| self.end_join(verdict, None, &origin.bare()))
    }

    /// `culprit` is the kind and id of a child to name if the join is broken.
    pub fn end_join(
        &mut self,
        verdict: Verdict,
        culprit: Option<(&str, &str)>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        const ACTION: Action = Action::EndJoin;
        match verdict {
            Verdict::Stopped => {
                self.transit(self.view().cancellation(ACTION, Cause::Requested), None, origin)
            }
            Verdict::Broken { tolerance, is_final } => {
                let mut reason = match tolerance {
                    0 => "a child failed or was canceled".into(),
                    _ => format!("more than {tolerance} of its children failed or were canceled"),
                };
                if let Some((kind, id)) = culprit {
                    let link = if tolerance == 0 { ":" } else { ", such as" };
                    reason = format!("{reason}{link} {kind} {id:?}");
                }
                let failed =
                    self.end_in_failure(ACTION, &fit_text(reason.into()), is_final, origin)?;
                self.describe_failure(is_final, None);
                Ok(failed)
            }
            Verdict::BrokenForGood => {
                self.add_to_failure(ACTION, true, None, origin);
                Ok(APPLIED)
            }
            Verdict::Met if self.view().join().is_some_and(|join| join.queues) => {
                // Only a new attempt leads from running back to queued. It spends no retry.
                let change = Change {
                    attempt: self.engine.next_attempt()?,
                    ..self.engine.enter(ACTION, State::Queued.id())
                };
                self.offspring_mut().begin_round();
                self.transit(change, None, origin)
            }
            Verdict::Met => self.go(ACTION, State::Completed, origin),
        }
    }
}
