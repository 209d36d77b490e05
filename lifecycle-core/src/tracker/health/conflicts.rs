//! Taking conflicts that are dealt with off the lists.

use crate::{
    Action, By, Error, Lifecycle, Outcome, Reason,
    base::error::error,
    store::Store,
    tracker::{
        Tracker,
        commit::Written,
        untyped::{PAGE, contended},
    },
};

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Records that the conflict in the history entry numbered `entry`, and any before it, has been
    /// dealt with, so that [health](crate::Health::conflicts) and
    /// [searches](crate::Search::conflicted) no longer list the operation. Its state stays; to
    /// change that, [amend](crate::Operation::amend) it instead. It is safe to repeat.
    ///
    /// A [doubt](crate::Operation::needs_refresh) is listed as a conflict, and can be dismissed too.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if the entry is no conflict, and
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) if there has been a later one, which whoever
    /// dismisses this one may not have seen.
    pub async fn dismiss_conflicts<'a>(
        &self,
        id: &str,
        entry: u64,
        reason: &str,
        by: impl Into<By<'a>>,
    ) -> Result<Written<J, Outcome>, Error> {
        let by = by.into();
        // The head does not say which conflicts are open, so read the history from `entry` on.
        // `read` is the last entry read, and `last` the newest that raised or cleared a conflict.
        let (mut read, mut last) = (entry.saturating_sub(1), None);
        for _ in 0..self.untyped.job.settings.max_tries {
            while let page @ [_, ..] = &*self.history(id, read, PAGE).await? {
                if last.is_none()
                    && (page[0].number(), page[0].action()) != (entry, Action::Conflict)
                {
                    break;
                }
                let relevant = page.iter().rfind(|it| {
                    matches!(it.action(), Action::Conflict | Action::Amend | Action::Dismiss)
                });
                last = relevant.map(|it| (it.number(), it.action())).or(last);
                // A damaged entry's own number could lead back to the same page.
                read = read.saturating_add(page.len() as u64);
            }
            let dismissed = self.update(id, |op| match last {
                None => {
                    Err(error!(InvalidInput, "entry {entry} of {} {id:?} is no conflict", J::KIND))
                }
                // The history has grown since it was read, so go round again.
                Some(_) if op.entry_count() != read => Ok(None),
                Some((number, Action::Conflict)) if number == entry => {
                    op.dismiss_conflicts(reason, &by).map(Some)
                }
                Some((number, Action::Conflict)) => Err(error!(
                    IllegalMove,
                    "entry {number} is a later conflict; look at it, and dismiss that one"
                )),
                Some(_) => Ok(Some(Outcome::Duplicate(Reason::SameState))),
            });
            if let Some(written) = dismissed.await?.transpose() {
                return Ok(written);
            }
        }
        Err(contended(J::KIND, id))
    }
}
