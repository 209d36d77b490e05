//! News from elsewhere.

use alloc::{borrow::Cow, boxed::Box, vec::Vec};
use core::{borrow::Borrow, fmt, marker::PhantomData};

use super::{AnyState, Lifecycle, Operation, Standard, Types, job::encode, own::encode_data};
use crate::{
    By, Cause, Error, Marker, Outcome, OwnStates, Progress, State, States, Timestamp,
    base::{error::error, limits::fit_text},
    engine::{Origin, ReportData, Stamp, history::Substate},
    machine::Tag,
    rules::standard::WorkNews,
};

/// Says that something happened to a job of type `J`. It may come late, twice or never.
///
/// Give it whatever the sender knows. A stamp (a [sequence](Self::sequence) number, a
/// [time](Self::source_time) or both) or an [attempt](Self::attempt) is what lets a report take an
/// operation back, as from `awaiting_approval` to `running`.
///
/// ```
/// use lifecycle_core::{Lifecycle, Outcome, Report, State};
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export", output = String)]
/// # struct Export;
///
/// let mut op = Export.accept("export-42", "api")?.erase();
/// let done = Report::new(State::Completed, "webhook").sequence(2).output(&"orders.csv".to_owned());
/// assert!(op.observe(&done)?.is_applied());
/// assert!(matches!(op.observe(&done)?, Outcome::Duplicate(_)));
///
/// let late = Report::new(State::Running, "webhook").sequence(1);
/// assert!(matches!(op.observe(late)?, Outcome::Stale(_)));
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[must_use]
pub struct Report<'a, J> {
    said: ReportData<'a>,
    news: Option<Box<WorkNews>>,
    by: By<'a>,
    /// A builder cannot fail, so a mistake waits here for `observe`.
    mistake: Option<Error>,
    job: Types<J>,
}

/// Text that a sender may have left out: a string of any kind, or an `Option` of one.
pub trait MaybeText<'a>: sealed::Text<'a> {}

impl<'a, T: sealed::Text<'a>> MaybeText<'a> for T {}

mod sealed {
    use alloc::{borrow::Cow, string::String};

    pub trait Text<'a> {
        fn text(self) -> Option<Cow<'a, str>>;
    }

    impl<'a, T: Into<Cow<'a, str>>> Text<'a> for Option<T> {
        #[inline]
        fn text(self) -> Option<Cow<'a, str>> {
            self.map(Into::into)
        }
    }

    macro_rules! always_present {
        ($($text:ty),+) => {$(
            impl<'a> Text<'a> for $text {
                #[inline]
                fn text(self) -> Option<Cow<'a, str>> {
                    Some(self.into())
                }
            }
        )+};
    }

    always_present!(&'a str, &'a String, String, Cow<'a, str>);
}

impl<'a, J: Lifecycle> Report<'a, J> {
    /// A report that the operation is in `state`. A time in `by` is when it was received.
    #[inline]
    pub fn new(state: J::State, by: impl Into<By<'a>>) -> Self {
        let said = ReportData {
            state: Tag(state.tag()),
            substate: None,
            attempt: None,
            stamp: Stamp::default(),
            source: Cow::Borrowed(""),
            reason: None,
            data: None,
        };
        Self { said, news: None, by: by.into(), mistake: None, job: PhantomData }
    }

    /// The state that it reports.
    pub fn state(&self) -> J::State {
        super::state_of(self.said.state)
    }

    /// Names the attempt, counting from 1. Without one, it is about the current attempt.
    #[inline]
    pub fn attempt(mut self, attempt: impl Into<Option<u32>>) -> Self {
        self.said.attempt = attempt.into();
        self
    }

    /// Stamps it with its source's counter, which outranks a time.
    #[inline]
    pub fn sequence(mut self, number: impl Into<Option<u64>>) -> Self {
        self.said.stamp.sequence = number.into();
        self
    }

    /// Stamps it with when it happened, by its source's clock. That orders it against its source's
    /// other reports, and against your own commands, timeouts and effects that are more than a minute
    /// away. A time that is more than a day ahead is recorded, but orders nothing.
    #[inline]
    pub fn source_time(mut self, time: impl Into<Option<Timestamp>>) -> Self {
        self.said.stamp.time = time.into();
        self
    }

