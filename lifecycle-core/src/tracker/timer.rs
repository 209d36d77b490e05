//! Sleeping on any runtime, and for how long.

use alloc::{sync::Arc, task::Wake};
use core::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Waker},
    time::Duration,
};

use futures_timer::Delay;

/// The timer adds the duration to the time now, which must not overflow.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// The wait after `earlier` ones, which doubles from `first` up to `longest`.
pub(crate) fn doubled(first: Duration, earlier: u32, longest: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(earlier)).min(longest)
}

pub(super) async fn sleep(duration: Duration) {
    let mut delay = Delay::new(duration.min(LONGEST));
    poll_fn(|context| {
        let waker = Arc::new(Contained(context.waker().clone())).into();
        Pin::new(&mut delay).poll(&mut Context::from_waker(&waker))
    })
    .await;
}

/// A waker that swallows panics. One thread wakes every sleeper, and a panic in one executor's
/// waker would end it.
struct Contained(Waker);

impl Wake for Contained {
    fn wake(self: Arc<Self>) {
        let _ = std::panic::catch_unwind(|| self.0.wake_by_ref());
    }
}
