//! What goes on beside a worker's function: heartbeats, the `running` deadline and the shutdown.

use alloc::string::String;
use core::{
    any::Any, convert::Infallible, future::pending, panic::AssertUnwindSafe, time::Duration,
};

use futures_lite::{
    FutureExt,
    future::{or, yield_now},
};

use super::{
    ending::Ending,
    signals::{Abort, Signals},
};
use crate::{Claim, Standard, Timestamp, Tracker, Written, store::Store};

/// Heartbeats also fetch cancel requests, so even a job that may be silent for hours sends them.
const SLOWEST_HEARTBEAT: Duration = Duration::from_secs(10);
const FASTEST_HEARTBEAT: Duration = Duration::from_millis(1);
/// With four heartbeats in each `silence` deadline, two in a row can be lost.
const HEARTBEATS_PER_SILENCE: u32 = 4;
/// A heartbeat that is given up costs its connection, so it gets at least this long.
const LEAST_TIME_FOR_A_HEARTBEAT: Duration = Duration::from_millis(250);
/// Half of the ten seconds after which Docker kills a container that it has asked to stop.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

/// Watches over one run of a function.
pub(super) struct Supervisor<'a, J: Standard, S> {
    pub tracker: &'a Tracker<J, S>,
    pub claim: &'a Claim<J>,
    pub signals: &'a Signals,
    pub started_at: Timestamp,
}

impl<J: Standard, S: Store> Supervisor<'_, J, S> {
    /// Polls `function` until it returns, panics or must be dropped.
    pub async fn watch(&self, function: impl Future<Output = Ending>) -> Ending {
        let function = async {
            let ended = AssertUnwindSafe(function).catch_unwind().await;
            ended.unwrap_or_else(|panic| Ending::panicked(message_of(&*panic)))
        };
        let duties = async {
            match or(self.send_heartbeats(), or(self.keep_deadline(), self.keep_time_to_stop()))
                .await {}
        };
        let abort = async { Ending::aborted(self.signals.time_to_drop().await) };
        // Each is polled in this order, so a function that never waits costs no timer.
        or(function, or(duties, abort)).await
    }

    async fn send_heartbeats(&self) -> Infallible {
        let share = J::POLICY.silence_of_worker() / HEARTBEATS_PER_SILENCE;
        let period = share.clamp(FASTEST_HEARTBEAT, SLOWEST_HEARTBEAT);
        let mut sent_at = self.started_at;
        loop {
            // If the clock was set back, count from now, or the wait would be that much longer.
            self.wait_until(sent_at.min(self.tracker.now()) + period).await;
            sent_at = self.tracker.now();
            // Work goes on through an outage: its claim is checked again before any effect.
            let heartbeat = async {
                let written = self.claim.heartbeat(self.tracker).await;
                self.signals.learn(written.as_ref().map(Written::operation));
            };
            // One that gets no answer must not hold up the next.
            or(heartbeat, self.wait_until(sent_at + share.max(LEAST_TIME_FOR_A_HEARTBEAT))).await;
            // A test clock and the memory store may both be ready at once, and this loop would then
            // starve the function.
            yield_now().await;
        }
    }

    async fn keep_deadline(&self) -> Infallible {
        if let Some(allowed) = J::POLICY.running {
            self.wait_until(self.started_at + allowed).await;
            self.signals.abort(Abort::Overdue);
        }
        pending().await
    }

    async fn keep_time_to_stop(&self) -> Infallible {
        self.signals.shutting_down().await;
        self.wait_until(self.tracker.now() + TIME_TO_STOP).await;
        self.signals.abort(Abort::Shutdown);
        pending().await
    }

    async fn wait_until(&self, time: Timestamp) {
        // The tracker may go by the database server's time, which its clock knows nothing of.
        let clock = self.tracker.untyped.job.clock();
        let (here, left) = (clock.now(), time.since(self.tracker.now()));
        if !left.is_zero() {
            clock.alarm(here + left).await;
        }
    }
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("it gave no message")
}
