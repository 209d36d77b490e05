//! GitHub's `workflow_job` webhook as a report.
//!
//! It takes the events of jobs named `export ID DATASET`. It reads `status`, because `action` can differ.
//!
//! - A payload has no `updated_at`, so the status's rank is its sequence number. A job that is queued
//!   again after `waiting` shows as awaiting approval until it starts.
//! - GitHub can re-run a job that succeeded or was cancelled. Those endings are final here, so the
//!   re-run is a conflict, unless its webhooks overtake the first ending. Start a new export for it.
//! - GitHub does not evaluate a skipped job's name, so its webhook names no export and is ignored.
//! - GitHub never redelivers by itself, so a webhook that is answered with 503 is lost. If it was the
//!   ending, the export becomes unknown at its `silence` deadline. Ask GitHub's REST API to redeliver
//!   what failed, or reconcile.

use std::num::NonZeroU16;

use lifecycle_core::{Report, State};
use serde::Deserialize;

use super::job::Export;

#[derive(Deserialize)]
pub struct Payload {
    /// Absent from other events, such as the `ping` that tests a new webhook.
    pub workflow_job: Option<WorkflowJob>,
}

/// The payload's `action` is not read: it can differ from the job's `status`.
#[derive(Deserialize)]
pub struct WorkflowJob {
    name: String,
    run_attempt: NonZeroU16,
    status: Status,
    conclusion: Option<Conclusion>,
}

/// In the order that one attempt passes through them.
#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Status {
    Queued = 1,
    Waiting,
    InProgress,
    Completed,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Conclusion {
    Success,
    Failure,
    TimedOut,
    ActionRequired,
    Cancelled,
    Skipped,
    Neutral,
}

impl WorkflowJob {
    /// The id and the export, if the job is named `export ID DATASET`. Other jobs' names may begin
    /// alike, and GitHub leaves the `${{ .. }}` in a skipped job's name as it is.
    pub fn export(&self) -> Option<(&str, Export)> {
        let (id, dataset) = self.name.strip_prefix("export ")?.split_once(' ')?;
        (is_word(id) && is_word(dataset)).then(|| (id, Export::of(dataset.into())))
    }

    pub fn report(&self) -> Result<Report<'static, Export>, &'static str> {
        let report = |state| Report::new(state, "github");
        let report = match self.status {
            Status::Queued => report(State::Queued),
            Status::Waiting => report(State::AwaitingApproval),
            Status::InProgress => report(State::Running),
            Status::Completed => match self
                .conclusion
                .ok_or("a completed job needs a `conclusion`")?
            {
                Conclusion::Success => report(State::Completed),
                Conclusion::Failure => report(State::Failed).reason("the job failed"),
                Conclusion::TimedOut => report(State::Failed).reason("the job timed out"),
                Conclusion::ActionRequired => report(State::Failed).reason("the job needs action"),
                Conclusion::Cancelled => report(State::Canceled),
                Conclusion::Skipped => report(State::Canceled).reason("the job was skipped"),
                Conclusion::Neutral => report(State::Canceled).reason("the job had no result"),
            },
        };
        // The payload does not say when it was true, so the status's rank is the stamp.
        Ok(report
            .attempt(u32::from(self.run_attempt.get()))
            .sequence(self.status as u64)
            .source("github"))
    }
}

/// Whether a key or a dataset can go into URLs and job names as it is.
pub fn is_word(word: &str) -> bool {
    let is_plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    is_plain && (1..=64).contains(&word.len())
}
