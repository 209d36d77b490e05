//! The sends that are on their way.

use alloc::{collections::VecDeque, format, vec::Vec};
use core::{
    future::{Ready, poll_fn, ready},
    pin::pin,
    task::{Context, Poll},
    time::Duration,
};
use std::time::Instant;

use futures_buffered::FuturesUnordered;
use futures_lite::{
    StreamExt,
    future::{Zip, or, zip},
};

use super::leased::Try;
use crate::{BoxError, tracker::timer};

/// How a send went.
pub(in crate::tracker) type Answer = Result<(), BoxError>;

/// A send that has had no answer for this long is *slow*.
const SLOW: Duration = Duration::from_secs(1);

/// A leased row: its lease's number, and its index there.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Row {
    pub lease: u64,
    pub index: usize,
}

struct Running {
    row: Row,
    which: Try,
    /// When it will be slow; `None` once it is.
    slow_at: Option<Instant>,
}

/// Futures that run side by side.
pub(super) struct Sends<F: Future> {
    futures: FuturesUnordered<Zip<Ready<Row>, F>>,
    /// In the order in which they began.
    running: Vec<Running>,
    answers: VecDeque<(Row, Answer)>,
    have_been_slow: bool,
}

impl<F: Future<Output = Answer>> Sends<F> {
    pub fn new() -> Self {
        Self {
            futures: FuturesUnordered::new(),
            running: Vec::new(),
            answers: VecDeque::new(),
            have_been_slow: false,
        }
    }

    /// How many have been begun, and not yet handed over by `next`.
    pub fn len(&self) -> usize {
        self.running.len() + self.answers.len()
    }

    pub fn slow(&self) -> usize {
        self.running.iter().filter(|it| it.slow_at.is_none()).count()
    }

    pub fn repeats(&self) -> usize {
        self.running.iter().filter(|it| it.which == Try::Repeat).count()
    }

    /// When one more will be slow.
    pub fn next_slow(&self) -> Option<Instant> {
        self.running.iter().find_map(|it| it.slow_at)
    }

    pub fn have_been_slow(&self) -> bool {
        self.have_been_slow
    }

    pub fn begin(&mut self, row: Row, which: Try, send: F) {
        let slow_at = Some(Instant::now() + SLOW);
        self.running.push(Running { row, which, slow_at });
        self.futures.push(zip(ready(row), send));
    }

    fn poll(&mut self, context: &mut Context<'_>) {
        let now = Instant::now();
        while let Poll::Ready(Some((row, answer))) = self.futures.poll_next(context) {
            self.running.retain(|it| it.row != row);
            self.answers.push_back((row, answer));
        }
        for Running { slow_at, .. } in &mut self.running {
            self.have_been_slow |= slow_at.take_if(|time| *time <= now).is_some();
        }
    }

    /// The next answer, or `None` if `deadline` comes first.
    pub async fn next(&mut self, deadline: Option<Instant>) -> Option<(Row, Answer)> {
        let wait = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        let mut alarm = pin!(async {
            match deadline {
                Some(deadline) => timer::sleep(wait(deadline)).await,
                None => core::future::pending().await,
            }
        });
        poll_fn(|context| {
            if self.answers.is_empty() {
                self.poll(context);
            }
            match self.answers.pop_front() {
                None => alarm.as_mut().poll(context).map(|()| None),
                answer => Poll::Ready(answer),
            }
        })
        .await
    }

    /// Keeps the sends going during `other`, which may need a connection that they hold.
    pub async fn during<T>(&mut self, other: impl Future<Output = T>) -> T {
        let mut other = pin!(other);
        poll_fn(|context| {
            self.poll(context);
            other.as_mut().poll(context)
        })
        .await
    }
}

/// Fails a send that takes longer than `timeout`.
pub(in crate::tracker) async fn within(
    timeout: Duration,
    sent: impl Future<Output = Answer>,
) -> Answer {
    or(sent, async {
        timer::sleep(timeout).await;
        Err(format!("no answer came in {timeout:?}").into())
    })
    .await
}
