//! Everything that can happen next.

use lifecycle_core::{EffectOutcome, Finding, State, States};

#[derive(Clone, Debug)]
pub enum Step {
    Enqueue,
    Start,
    Reject,
    Claim,
    /// Late enough for every deadline to have passed.
    ClaimADayLater,
    SweepADayLater,
    ExpireADayLater,
    Approve(Which),
    Refuse,
    RequestCancel,
    Cancel,
    MarkUnknown,
    Reconcile(Finding),
    ReconcileEffect(EffectOutcome<()>),
    Amend(State),
    /// With a stamp that is newer than any before, which makes it as persuasive as can be.
    Report {
        state: State,
        names_next_attempt: bool,
    },
    Work(Holder, Work),
    Expedite,
    Resume,
    Refresh(State),
    Revoke,
    /// Decides the first question with a yes, or the second with a no.
    Answer(usize),
}

/// Of the pauses or the claims so far.
#[derive(Clone, Copy, Debug)]
pub enum Which {
    Latest,
    Previous,
}

#[derive(Clone, Copy, Debug)]
pub enum Holder {
    /// The command comes through no claim.
    Nobody,
    Of(Which),
}

#[derive(Clone, Debug)]
pub enum Work {
    Heartbeat,
    Complete,
    Fail,
    Retry,
    Restart,
    Pause(Pausing),
    Send,
    Finish(EffectOutcome<()>),
    /// Sends an effect that may be repeated while it is in doubt.
    Resend,
    RetryInAnHour,
    Release,
    FailForGood,
    Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pausing {
    Approval,
    ExpiringApproval,
    Delay,
    Callback,
    Questions,
}

impl Step {
    pub fn all() -> Vec<Self> {
        let mut steps = Self::basic();
        steps.extend([
            Self::Expedite,
            Self::Resume,
            Self::Revoke,
            Self::Answer(0),
            Self::Answer(1),
            Self::ReconcileEffect(EffectOutcome::Declined),
        ]);
        steps.extend(State::all().map(Self::Refresh));
        let work = [
            Work::Resend,
            Work::RetryInAnHour,
            Work::Release,
            Work::FailForGood,
            Work::Progress,
            Work::Pause(Pausing::Callback),
            Work::Pause(Pausing::Questions),
            Work::Finish(EffectOutcome::Declined),
        ];
        for holder in [Holder::Nobody, Holder::Of(Which::Latest), Holder::Of(Which::Previous)] {
            steps.extend(work.iter().map(|work| Self::Work(holder, work.clone())));
        }
        steps
    }

    /// The steps that most jobs take, which are few enough to search more deeply.
    pub fn basic() -> Vec<Self> {
        let mut steps = vec![
            Self::Enqueue,
            Self::Start,
            Self::Reject,
            Self::Claim,
            Self::ClaimADayLater,
            Self::SweepADayLater,
            Self::ExpireADayLater,
            Self::Approve(Which::Latest),
            Self::Approve(Which::Previous),
            Self::Refuse,
            Self::RequestCancel,
            Self::Cancel,
            Self::MarkUnknown,
            Self::Amend(State::Queued),
            Self::Amend(State::Running),
        ];
        let findings = [
            Finding::Completed(None),
            Finding::Failed("found failed".into()),
            Finding::Canceled,
            Finding::Running,
            Finding::NeverRan,
            Finding::Interrupted,
            Finding::CannotTell,
        ];
        let outcomes =
            [EffectOutcome::Succeeded(()), EffectOutcome::Failed, EffectOutcome::InDoubt];
        steps.extend(findings.map(Self::Reconcile));
        steps.extend(outcomes.clone().map(Self::ReconcileEffect));
        for names_next_attempt in [false, true] {
            steps.extend(State::all().map(|state| Self::Report { state, names_next_attempt }));
        }

        let mut work = vec![
            Work::Heartbeat,
            Work::Complete,
            Work::Fail,
            Work::Retry,
            Work::Restart,
            Work::Send,
        ];
        work.extend(
            [Pausing::Approval, Pausing::ExpiringApproval, Pausing::Delay].map(Work::Pause),
        );
        work.extend(outcomes.map(Work::Finish));
        for holder in [Holder::Nobody, Holder::Of(Which::Latest), Holder::Of(Which::Previous)] {
            steps.extend(work.iter().map(|work| Self::Work(holder, work.clone())));
        }
        steps
    }

    /// Whether it passes on what another system says, as opposed to asking for something.
    pub fn is_evidence(&self) -> bool {
        matches!(self, Self::Report { .. } | Self::Refresh(_) | Self::Reconcile(Finding::Running))
    }
}
