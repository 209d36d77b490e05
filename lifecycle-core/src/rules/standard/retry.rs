//! The retries that the library makes by itself: in `run`, at a takeover and in recovery.
//!
//! Nobody is watching them, so unlike the verb `retry` they back off and stop by default.

use core::time::Duration;

use super::{StandardEditor, StandardView};
use crate::{Action, Error, Outcome, base::wire::wire_struct, engine::Origin};

const DEFAULT_MAX_RETRIES: u32 = 20;
/// The first wait, and the longest.
pub(super) const DEFAULT_BACKOFF: (Duration, Duration) =
    (Duration::from_secs(1), Duration::from_secs(60 * 60));

/// How often the library has had to queue the work again since it last got further.
///
/// It is counted apart from the history's retries, which include those that people asked for and
/// those of releases that had no default limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Setbacks {
    retries: u32,
    /// The releases in a row that the worker did not choose.
    pub(super) releases: u32,
}

wire_struct!(Setbacks { retries, releases });

impl Setbacks {
    pub const NONE: Self = Self { retries: 0, releases: 0 };

    /// A step or an effect has finished for the first time. That counts unless the
    /// [same failure](StandardEditor::note_setback) follows.
    pub fn note_progress(&mut self) {
        self.retries = 0;
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }
}

impl StandardView<'_> {
    /// Whether the library may retry the work by itself.
    pub fn has_retry_left(self) -> bool {
        match self.engine.policy().max_retries {
            Some(_) => self.engine.may_retry(),
            None => self.data.setbacks.retries < DEFAULT_MAX_RETRIES,
        }
    }

    #[cfg(feature = "__console")]
    pub fn retries_left(self) -> u32 {
        match self.engine.policy().max_retries {
            Some(most) => most.saturating_sub(self.engine.summary().retries()),
            None => DEFAULT_MAX_RETRIES.saturating_sub(self.data.setbacks.retries),
        }
    }

    /// The wait before a retry of the library's.
    pub(super) fn backoff(self) -> Duration {
        match self.engine.policy().backoff {
            Some(_) => self.next_delay(),
            None => self.delay_after(self.data.setbacks.retries, DEFAULT_BACKOFF),
        }
    }

    /// Whether the segment was cut short by an effect that turned out to have succeeded. That is no
    /// failure, so going on costs no retry.
    fn is_excused(self) -> bool {
        self.data.excused_stay == Some(self.engine.summary().stay())
    }

    /// Whether work that was cut short may have another attempt.
    pub(super) fn may_go_on(self) -> bool {
        self.is_excused() || self.has_retry_left()
    }
}

impl StandardEditor<'_> {
    /// Queues the next attempt, and counts it against the default limit.
    pub(super) fn spend_retry(
        &mut self,
        action: Action,
        delay: Duration,
        reason: Option<&str>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let outcome = self.open_attempt(action, delay, reason, origin)?;
        let setbacks = &mut self.data_mut().setbacks;
        setbacks.retries = setbacks.retries.saturating_add(1);
        Ok(outcome)
    }

    /// Queues the next attempt of work that was cut short, and [may go on](StandardView::may_go_on).
    pub(super) fn go_on(
        &mut self,
        action: Action,
        delay: Duration,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if self.view().is_excused() {
            let reason = "the effect that was in doubt had succeeded";
            return self.open_attempt(Action::Release, Duration::ZERO, Some(reason), origin);
        }
        self.spend_retry(action, delay, None, origin)
    }

    /// Notes what the work is about to fail at. If it failed there last time too, it has got no
    /// further, though it may have a new step or effect to show for each attempt.
    #[cfg(feature = "tracker")]
    pub fn note_setback(&mut self, obstacle: &str) {
        use crate::engine::{Fingerprint, Slot};

        if self.view().ledger().is_empty() && self.view().steps().next().is_none() {
            return;
        }
        let obstacle = Fingerprint::of_data(obstacle.as_bytes());
        let last: Option<(Fingerprint, u32)> = self.engine.values().note(Slot::LAST_SETBACK);
        let earlier = last.filter(|(known, _)| *known == obstacle).map_or(0, |(_, count)| count);
        let setbacks = &mut self.data_mut().setbacks;
        setbacks.retries = setbacks.retries.max(earlier);
        let note = (obstacle, setbacks.retries.saturating_add(1));
        self.engine.values_mut().set_note(Slot::LAST_SETBACK, Some(&note));
    }

    /// Records a failure and its retry as one move, so that nobody is told of an ending. The retry
    /// waits for `delay`, or else backs off.
    #[cfg(feature = "tracker")]
    pub fn retry_failure(
        &mut self,
        failure: &super::Failure<alloc::vec::Vec<u8>>,
        delay: Option<Duration>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.permit(Action::Retry)?;
        let delay = delay.unwrap_or_else(|| self.view().backoff());
        let outcome = self.spend_retry(Action::Retry, delay, Some(&failure.reason), origin)?;
        self.keep_retried_failure(failure);
        Ok(outcome)
    }

    /// Hands back work that this host cannot go on with. It spends no retry, and waits longer each
    /// time, since the next host may meet the same obstacle.
    #[cfg(feature = "tracker")]
    pub fn release_hindered(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        if self.data().cancel.is_some() {
            return self.release(origin);
        }
        self.permit(Action::Release)?;
        let earlier = self.data().setbacks.releases;
        let delay = self.view().delay_after(earlier, DEFAULT_BACKOFF);
        let outcome = self.open_attempt(Action::Release, delay, None, origin)?;
        self.data_mut().setbacks.releases = earlier.saturating_add(1);
        Ok(outcome)
    }
}
