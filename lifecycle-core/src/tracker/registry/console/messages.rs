//! One operation's outbox messages that were set aside.

use alloc::{format, string::String, vec::Vec};

use super::{AnyJobType, Signature};
use crate::{
    Action, Error, ErrorKind,
    operation::{Object, untyped::Untyped},
    store::Outbox,
    tracker::commit::{Expect, check_id},
};

const MOST_LISTED: usize = 50;

/// As [`SetAside`](crate::SetAside).
#[derive(Clone, Debug)]
pub struct Message {
    pub number: u64,
    pub tries: u32,
    pub last_error: String,
}

/// What is to become of a message that was set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    PutBack,
    Discard,
}

impl AnyJobType {
    /// The first of the operation's messages that were set aside, from this number on. They outlast a
    /// purge.
    pub async fn set_aside(&self, id: &str, from: u64) -> Result<Vec<Message>, Error> {
        check_id(id)?;
        let after = Some((id, from.saturating_sub(1)));
        let rows = self.tracker.store.list_set_aside(self.kind(), after, MOST_LISTED).await?;
        let own = rows.iter().filter(|row| row.id() == id).map(|row| Message {
            number: row.number(),
            tries: row.tries(),
            last_error: row.last_error().unwrap_or_default().into(),
        });
        Ok(own.collect())
    }

    /// Says whether there was such a message. The guard is asked as for a dismissal, and the history gets a note.
    pub async fn dispose(
        &self,
        id: &str,
        number: u64,
        fate: Fate,
        signature: Signature<'_>,
    ) -> Result<bool, Error> {
        if self.set_aside(id, number).await?.first().is_none_or(|it| it.number != number) {
            return Ok(false);
        }
        let verb = if fate == Fate::PutBack { "put back" } else { "discard" };
        let (text, by) = (format!("{verb} the message about entry {number}"), signature.by());
        let noted = self.tracker.transact_one(id, Expect::Anything, |draft| {
            let guard = |op: &Untyped, _, object: Object<'_>, actor: &str| {
                (self.means.guard)(op, Action::Dismiss, object, actor)
            };
            draft.existing()?.run_guarded(
                guard,
                Action::Annotate,
                Object::None,
                &by,
                |op, origin| op.engine_mut().annotate(&text, origin),
            )
        });
        match noted.await {
            Err(error) if !matches!(error.kind(), ErrorKind::Purged | ErrorKind::NotFound) => {
                return Err(error);
            }
            _ => {}
        }
        let (store, rows) = (&self.tracker.store, [(id, number)]);
        let count = match fate {
            Fate::PutBack => store.put_back(self.kind(), &rows).await?,
            Fate::Discard => store.discard(self.kind(), &rows).await?,
        };
        Ok(count > 0)
    }
}
