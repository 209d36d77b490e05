//! An application outside the workspace, which scripts/check-packages builds and runs.

use lifecycle_core::{Lifecycle, State, Tracker, block_on};
use lifecycle_sqlite::SqliteStore;

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "export")]
struct Export;

fn main() -> Result<(), lifecycle_core::Error> {
    let open = || SqliteStore::open("operations.db").map(Tracker::<Export, _>::new);
    block_on(open()?.create("export-42", &Export, "api"))?;
    block_on(open()?.update("export-42", |op| op.start("worker-1")))?;
    assert_eq!(block_on(open()?.get("export-42"))?.state(), State::Running);
    Ok(())
}
