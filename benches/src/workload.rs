//! The job, and the moves, that the groups share.

use std::{ops::Range, time::Duration};

use futures_util::{StreamExt, stream};
use lifecycle_core::{
    By, Error, Lifecycle, Operation, Outcome, State, Timestamp, Tracker, markers::AnyState,
    store::Store, types::Batch,
};
use serde::{Deserialize, Serialize};

use crate::measure::Result;

pub const WORKER: &str = "worker-17";
pub const BATCH: usize = 1000;

#[derive(Clone, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", output = String)]
pub struct Export {
    pub dataset: String,
}

pub fn export() -> Export {
    Export { dataset: "orders".into() }
}

/// Ids are scattered, as UUIDs are, and not in the order of their creation.
pub fn id(index: usize) -> String {
    format!("export-{:016x}", (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// The time of step `step`. Steps are a few seconds apart, and not on whole seconds.
pub fn time(step: u32) -> Timestamp {
    Timestamp::from_unix_micros(1_772_359_200_123_456) + Duration::from_micros(3_141_593) * step
}

/// A move that is always legal: from running to queued, or back.
#[inline]
pub fn toggle<'a, H>(
    op: &mut Operation<Export, AnyState, H>,
    by: impl Into<By<'a>>,
) -> std::result::Result<Outcome, Error> {
    if op.state() == State::Running { op.retry(by) } else { op.start(by) }
}

/// Stores a running operation for each index.
pub async fn seed(tracker: &Tracker<Export, impl Store>, indexes: Range<usize>) -> Result<()> {
    // In order of id, which is quicker and is not what is being measured.
    let mut ids: Vec<String> = indexes.map(id).collect();
    ids.sort_unstable();
    fill(ids.len(), |part| {
        tracker.update_or_create_many(&ids[part], |_| export(), |_, op| op.start(WORKER), "api")
    })
    .await
}

/// Has `write` store each part of `0..count`. Several are in flight, so that no core is idle.
pub async fn fill<J: Lifecycle, T, F: Future<Output = Batch<J, T>>>(
    count: usize,
    write: impl Fn(Range<usize>) -> F,
) -> Result<()> {
    const PART: usize = 5 * BATCH;
    let parts = (0..count).step_by(PART).map(|first| write(first..count.min(first + PART)));
    let mut batches = stream::iter(parts).buffered(3);
    while let Some(batch) = batches.next().await {
        batch.into_results().into_iter().try_for_each(|result| result.map(drop))?;
    }
    Ok(())
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_multi_thread().enable_all().build()?)
}

/// Runs `callers` tasks to their ends.
pub async fn in_parallel<F>(callers: usize, caller: impl FnMut(usize) -> F) -> Result<()>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let tasks: Vec<_> = (0..callers).map(caller).map(tokio::spawn).collect();
    for task in tasks {
        task.await??;
    }
    Ok(())
}
