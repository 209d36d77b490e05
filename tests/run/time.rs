//! Heartbeats, progress and the `running` deadline.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use lifecycle_core::{Action, Clock, Lifecycle, ManualClock, Progress, State, Timestamp};
use serde::{Deserialize, Serialize};

use crate::rig::*;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "plain")]
struct Plain;

/// Counts its sleeps, each of which moves the time and returns at once.
#[derive(Clone)]
struct Hasty(ManualClock, Arc<AtomicU32>);

impl Clock for Hasty {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn sleep(
        &self,
        duration: std::time::Duration,
    ) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        self.1.fetch_add(1, Relaxed);
        self.0.sleep(duration)
    }
}

async fn work_under_a_sweeper(rig: &Rig, seconds: u64) {
    for _ in 0..seconds {
        rig.pass(1).await;
        rig.sweep().await;
    }
}

on_each_runtime! {
    async fn a_step_or_an_effect_longer_than_the_silence_deadline_is_never_called_silent() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            work_under_a_sweeper(&rig, 100).await;
            let act = async |_| {
                work_under_a_sweeper(&rig, 100).await;
                Ok(1)
            };
            Ok(work.effect(&PAY, &(), act).await?.to_string())
        });
        assert_acknowledged(&reply.await, State::Completed);
        let op = rig.jobs.get_with_history(ID).await.unwrap();
        assert!(op.history().all(|entry| entry.action() != Action::Silence));
        assert_eq!(u64::from(rig.jobs.store().plan().commits), 4 + 200 / HEARTBEAT);
    }

    async fn progress_shows_while_the_function_works() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            let progress = Progress::new(3).with_total(10).with_message("page 3");
            work.set_progress(progress.clone()).await?;
            assert_eq!(rig.op().await.last_progress(), Some(&progress));
            Ok("done".into())
        });
        assert_acknowledged(&reply.await, State::Completed);
    }

    async fn work_that_hangs_fails_at_the_running_deadline() {
        let rig = Rig::new().await;
        let started_at = rig.jobs.now();
        let reply = rig.run(async |_| rig.hang_after(700).await).await;
        assert_eq!((reply.state(), rig.jobs.now()), (Some(State::Queued), started_at + secs(600)));
        assert_eq!(rig.failures().await, ["the attempt outlasted its running deadline"]);
    }

    async fn a_loop_that_never_waits_still_meets_the_running_deadline() {
        let rig = Rig::new().await;
        let reply = rig.run(async |work| {
            for page in 0..100 {
                rig.clock.advance(secs(15));
                work.checkpoint(&page).await?;
            }
            Ok("done".into())
        });
        assert_eq!(reply.await.state(), Some(State::Queued));
    }

    async fn a_function_that_never_waits_arms_no_timer() {
        let rig = Rig::new().await;
        let clock = Hasty(rig.clock.clone(), Arc::default());
        let jobs = rig.jobs.with_clock(clock.clone());
        let reply = jobs.run(ID, "worker", async |_| Ok("done".into())).await;
        assert_acknowledged(&reply, State::Completed);
        assert_eq!(clock.1.load(Relaxed), 0);
    }

    async fn a_clock_that_never_waits_does_not_starve_the_function() {
        let rig = Rig::with(Plain).await;
        let jobs = rig.jobs.clone().with_clock(Hasty(rig.clock.clone(), Arc::default()));
        let reply = jobs.run(ID, "worker", async |_| {
            rig.pass(3).await;
            Ok(())
        });
        assert_acknowledged(&reply.await, State::Completed);
    }

    async fn with_no_silence_deadline_a_delivery_still_notices_a_dead_worker() {
        let rig = Rig::with(Plain).await;
        rig.jobs.claim(ID, "doomed").await.unwrap();
        rig.clock.advance(secs(299));
        assert_redelivered(&rig.deliver_in_vain().await, State::Running, 1);
        rig.clock.advance(secs(1));
        assert_redelivered(&rig.deliver_in_vain().await, State::Unknown, 30);
    }
}
