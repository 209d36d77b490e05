//! Starting an export, and writing its files. The store is the queue, so there is no broker.

use std::time::Duration;

use lifecycle_core::{Error, Join, Parent, State, Stop, Work};

use crate::{
    AnyStore, Exports, Files,
    job::{Export, File},
};

const DISPATCHER: &str = "dispatcher";

/// Starts an export that is ready. The outbox calls it after each move, until it succeeds.
///
/// Exports have no `work`, since a registry would then also claim those that are GitHub's to run.
pub async fn dispatch(exports: &Exports, files: &Files, id: &str) -> Result<(), Error> {
    let export = exports.get(id).await?;
    if !matches!(export.state(), State::Accepted | State::Queued) {
        return Ok(());
    }
    let names = export.job()?.files;
    if names.is_empty() {
        // This is where to start GitHub's workflow.
        return Ok(());
    }
    // The children's ids come from the export's, so a second call finds those that the first created.
    let join = Join::all_succeed().of(names.len() as u64);
    let children = names.into_iter().map(|name| (format!("{id}/{name}"), File { name }));
    files.create_children(&Parent::new::<Export>(id), Vec::from_iter(children), DISPATCHER).await?;
    exports.update(id, |op| op.join(join, DISPATCHER)).await.map(drop)
}

/// This is where to write the file.
pub async fn write_file(_work: Work<'_, File, AnyStore>) -> Result<(), Stop<File>> {
    tokio::time::sleep(Duration::from_millis(50)).await;
    Ok(())
}
