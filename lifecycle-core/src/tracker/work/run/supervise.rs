//! What goes on beside a worker's function: heartbeats, the `running` deadline and the shutdown.

use core::{convert::Infallible, future::pending, panic::AssertUnwindSafe, time::Duration};

use futures_lite::{
    FutureExt,
    future::{or, yield_now},
};

use super::{
    ending::Ending,
    signals::{Abort, Signals},
};
use crate::{
    Claim, Error, Standard, Timestamp, Tracker, Written,
    base::error::error,
    store::{Countdown, Store},
    tracker::{panics::noted, work::outage::is_outage},
};

/// Heartbeats also fetch cancel requests, so even a job that may be silent for hours sends them.
const SLOWEST_HEARTBEAT: Duration = Duration::from_secs(10);
const FASTEST_HEARTBEAT: Duration = Duration::from_millis(1);
/// With four heartbeats in each `silence` deadline, two in a row can be lost.
const HEARTBEATS_PER_SILENCE: u32 = 4;
/// A heartbeat that is given up costs its connection, so it gets at least this long.
const LEAST_TIME_FOR_A_HEARTBEAT: Duration = Duration::from_millis(250);
/// Half of the ten seconds after which Docker kills a container that it has asked to stop.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

/// A function with no `running` deadline that writes nothing for this long may be stuck.
const LONGEST_QUIET: Duration = Duration::from_secs(5 * 60);
/// A wait of at least this length begins on the coarse timer.
const LONG_WAIT: Duration = Duration::from_millis(250);

/// Watches over one run of a function.
pub(super) struct Supervisor<'a, J: Standard, S> {
    pub tracker: &'a Tracker<J, S>,
    pub claim: &'a Claim<J>,
    pub signals: &'a Signals,
    pub started_at: Timestamp,
    pub on_trouble: &'a (dyn Fn(Error) + Sync),
}

impl<J: Standard, S: Store> Supervisor<'_, J, S> {
    /// Polls `function` until it returns, panics or must be dropped.
    pub async fn watch(&self, function: impl Future<Output = Ending>) -> Ending {
        let function = async {
            let ended = AssertUnwindSafe(function).catch_unwind().await;
            ended.unwrap_or_else(|panic| {
                let message = noted(&*panic);
                (self.on_trouble)(error!(Application, "its function panicked: {message:?}"));
                Ending::panicked(message)
            })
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
        let (mut sent_at, mut is_failing) = (self.started_at, false);
        let mut quiet = Quiet { calls: 0, since: Some(self.started_at) };
        loop {
            // If the clock was set back, count from now, or the wait would be that much longer.
            self.wait_until(sent_at.min(self.tracker.now()) + period).await;
            sent_at = self.tracker.now();
            if J::POLICY.running.is_none() && quiet.has_lasted(self.signals.calls(), sent_at) {
                (self.on_trouble)(error!(
                    Application,
                    "its function has written nothing for {LONGEST_QUIET:?}, and may hang; \
                     have it set its progress, or give the job a `running` deadline"
                ));
            }
            // Work goes on through an outage: its claim is checked again before any effect.
            let heartbeat = async {
                let written = self.claim.heartbeat(self.tracker).await;
                self.signals.learn(written.as_ref().map(Written::operation));
                written.err().filter(is_outage)
            };
            let time_out = async {
                self.wait_until(sent_at + share.max(LEAST_TIME_FOR_A_HEARTBEAT)).await;
                Some(Error::maybe_committed(crate::StoreFault::TimedOut, "it got no answer"))
            };
            // One that gets no answer must not hold up the next.
            let failure = or(heartbeat, time_out).await;
            let was_failing = core::mem::replace(&mut is_failing, failure.is_some());
            if let Some(error) = failure.filter(|_| !was_failing) {
                (self.on_trouble)(error.about(format_args!("its heartbeat failed")));
            }
            // A test clock and the memory store may both be ready at once, and this loop would then
            // starve the function.
            yield_now().await;
        }
    }

    async fn keep_deadline(&self) -> Infallible {
        if let Some(allowed) = J::POLICY.running {
            self.wait_until(self.started_at + allowed).await;
            (self.on_trouble)(error!(Application, "its function outlasted the `running` deadline"));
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
        // Most jobs are over before the next beat, and then need no exact timer, which is dear.
        if !self.tracker.untyped.job.has_own_clock() && time.since(self.tracker.now()) >= LONG_WAIT
        {
            Countdown::new(Duration::ZERO).await;
        }
        // The tracker may go by the database server's time, which its clock knows nothing of.
        let clock = self.tracker.untyped.job.clock();
        let (here, left) = (clock.now(), time.since(self.tracker.now()));
        if !left.is_zero() {
            clock.alarm(here + left).await;
        }
    }
}

/// How long a function has gone without a call.
struct Quiet {
    calls: u64,
    /// `None` once this spell has been told of.
    since: Option<Timestamp>,
}

impl Quiet {
    /// True once for each spell that lasts too long.
    fn has_lasted(&mut self, calls: u64, now: Timestamp) -> bool {
        if calls != self.calls {
            *self = Self { calls, since: Some(now) };
        }
        self.since.take_if(|since| *since + LONGEST_QUIET <= now).is_some()
    }
}