    /// Says whose counter or clock the stamp is from. Stamps are compared only within a source, and
    /// reports that name none share one.
    #[inline]
    pub fn source(mut self, source: impl MaybeText<'a>) -> Self {
        self.said.source = source.text().unwrap_or_default();
        self
    }

    /// Gives the sender's id for the event, by which a redelivery is recognised.
    #[inline]
    pub fn event(mut self, id: impl MaybeText<'a>) -> Self {
        if let Some(id) = id.text() {
            self.by = self.by.event(id);
        }
        self
    }

    /// Notes a mistake unless the report is of `state`.
    fn only_for(&mut self, what: &str, state: Tag) -> bool {
        if state != self.said.state {
            let state = J::State::MACHINE.name_of(self.said.state);
            self.mistake = Some(error!(InvalidInput, "a report of {state} cannot carry {what}"));
        }
        self.mistake.is_none()
    }

    fn set_data(&mut self, encoded: Result<Option<Vec<u8>>, Error>) {
        match encoded {
            Ok(data) => self.said.data = data,
            Err(error) => self.mistake = Some(error),
        }
    }

    #[cfg(feature = "tracker")]
    pub(crate) fn by(&self) -> &By<'a> {
        &self.by
    }
}

impl<'a, J: Standard> Report<'a, J> {
    /// The other system's call to go on, which resolves a [callback wait](crate::Pause::callback) and
    /// queues the operation for a worker. If it comes first, that wait is due as soon as it is opened.
    ///
    /// Give it an [event id](Self::event) or a stamp, or a redelivery may end the next wait too.
    pub fn resume(by: impl Into<By<'a>>) -> Self {
        let news = WorkNews { resumes: true, ..WorkNews::default() };
        Self { news: Some(news.into()), ..Self::new(State::Queued, by) }
    }

    /// Gives the output of a report of `completed`.
    pub fn output(mut self, output: &J::Output) -> Self {
        if self.only_for("an output", State::Completed.id()) {
            self.set_data(encode(&J::OUTPUT, output, "output").map(Some));
        }
        self
    }

    /// Gives the sender's explanation. It goes in the history entry, and for `failed` or `canceled`
    /// it is the operation's [reason](Operation::reason). It is cut at
    /// [`MAX_NOTE`](crate::limits::MAX_NOTE), and a NUL in it is replaced.
    pub fn reason(mut self, reason: impl MaybeText<'a>) -> Self {
        self.said.reason = reason.text().map(fit_text);
        self
    }

    /// Says that the failure that it reports is permanent, and so final. It does so even if an earlier
    /// report brought the failure itself.
    pub fn permanent(mut self) -> Self {
        if self.only_for("a permanent failure", State::Failed.id()) {
            self.news.get_or_insert_default().is_permanent = true;
        }
        self
    }

    /// Gives the [error](Operation::error) of a report of `failed`.
    pub fn error(mut self, error: &J::JobError) -> Self {
        if self.only_for("an error", State::Failed.id()) {
            match encode(&J::JOB_ERROR, error, "error") {
                Ok(error) => self.news.get_or_insert_default().error = Some(error),
                Err(mistake) => self.mistake = Some(mistake),
            }
        }
        self
    }

    /// Says how far the work has got. A higher count is a sign of life even without a stamp, and a
    /// lower one is ignored.
    pub fn progress(mut self, progress: impl Into<Option<Progress>>) -> Self {
        if let Some(progress) = progress.into() {
            self.mistake = self.mistake.or(progress.check().err());
            self.news.get_or_insert_default().progress = Some(progress.fitted());
        }
        self
    }

    /// Gives the cause of a report of `canceled`.
    pub fn cause(mut self, cause: impl Into<Option<Cause>>) -> Self {
        let cause = cause.into().filter(|_| self.only_for("a cause", State::Canceled.id()));
        self.said.substate = cause.map(Substate::of);
        self
    }
}

impl<J: Lifecycle<State: OwnStates>> Report<'_, J> {
    /// Gives the data of the reported state, which `M` must be the marker of.
    pub fn data<M: Marker<State = J::State>>(mut self, data: &M::Data) -> Self {
        if self.only_for("another state's data", Tag(M::TAG)) {
            self.set_data(encode_data::<M>(data));
        }
        self
    }
}

