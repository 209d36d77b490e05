//! A coarse timer for time limits, which are nearly always set and then not needed.
//!
//! Setting and clearing an exact timer wakes the timer's thread twice, and that costs as much as a
//! quick call to a store. Here a waiter only joins a list, which a thread empties at a steady beat.
//!
//! A waiter counts the beats that it sees. So time in which nobody polled it, or in which the host
//! was suspended, is not held against the store.

use alloc::collections::BTreeMap;
use core::{
    mem,
    pin::Pin,
    task::{Context, Poll, Waker},
    time::Duration,
};
use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

const BEAT: Duration = Duration::from_millis(100);
/// The thread ends after this many beats in which nobody waited.
const IDLE_BEATS: u64 = 100;

struct Ticker {
    beats: u64,
    /// The value of `beats` when someone last began to wait.
    last_used: u64,
    is_beating: bool,
    tickets: u64,
    waiters: BTreeMap<u64, Waker>,
}

fn ticker() -> MutexGuard<'static, Ticker> {
    static TICKER: Mutex<Ticker> = Mutex::new(Ticker {
        beats: 0,
        last_used: 0,
        is_beating: false,
        tickets: 0,
        waiters: BTreeMap::new(),
    });
    TICKER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn beat() {
    loop {
        thread::sleep(BEAT);
        let mut ticker = ticker();
        ticker.beats += 1;
        if ticker.beats - ticker.last_used > IDLE_BEATS {
            ticker.is_beating = false;
            return;
        }
        let waiters = mem::take(&mut ticker.waiters);
        // Some executors poll from inside `wake`, and a panic in one must not end the thread.
        drop(ticker);
        for waker in waiters.into_values() {
            let _ = std::panic::catch_unwind(|| waker.wake());
        }
    }
}

/// Ready once it has been waited on for its duration, or up to a beat longer. It costs nothing until
/// it is first polled.
pub(crate) struct Countdown {
    beats_left: u64,
    /// Its key among the waiters, and the value of `beats` when it was last polled.
    waiting: Option<(u64, u64)>,
}

impl Countdown {
    pub fn new(duration: Duration) -> Self {
        let beats = u64::try_from(duration.as_millis().div_ceil(BEAT.as_millis()));
        // The first beat may come at once.
        Self { beats_left: beats.unwrap_or(u64::MAX).saturating_add(1), waiting: None }
    }
}

impl Future for Countdown {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        // Cloning or dropping a waker runs the executor's code, so neither is done under the lock.
        let waker = context.waker().clone();
        let mut ticker = ticker();
        let (ticket, seen) = self.waiting.unwrap_or_else(|| {
            ticker.tickets += 1;
            (ticker.tickets, ticker.beats)
        });
        self.waiting = Some((ticket, ticker.beats));
        self.beats_left = self.beats_left.saturating_sub(u64::from(seen != ticker.beats));
        if self.beats_left == 0 {
            return Poll::Ready(());
        }
        let replaced = ticker.waiters.insert(ticket, waker);
        ticker.last_used = ticker.beats;
        if !ticker.is_beating {
            let thread = thread::Builder::new().name("lifecycle-ticker".into());
            ticker.is_beating = thread.spawn(beat).is_ok();
        }
        drop(ticker);
        drop(replaced);
        Poll::Pending
    }
}

impl Drop for Countdown {
    fn drop(&mut self) {
        if let Some((ticket, _)) = self.waiting {
            let waker = ticker().waiters.remove(&ticket);
            drop(waker);
        }
    }
}
