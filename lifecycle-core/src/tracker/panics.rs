//! Panics in the application's code.

use alloc::{boxed::Box, string::String};
use core::{any::Any, panic::AssertUnwindSafe};

use futures_lite::FutureExt;

use crate::{Error, base::error::error, store::tap};

pub(crate) fn message_of(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("it gave no message")
}

/// The message of a panic that goes no further. The test kit hears of it, and fails the test.
pub(super) fn noted(panic: &(dyn Any + Send)) -> &str {
    let message = message_of(panic);
    if let Some(tap) = tap::current() {
        tap.note_panic(message);
    }
    message
}

fn to_error(panic: Box<dyn Any + Send>) -> Error {
    error!(Application, "the application panicked: {:?}", noted(&*panic))
}

/// Turns a panic into an error, so that whatever runs beside `future` goes on.
pub(super) async fn contained<T>(future: impl Future<Output = T>) -> Result<T, Error> {
    AssertUnwindSafe(future).catch_unwind().await.map_err(to_error)
}

/// The same for a plain call.
#[cfg(feature = "tokio")]
pub(super) fn caught<T>(call: impl FnOnce() -> T) -> Result<T, Error> {
    std::panic::catch_unwind(AssertUnwindSafe(call)).map_err(to_error)
}
