//! Sleeping on any runtime: one thread wakes every sleeper, and exits when there is none.

use alloc::vec::Vec;
use core::{
    future::poll_fn,
    task::{Poll, Waker},
    time::Duration,
};
use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Instant,
};

struct Alarms {
    waiting: Vec<(Instant, Waker)>,
    is_served: bool,
}

static ALARMS: Mutex<Alarms> = Mutex::new(Alarms { waiting: Vec::new(), is_served: false });
static CHANGED: Condvar = Condvar::new();

fn alarms() -> MutexGuard<'static, Alarms> {
    ALARMS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) async fn sleep(duration: Duration) {
    let end = Instant::now().checked_add(duration);
    let mut registered: Option<Waker> = None;
    poll_fn(|context| {
        let Some(end) = end else { return Poll::Pending };
        if Instant::now() >= end {
            return Poll::Ready(());
        }
        if !registered.as_ref().is_some_and(|waker| waker.will_wake(context.waker())) {
            registered = set_alarm(end, context.waker());
        }
        Poll::Pending
    })
    .await;
}

/// Returns the waker if it was registered. With no thread to be had, it is woken to try again.
fn set_alarm(time: Instant, waker: &Waker) -> Option<Waker> {
    let mut alarms = alarms();
    if !alarms.is_served
        && thread::Builder::new().name("lifecycle-timer".into()).spawn(serve).is_err()
    {
        drop(alarms);
        waker.wake_by_ref();
        return None;
    }
    alarms.is_served = true;
    alarms.waiting.push((time, waker.clone()));
    CHANGED.notify_one();
    Some(waker.clone())
}

fn serve() {
    loop {
        let mut alarms = alarms();
        let Some(next) = alarms.waiting.iter().map(|(time, _)| *time).min() else {
            alarms.is_served = false;
            return;
        };
        let wait = next.saturating_duration_since(Instant::now());
        let (mut alarms, _) =
            CHANGED.wait_timeout(alarms, wait).unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let due: Vec<_> = alarms.waiting.extract_if(.., |(time, _)| *time <= now).collect();
        drop(alarms);
        for (_, waker) in due {
            // One executor's panic must not stop the thread that wakes all the others.
            let _ = std::panic::catch_unwind(|| waker.wake());
        }
    }
}
