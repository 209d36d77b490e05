//! Working exports that have files. The store is the queue, so there is no broker.

use std::time::Duration;

use lifecycle_core::{Error, Join, Parent, Search, Standard, State, Stop, Tracker, Work};

use crate::{
    AnyStore, Exports, Files,
    job::{Export, File, LOCAL, RUNNER},
};

const WORKER: &str = "worker";

pub async fn work_forever(exports: Exports, files: Files) {
    loop {
        if let Err(error) = work_what_is_ready(&exports, &files).await {
            eprintln!("{error}");
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Several hosts may find the same work, and `run` gives it to one.
async fn work_what_is_ready(exports: &Exports, files: &Files) -> Result<(), Error> {
    for id in claimable(exports, |search| search.reference(RUNNER, LOCAL)).await? {
        let reply = exports.run(&id, WORKER, |work| fan_out(work, files)).await;
        reply.error().inspect(|error| eprintln!("{id}: {error}"));
    }
    for id in claimable(files, |search| search).await? {
        let reply = files.run(&id, WORKER, write_file).await;
        reply.error().inspect(|error| eprintln!("{id}: {error}"));
    }
    Ok(())
}

/// What is ready to run, and what is to be taken over because its worker died.
async fn claimable<J: Standard>(
    tracker: &Tracker<J, AnyStore>,
    narrow: impl Fn(Search) -> Search,
) -> Result<Vec<String>, Error> {
    let mut ids = Vec::new();
    for search in [Search::ready(), Search::oldest().state(State::Unknown)] {
        for op in tracker.search(&narrow(search), None, 20).await?.operations() {
            if op.cancel_request().is_some() {
                // The worker that was to stop it is gone.
                tracker.update(op.id(), |op| op.cancel(WORKER)).await?;
            } else {
                ids.push(op.id().to_owned());
            }
        }
    }
    Ok(ids)
}

/// The children's ids come from the export's, so a second run finds those that the first created.
async fn fan_out(work: Work<'_, Export, AnyStore>, files: &Files) -> Result<(), Stop<Export>> {
    let (id, names) = (work.operation().id(), &work.job().files);
    let children: Vec<_> =
        names.iter().map(|name| (format!("{id}/{name}"), File { name: name.clone() })).collect();
    files.create_children(&Parent::new::<Export>(id), children, WORKER).await?;
    Err(Stop::join(Join::all_succeed().of(names.len() as u64)))
}

/// This is where to write the file.
async fn write_file(_work: Work<'_, File, AnyStore>) -> Result<(), Stop<File>> {
    tokio::time::sleep(Duration::from_millis(50)).await;
    Ok(())
}
