//! Running a future with no runtime.

/// Runs a future to its end on this thread, for a program that has no async runtime.
///
/// The memory and SQLite stores need nothing more. Do not call it inside an async task.
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    futures_lite::future::block_on(future.into_future())
}
