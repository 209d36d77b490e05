//! Telling an operation from an earlier one under the same id, for a job with `recurring_ids`.

use super::{Engine, Origin, Outcome, Reason, ReportData, timing::is_clearly_after};
use crate::{Error, Timestamp, base::error::error};

impl Engine {
    /// What is added to an entry's number to name it outside the operation, as in a pause's id, so
    /// that an earlier operation's names do not fit this one.
    pub fn name_offset(&self) -> u64 {
        let born_at = self.summary().created_at().micros_since(Timestamp::UNIX_EPOCH);
        if self.policy().recurring_ids { born_at } else { 0 }
    }

    /// Turns away a report that is about an earlier operation, and refuses one that may be.
    #[cold]
    pub fn screen_recurring(
        &self,
        report: &ReportData<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Outcome>, Error> {
        let born_at = self.summary().created_at();
        if self.summary().last_entry() == 1 && born_at == origin.now {
            // The report itself is creating the operation.
            return Ok(None);
        }
        let dated = match report.stamp.time {
            Some(dated) => dated,
            // Any report may be the callback that standard work waits for, or is about to.
            None if self.machine().is_standard() => {
                return Err(error!(
                    InvalidInput,
                    "ids recur, so a report with no time may be about an earlier {}; give it the \
                     provider's time, or ask the provider with `refresh`",
                    self.kind()
                ));
            }
            None => return Ok(None),
        };
        // An operation that late news created is older than its record.
        let is_early = |time: Timestamp| is_clearly_after(born_at, time);
        let began_earlier = self.memory.marks.iter().any(|it| it.stamp.time.is_some_and(is_early));
        Ok((is_early(dated) && !began_earlier).then_some(Outcome::Stale(Reason::EarlierAttempt)))
    }
}
