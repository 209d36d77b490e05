//! Who did something, and when.

use alloc::{borrow::Cow, string::String};

use super::Origin;
use crate::{
    Error, Timestamp,
    base::limits::{MAX_ID, MAX_NAME, check_name, fit_text},
};

/// The last argument of every verb: an actor, with an optional time, event id, note and trace id.
///
/// A string converts to it, so build one only to add something.
///
/// ```
/// use lifecycle_core::By;
///
/// let by = By::new("worker-1").event("message-7/start").note("second delivery");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct By<'a> {
    actor: Cow<'a, str>,
    at: Option<Timestamp>,
    event: Option<Cow<'a, str>>,
    note: Option<Cow<'a, str>>,
    trace: Option<Cow<'a, str>>,
}

impl<'a> By<'a> {
    /// Names the person, worker or service that acts.
    #[inline]
    pub fn new(actor: impl Into<Cow<'a, str>>) -> Self {
        Self { actor: actor.into(), at: None, event: None, note: None, trace: None }
    }

    /// Sets the time to record, in place of the tracker's or the system's clock. Without `std`
    /// there is no clock, and this is required.
    ///
    /// A time before the last entry's is raised to it, so recorded times never decrease.
    #[inline]
    pub fn at(mut self, time: impl Into<Timestamp>) -> Self {
        self.at = Some(time.into());
        self
    }

    /// Makes the call safe to repeat: a later command with the same event id, whatever its verb,
    /// is a duplicate and changes nothing. So give each command an id of its own. A claim, a sweep
    /// and the beginning of an effect go by the operation's state instead.
    ///
    /// The last [`EVENT_WINDOW`](crate::limits::EVENT_WINDOW) ids are remembered.
    #[inline]
    pub fn event(mut self, id: impl Into<Cow<'a, str>>) -> Self {
        self.event = Some(id.into());
        self
    }

    /// Adds a note to the history entry. It is cut at [`MAX_NOTE`](crate::limits::MAX_NOTE), and a
    /// NUL in it is replaced.
    #[inline]
    pub fn note(mut self, note: impl Into<Cow<'a, str>>) -> Self {
        self.note = Some(fit_text(note.into()));
        self
    }

    /// Adds a trace id to the history entry.
    #[inline]
    pub fn trace(mut self, id: impl Into<Cow<'a, str>>) -> Self {
        self.trace = Some(id.into());
        self
    }

    #[cfg(feature = "tracker")]
    pub(crate) fn actor(&self) -> &str {
        &self.actor
    }

    /// The actor, the time and the trace alone, for a second entry that one call writes.
    #[cfg(any(feature = "tracker", feature = "a2a", feature = "mcp"))]
    pub(crate) fn bare(&self) -> By<'_> {
        By { event: None, note: None, ..self.into() }
    }

    /// Checks the text and settles the time: this one's, else `clock`, else the system's.
    #[inline(always)]
    pub(crate) fn resolve(&self, clock: Option<Timestamp>) -> Result<Origin<'_>, Error> {
        check_name("actor", &self.actor, MAX_NAME)?;
        let (event, note, trace) =
            (self.event.as_deref(), self.note.as_deref(), self.trace.as_deref());
        if let Some(event) = event {
            check_name("event id", event, MAX_ID)?;
        }

        if let Some(trace) = trace {
            check_name("trace id", trace, MAX_ID)?;
        }
        let now = self.at.or(clock).map_or_else(system_time, Ok)?;
        Ok(Origin { actor: &self.actor, now, event, note, trace })
    }
}

fn system_time() -> Result<Timestamp, Error> {
    #[cfg(feature = "std")]
    return Ok(Timestamp::now());
    #[cfg(not(feature = "std"))]
    Err(crate::base::error::error!(InvalidInput, "there is no clock without `std`; pass `By::at`"))
}

impl<'a> From<&'a str> for By<'a> {
    #[inline]
    fn from(actor: &'a str) -> Self {
        Self::new(actor)
    }
}

impl<'a> From<&'a String> for By<'a> {
    #[inline]
    fn from(actor: &'a String) -> Self {
        Self::new(actor)
    }
}

impl From<String> for By<'_> {
    fn from(actor: String) -> Self {
        Self::new(actor)
    }
}

impl<'a> From<&'a By<'_>> for By<'a> {
    #[inline]
    fn from(by: &'a By<'_>) -> Self {
        let borrow = |text: &'a Option<Cow<'_, str>>| text.as_deref().map(Cow::Borrowed);
        Self {
            actor: Cow::Borrowed(&by.actor),
            at: by.at,
            event: borrow(&by.event),
            note: borrow(&by.note),
            trace: borrow(&by.trace),
        }
    }
}
