//! Writers in one process take turns at an operation, so that they do not race each other.
//!
//! A turn only saves tries: the store's compare-and-set still decides. So a writer that has kept
//! its turn for too long, as a future that nobody polls would, loses it to the next.

use alloc::{collections::VecDeque, vec::Vec};
use core::{
    cell::Cell,
    future::poll_fn,
    hash::BuildHasher,
    pin::pin,
    task::{Poll, Waker},
    time::Duration,
};
use std::{
    collections::HashMap,
    hash::RandomState,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use crate::tracker::timer;

/// How long a writer may keep others waiting.
const LONGEST_TURN: Duration = Duration::from_millis(500);

std::thread_local! {
    static IS_DECIDING: Cell<bool> = const { Cell::new(false) };
}

/// Runs an update's closure. A write from inside it must not wait for the turn that it is part of.
pub(super) fn deciding<T>(decide: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_DECIDING.set(self.0);
        }
    }
    let _restore = Restore(IS_DECIDING.replace(true));
    decide()
}

/// The hash of an id. Two ids that collide only take turns needlessly.
type Key = u64;

/// Tells one writer from another.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Ticket(u64);

/// The writer whose turn it is, and those behind it.
struct Queue {
    first: Ticket,
    /// Since when someone has been waiting for `first`.
    kept_since: Option<Instant>,
    waiting: VecDeque<(Ticket, Waker)>,
}

#[derive(Default)]
struct Queues {
    by_key: HashMap<Key, Queue>,
    tickets: u64,
}

/// The queue at each operation that is being written.
#[derive(Default)]
pub(in crate::tracker) struct Turns {
    hasher: RandomState,
    queues: Mutex<Queues>,
}

/// A writer's place in some queues. Dropping it lets the next in each go on.
pub(in crate::tracker) struct Turn<'a> {
    turns: &'a Turns,
    ticket: Ticket,
    keys: Vec<Key>,
}

impl Turns {
    fn queues(&self) -> MutexGuard<'_, Queues> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until it is this writer's turn at each of `ids`. Inside an update's closure it takes
    /// no turn, and gives `None`.
    pub async fn take(&self, ids: &[&str]) -> Option<Turn<'_>> {
        if IS_DECIDING.get() {
            return None;
        }
        let keys = ids.iter().map(|id| self.hasher.hash_one(id)).collect();
        let mut turn = Turn { turns: self, ticket: Ticket(0), keys };
        if !turn.join() {
            turn.wait().await;
        }
        Some(turn)
    }
}

impl Turn<'_> {
    /// Joins every queue in one step, so that no two writers can each wait for the other. Says
    /// whether it is first in all.
    fn join(&mut self) -> bool {
        let (mut queues, mut is_first) = (self.turns.queues(), true);
        queues.tickets += 1;
        self.ticket = Ticket(queues.tickets);
        for key in &self.keys {
            let alone = Queue { first: self.ticket, kept_since: None, waiting: VecDeque::new() };
            let queue = queues.by_key.entry(*key).or_insert(alone);
            if queue.first != self.ticket {
                queue.kept_since.get_or_insert_with(Instant::now);
                queue.waiting.push_back((self.ticket, Waker::noop().clone()));
                is_first = false;
            }
        }
        is_first
    }

    async fn wait(&self) {
        let mut next = 0;
        while next < self.keys.len() {
            let mut alarm = pin!(timer::sleep(LONGEST_TURN.saturating_sub(self.kept_for(next))));
            poll_fn(|context| {
                while self.keys.get(next).is_some_and(|key| !self.waits_at(*key, context.waker())) {
                    next += 1;
                }
                if next == self.keys.len() { Poll::Ready(()) } else { alarm.as_mut().poll(context) }
            })
            .await;
            if let Some(key) = self.keys.get(next) {
                let is_slow =
                    |queue: &Queue| queue.kept_since.is_some_and(|it| it.elapsed() >= LONGEST_TURN);
                self.turns.advance(&[*key], |queue| is_slow(queue));
            }
        }
    }

    /// How long the first in its `place`th queue has kept others waiting, even ones who have left.
    fn kept_for(&self, place: usize) -> Duration {
        let since = self.turns.queues().by_key.get(&self.keys[place]).and_then(|it| it.kept_since);
        since.map_or(Duration::ZERO, |it| it.elapsed())
    }

    /// Whether it is still waiting in this queue. If so, `waker` is woken when it no longer is.
    fn waits_at(&self, key: Key, waker: &Waker) -> bool {
        let mut queues = self.turns.queues();
        let waiting = queues.by_key.get_mut(&key).into_iter().flat_map(|queue| &mut queue.waiting);
        let mut mine = waiting
            .take_while(|(ticket, _)| ticket.0 <= self.ticket.0)
            .filter(|it| it.0 == self.ticket);
        mine.next().map(|(_, registered)| registered.clone_from(waker)).is_some()
    }
}

impl Turns {
    /// Gives the turn to the next writer, in each of these queues whose first `is_done`.
    fn advance(&self, keys: &[Key], mut is_done: impl FnMut(&mut Queue) -> bool) {
        let (mut queues, mut woken) = (self.queues(), Vec::new());
        for key in keys {
            let Some(queue) = queues.by_key.get_mut(key) else { continue };
            if !is_done(queue) {
                continue;
            }
            match queue.waiting.pop_front() {
                Some((ticket, waker)) => {
                    (queue.first, queue.kept_since) = (ticket, Some(Instant::now()));
                    woken.push(waker);
                }
                None => drop(queues.by_key.remove(key)),
            }
        }
        // Unlock first: some executors poll from inside `wake`, which would deadlock.
        drop(queues);
        woken.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.advance(&self.keys, |queue| {
            if queue.first != self.ticket {
                queue.waiting.retain(|(ticket, _)| *ticket != self.ticket);
            }
            queue.first == self.ticket
        });
    }
}

/// Waits a random time after losing a race to another process. The longest wait doubles with each
/// race lost.
pub(in crate::tracker) async fn back_off(races_lost: u32) {
    const FIRST: Duration = Duration::from_micros(250);
    const MOST_DOUBLINGS: u32 = 6;
    const SHARES: u32 = 1024;
    let share = (RandomState::new().hash_one(races_lost) % u64::from(SHARES)) as u32;
    timer::sleep(FIRST * (1 << races_lost.min(MOST_DOUBLINGS)) * share / SHARES).await;
}
