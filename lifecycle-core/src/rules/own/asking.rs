//! Asking the provider about a stay that has lasted too long, since its news may have been lost.
//!
//! No report undoes an ending. So a sweep that can ask leaves a timeout into one waiting for the
//! answer, and notes that in the operation, where any host finds it.

use core::{iter::successors, time::Duration};

use super::{OwnEditor, OwnView};
#[cfg(feature = "tracker")]
use crate::engine::is_clearly_after;
use crate::{
    Action, Timestamp,
    base::wire::wire_struct,
    engine::{ReportData, Slot, Stamp},
    machine::{EdgeKind, Tag},
};

/// A timeout that has waited this long is overdue, so that health lists it.
const TIME_TO_ANSWER: Duration = Duration::from_secs(5 * 60);
/// A wait lapses unless a sweep that can ask renews it, for the application may drop its `refresh`.
const LEASE: Duration = Duration::from_secs(60 * 60);
/// The provider is asked about an open state at least this often.
#[cfg(feature = "tracker")]
const LONGEST_QUIET: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Who is taken to have confirmed a state that the provider did not name. Under the provider's own
/// name, its next report would count as one from a source that knew of that state.
const ON_ITS_BEHALF: &str = "(confirmation)";

/// A timeout's wait for the provider's answer.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    /// When the timeout fell due, which tells it from any other.
    due: Timestamp,
    pub lapses_at: Timestamp,
    is_answered: bool,
}

wire_struct!(Wait { due, lapses_at, is_answered });

impl Wait {
    pub fn overdue_at(self) -> Timestamp {
        self.due + TIME_TO_ANSWER
    }
}

impl OwnView<'_> {
    fn wait(self) -> Option<Wait> {
        let wait: Wait = self.engine.values().note(Slot::WAITING_TIMEOUT)?;
        (self.timeout()?.1 == wait.due).then_some(wait)
    }

    pub(super) fn unanswered_wait(self) -> Option<Wait> {
        self.wait().filter(|wait| !wait.is_answered)
    }

    /// Whether a timeout waits for the provider, or the stay is overdue and nothing has been heard
    /// lately. The longer it has been overdue, the longer that is.
    #[cfg(feature = "tracker")]
    pub fn is_in_question(self, now: Timestamp) -> bool {
        let patience = crate::machine::descriptor::Policy::PATIENCE;
        let allowed = self.engine.machine().rules(self.engine.state()).overdue;
        let (heard, allowed) = (self.engine.updated_at(), allowed.unwrap_or(patience));
        let again = |due| heard.since(due).max(allowed).min(patience);
        let is_quiet = |(_, due)| due <= now && (heard < due || heard + again(due) <= now);
        self.unanswered_wait().is_some() || self.deadline().is_some_and(is_quiet)
    }

    /// Whether a stay that nothing else attends to has been quiet for a day, and for as long as it
    /// had lasted by then. So a state in which work rests for years costs few questions.
    #[cfg(feature = "tracker")]
    pub fn is_quiet(self, now: Timestamp) -> bool {
        let (patience, heard) =
            (crate::machine::descriptor::Policy::PATIENCE, self.engine.updated_at());
        let allowed = heard.since(self.engine.moved_at()).clamp(patience, LONGEST_QUIET);
        let is_attended = self.has_flag()
            || self.due_at().is_some_and(|due| due <= now)
            || self.ledger().unsettled().is_some()
            || self.engine.has_open_doubt();
        heard + allowed <= now && !is_attended && !self.engine.has_ended()
    }

    /// Whether the provider that gave this answer may only be unaware of the last move, which we or
    /// another source made. Mere quiet is no reason to undo that.
    #[cfg(feature = "tracker")]
    pub fn may_have_moved_on_from(self, answer: &ReportData<'_>) -> bool {
        let (engine, named) = (self.engine, answer.state);
        let (machine, here) = (engine.machine(), engine.state());
        let is_other_attempt = answer.attempt.is_some_and(|it| it != engine.attempt());
        if named == here || machine.is_terminal(named) || is_other_attempt {
            return false;
        }
        if !machine.follows(here, named) {
            return machine.follows(named, here) && !engine.is_state_known_to(&answer.source);
        }
        let is_earlier = |previous| previous == named || !machine.ahead(here, named);
        engine.summary().previous().is_some_and(is_earlier)
            && machine.reaches(named, here)
            && !engine.is_state_known_beyond(ON_ITS_BEHALF)
            && !answer.stamp.time.is_some_and(|time| is_clearly_after(time, engine.moved_at()))
    }

    /// An answer about a stay that has lasted too long, as a confirmation of that stay, if it names
    /// a state that we ourselves have moved on from. The provider need not know of our reminders and
    /// suspensions, and going back would start them all again. But a state that an edge leads straight
    /// back to is news, and so is another attempt.
    pub(super) fn as_confirmation<'r>(self, answer: &ReportData<'r>) -> Option<ReportData<'r>> {
        let (machine, here) = (self.engine.machine(), self.engine.state());
        let is_late = self.unanswered_wait().is_some() || !self.data.flags.is_empty();
        if !is_late || answer.state == here || machine.is_terminal(answer.state) {
            return None;
        }
        let is_way_back =
            matches!(machine.edge(here, answer.state), Some(EdgeKind::Forward | EdgeKind::Back));
        if is_way_back || answer.attempt.is_some_and(|named| named != self.engine.attempt()) {
            return None;
        }
        let is_behind = machine.follows(answer.state, here) && !machine.follows(here, answer.state);
        let next = |state: &Tag| machine.rules(*state).timeout.map(|(_, to)| Tag(to));
        let mut timeouts = successors(Some(answer.state), next).take(machine.tags().count());
        let is_no_news = match self.engine.summary().action() {
            Action::Report | Action::Refresh => false,
            Action::Timeout => is_behind || timeouts.any(|state| state == here),
            _ => is_behind,
        };
        (is_no_news && !self.engine.has_open_doubt()).then(|| ReportData {
            state: here,
            data: None,
            source: ON_ITS_BEHALF.into(),
            stamp: Stamp::default(),
            ..answer.clone()
        })
    }
}

impl OwnEditor<'_> {
    /// Says whether a timeout that is due must wait for the provider's answer, and notes it if so.
    pub(super) fn waits_for_answer(
        &mut self,
        (to, due): (Tag, Timestamp),
        can_ask: bool,
        now: Timestamp,
    ) -> bool {
        match self.view().wait() {
            Some(wait) if wait.is_answered => false,
            Some(wait) if now < wait.lapses_at => true,
            _ if can_ask && self.engine.machine().is_terminal(to) && !self.engine.has_ended() => {
                self.set_wait(Wait { due, lapses_at: now + LEASE, is_answered: false });
                true
            }
            _ => false,
        }
    }

    /// Lets the timeout fire, if it was waiting.
    pub(super) fn note_answer(&mut self) {
        if let Some(wait) = self.view().unanswered_wait() {
            self.set_wait(Wait { is_answered: true, ..wait });
        }
    }

    fn set_wait(&mut self, wait: Wait) {
        self.engine.values_mut().set_note(Slot::WAITING_TIMEOUT, Some(&wait));
        self.engine.touch();
    }
}
