//! The vocabulary of a history.

use crate::base::named::named_enum;

named_enum! {
    /// What was done to an operation: a command's verb, or what else wrote a history entry.
    pub enum Action {
        /// The operation was created.
        Accept = 0 "accept",
        /// An existing row was adopted.
        Import = 1 "import",
        /// A report was applied.
        Report = 2 "report",
        /// News contradicted the record, such as an ending or a pending approval, and was not
        /// applied.
        Conflict = 3 "conflict",
        /// An own machine moved along an edge.
        Move = 4 "move",
        /// An explicit correction.
        Amend = 5 "amend",
        /// A note that changes no state.
        Annotate = 6 "annotate",
        /// A reference or a conversation id was added.
        Link = 7 "link",
        /// The operation was queued.
        Enqueue = 8 "enqueue",
        /// A segment began.
        Start = 9 "start",
        /// The work succeeded.
        Complete = 10 "complete",
        /// The attempt failed.
        Fail = 11 "fail",
        /// The next attempt was opened, keeping the checkpoint.
        Retry = 12 "retry",
        /// The next attempt was opened, dropping the checkpoint, the steps and the answers.
        Restart = 13 "restart",
        /// The operation was turned away at intake.
        Reject = 14 "reject",
        /// Someone asked for the operation to stop.
        RequestCancel = 15 "request_cancel",
        /// The operation was ended at once.
        Cancel = 16 "cancel",
        /// A pause was opened.
        Pause = 17 "pause",
        /// A pause was approved or refused.
        Decide = 18 "decide",
        /// A pause's deadline resolved it.
        Expire = 19 "expire",
        /// A checkpoint was saved.
        Checkpoint = 20 "checkpoint",
        /// The worker is alive. It writes an entry only to leave `unknown`.
        Heartbeat = 21 "heartbeat",
        /// Part of the budget was spent.
        Spend = 22 "spend",
        /// The budget was set.
        SetBudget = 23 "set_budget",
        /// The intent to run an effect was recorded.
        BeginEffect = 24 "begin_effect",
        /// The worker recorded how an effect went.
        FinishEffect = 25 "finish_effect",
        /// Evidence settled an effect that was in doubt.
        ReconcileEffect = 26 "reconcile_effect",
        /// Nobody knows how the work stands.
        MarkUnknown = 27 "mark_unknown",
        /// Evidence was read back for an unknown operation.
        Reconcile = 28 "reconcile",
        /// A sweep noticed a missed deadline.
        Flag = 29 "flag",
        /// The worker was silent past the job's deadline, so the operation became unknown.
        Silence = 30 "silence",
        /// An unknown operation was given an owner and a time to be reconciled by.
        Assign = 31 "assign",
        /// The worker handed the work back, and the next attempt was opened with no retry spent.
        Release = 32 "release",
        /// The wait before a retry was cut short.
        Expedite = 33 "expedite",
        /// The worker said how far it has got. It writes no entry.
        SetProgress = 34 "set_progress",
        /// The other system called back, and the work was queued again.
        Resume = 35 "resume",
        /// One of a pause's questions was decided. A guard sees the command as `Decide`.
        DecideQuestion = 36 "decide_question",
        /// An effect that had succeeded was taken back.
        RevokeEffect = 37 "revoke_effect",
        /// The system that owns the work was asked, and its answer was applied.
        Refresh = 38 "refresh",
        /// A stay in a state of an own machine lasted as long as its `after` allows.
        Timeout = 39 "timeout",
        /// The current stay was given another time for its timeout.
        SetTimeout = 40 "set_timeout",
        /// A state's `latest` data was replaced. A guard sees the command as `Move`.
        ReplaceData = 41 "replace_data",
        /// The job was replaced.
        Revise = 42 "revise",
        /// Someone dealt with the conflicts before this entry.
        Dismiss = 43 "dismiss",
        /// A parent began to wait for its children.
        Join = 44 "join",
        /// A parent said how many children it has.
        ExpectChildren = 45 "expect_children",
        /// A parent stopped waiting for its children: its join was met or failed, or they all
        /// stopped after a cancel request.
        EndJoin = 46 "end_join",
        /// A failed or canceled operation was given another go, with fresh retries.
        Rerun = 47 "rerun",
        /// A named step got its result.
        Step = 48 "step",
        /// A step queued the work for a later time, with no retry spent. A guard sees it as `Release`.
        Sleep = 49 "sleep",
        /// Work that had not begun was given a time to start.
        Schedule = 50 "schedule",
        /// Someone said yes, and more must. A guard sees the command as `Decide`.
        Endorse = 51 "endorse",
        /// The worker went on without learning how an effect went.
        GiveUp = 52 "give_up",
    }
}

impl Action {
    /// Whether its entry shows that the worker is alive, even though the state stays.
    #[inline]
    pub(crate) fn shows_life(self) -> bool {
        use Action::{BeginEffect, Checkpoint, FinishEffect, GiveUp, Spend, Step};
        matches!(self, Checkpoint | Spend | Step | BeginEffect | FinishEffect | GiveUp)
    }

    /// Whether only the one who is doing the work would give this command.
    #[inline]
    pub(crate) fn is_work(self) -> bool {
        use Action::{Complete, Fail, Heartbeat, Join, Pause, SetProgress};
        self.shows_life()
            || matches!(self, Complete | Fail | Heartbeat | Join | Pause | SetProgress)
    }

    /// Whether it is the word of the system that owns the work, asked for or not.
    #[inline]
    pub(crate) fn is_news(self) -> bool {
        matches!(self, Self::Report | Self::Refresh)
    }

    /// Whether an attempt that it opens counts against `max_retries`.
    #[inline]
    pub(crate) fn counts_as_retry(self) -> bool {
        matches!(self, Self::Retry | Self::Restart | Self::Move | Self::Reconcile | Self::Timeout)
    }
}
