//! Waiting for one thing while others go on.

use core::{future::poll_fn, pin::pin, task::Poll};

use futures_buffered::FuturesUnordered;
use futures_lite::StreamExt;

/// Awaits `future`, and meanwhile polls `others` and forgets those that finish.
pub(super) async fn beside<T>(
    others: &mut FuturesUnordered<impl Future<Output = ()>>,
    future: impl Future<Output = T>,
) -> T {
    let mut future = pin!(future);
    poll_fn(|context| {
        while others.poll_next(context) == Poll::Ready(Some(())) {}
        future.as_mut().poll(context)
    })
    .await
}