impl<J> Clone for Report<'_, J> {
    fn clone(&self) -> Self {
        Self {
            said: self.said.clone(),
            news: self.news.clone(),
            by: self.by.clone(),
            mistake: self.mistake.clone(),
            job: PhantomData,
        }
    }
}

impl<J: Lifecycle> fmt::Debug for Report<'_, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ReportData { state, attempt, stamp, source, .. } = &self.said;
        f.debug_struct("Report")
            .field("state", &J::State::MACHINE.name_of(*state))
            .field("by", &self.by)
            .field("attempt", attempt)
            .field("stamp", stamp)
            .field("source", source)
            .finish_non_exhaustive()
    }
}

impl<J: Lifecycle, S, H> Operation<J, S, H> {
    /// Whether the state or some `latest` data rests on news that could not be put in order, such as
    /// two events in one second. Only an own machine has such doubts. Health lists the operation among
    /// its conflicts until newer news, a [refresh](Operation::refresh) or a person settles it.
    pub fn needs_refresh(&self) -> bool {
        self.untyped.engine().has_open_doubt()
    }
}

impl<J: Lifecycle, H> Operation<J, AnyState, H> {
    /// Takes a [`Report`], by value or by reference, and says what became of it. One that is stale
    /// or a duplicate changes nothing.
    ///
    /// On an own machine, a stamped report that may be the newest and cannot be put in order is
    /// listed like a conflict, until newer news or a [refresh](Self::refresh) settles it.
    ///
    /// # Errors
    ///
    /// Only for a malformed report, never for an untimely one:
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for attempt 0 or data that does not belong
    /// to the state, [`Limit`](crate::ErrorKind::Limit) for an absurd attempt or an overlong id,
    /// [`Unencodable`](crate::ErrorKind::Unencodable) for its data.
    #[inline]
    pub fn observe<'a>(&mut self, report: impl Borrow<Report<'a, J>>) -> Result<Outcome, Error> {
        let report = report.borrow();
        let origin = self.origin_of(report)?;
        self.untyped.observe(&report.said, report.news.as_deref(), &origin)
    }

    /// Takes what the system that owns the work says now, in answer to being asked. With a store, use
    /// `Tracker::refresh`, which checks that nothing moved while the question was out.
    ///
    /// Unlike a report that arrives by itself, it needs no stamp: it is followed even back to an
    /// earlier state, and the same state is a sign of life. It passes no pending approval and reopens
    /// no ending; either is a conflict. It clears a [doubt](Operation::needs_refresh) about the state,
    /// and one about the `latest` data that it brings.
    ///
    /// # Errors
    ///
    /// As [`observe`](Self::observe).
    pub fn refresh<'a>(&mut self, answer: impl Borrow<Report<'a, J>>) -> Result<Outcome, Error> {
        let answer = answer.borrow();
        let origin = self.origin_of(answer)?;
        self.untyped.refresh(&answer.said, answer.news.as_deref(), &origin)
    }

    /// Takes an answer that was asked for only because nothing had been heard.
    #[cfg(feature = "tracker")]
    pub(crate) fn refresh_dormant(&mut self, answer: &Report<'_, J>) -> Result<Outcome, Error> {
        let now = self.origin_of(answer)?.now;
        let outcome = match self.untyped.own() {
            // As a refresh it would outrank a webhook that is still on its way.
            Some(own) if own.may_have_moved_on_from(&answer.said) => {
                Outcome::Confirmed(crate::Reason::FreshEvidence)
            }
            _ => self.refresh(answer)?,
        };
        // Even an answer that changes nothing ends the quiet, or it would be asked for again at once.
        self.untyped.engine_mut().hear(now);
        Ok(outcome)
    }

    /// Who sent a report and when, unless it is malformed.
    #[inline(always)]
    fn origin_of<'r>(&self, report: &'r Report<'_, J>) -> Result<Origin<'r>, Error> {
        match &report.mistake {
            Some(mistake) => Err(mistake.clone()),
            None => self.untyped.origin(&report.by),
        }
    }
}
