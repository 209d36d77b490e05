//! The sends that are on their way.

use alloc::{boxed::Box, collections::VecDeque, format, vec::Vec};
use core::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Poll},
    time::Duration,
};
use std::time::Instant;

use futures_lite::future::or;

use crate::{BoxError, tracker::timer};

/// How a send went.
pub(super) type Answer = Result<(), BoxError>;

/// Futures that run side by side, each known by the index of its row.
pub(super) struct Sends<F> {
    running: Vec<(usize, Pin<Box<F>>)>,
    answers: VecDeque<(usize, Answer)>,
}

impl<F: Future<Output = Answer>> Sends<F> {
    pub fn new() -> Self {
        Self { running: Vec::new(), answers: VecDeque::new() }
    }

    /// How many have been begun, and not yet handed over by `next`.
    pub fn len(&self) -> usize {
        self.running.len() + self.answers.len()
    }

    pub fn begin(&mut self, row: usize, send: F) {
        self.running.push((row, Box::pin(send)));
    }

    fn poll(&mut self, context: &mut Context<'_>) {
        self.running.retain_mut(|(row, send)| {
            send.as_mut().poll(context).map(|it| self.answers.push_back((*row, it))).is_pending()
        });
    }

    /// The next answer, or `None` if `deadline` comes first.
    pub async fn next(&mut self, deadline: Option<Instant>) -> Option<(usize, Answer)> {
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
pub(super) async fn within(
    timeout: Option<Duration>,
    sent: impl Future<Output = Answer>,
) -> Answer {
    let Some(timeout) = timeout else { return sent.await };
    or(sent, async {
        timer::sleep(timeout).await;
        Err(format!("no answer came in {timeout:?}").into())
    })
    .await
}
