//! A store with every feature, on a database of your own. `adapter.rs` is all that redb needs, and
//! one call checks it.
//!
//! Run it with `cargo run --example own_store`.

mod adapter;

use std::thread;

use adapter::Redb;
use lifecycle_core::{
    BoxError, Lifecycle, Search, State, Tracker, block_on, conformance, store::OrderedStore,
};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", output = String)]
struct Export;

fn main() -> Result<(), BoxError> {
    let directory = tempfile::tempdir()?;
    let open = |name| Redb::open(directory.path().join(name));
    block_on(async {
        let spawn = |task| drop(thread::spawn(|| block_on(task)));
        conformance::check_ordered(open("scratch.redb")?, spawn).await?;
        println!("The adapter keeps the contract.");

        let exports = Tracker::new(OrderedStore::new(open("exports.redb")?));
        exports.create("export-42", &Export, "api").await?;
        let claim = exports.claim("export-42", "worker-1").await?.into_value().claimed();
        claim.ok_or("the export was not free")?.complete(&exports, "orders.csv".into()).await?;
        drop(exports);

        let exports = Tracker::<Export, _>::new(OrderedStore::new(open("exports.redb")?));
        let completed = exports.count_by_state(&Search::newest()).await?.of(State::Completed);
        println!("After reopening the file, a search finds {completed} completed.");
        Ok(())
    })
}

#[test]
fn it_runs() -> Result<(), BoxError> {
    main()
}
