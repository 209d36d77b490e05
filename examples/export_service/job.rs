//! What an export is, and how one begins.

use std::time::Duration;

use lifecycle_core::{Error, Lifecycle, Operation, Pause};
use serde::{Deserialize, Serialize};

/// GitHub says nothing while a job runs, and stops one on its own runners after six hours.
#[derive(Lifecycle, Serialize, Deserialize, PartialEq)]
#[lifecycle(kind = "export", outbox, owner = "data-team", deadlines(silence = 7h))]
#[lifecycle(version = 2, migrate_from = ExportV1)]
pub struct Export {
    pub dataset: String,
    #[serde(default)]
    pub tenant: Option<String>,
    /// With any, the export is worked here, as one child for each. With none, GitHub runs it.
    #[serde(default)]
    pub files: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct ExportV1 {
    dataset: String,
}

impl From<ExportV1> for Export {
    fn from(old: ExportV1) -> Self {
        Self::of(old.dataset)
    }
}

/// One file of an export.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export_file", owner = "data-team", deadlines(silence = 30s))]
pub struct File {
    pub name: String,
}

/// The name of the reference that exports are found by.
pub const TENANT: &str = "tenant";

impl Export {
    pub fn of(dataset: String) -> Self {
        Self { dataset, tenant: None, files: Vec::new() }
    }

    /// A new operation, which waits for approval if it would export personal data.
    pub fn begin(&self, id: &str, actor: &str) -> Result<Operation<Self>, Error> {
        let mut op = self.accept(id, actor)?.erase();
        if let Some(tenant) = &self.tenant {
            op.link(TENANT, tenant, actor)?;
        }
        if self.dataset == "customers" {
            let pause = Pause::approval().prompt("Export personal data?");
            op.pause(pause.timeout(Duration::from_hours(24)), actor)?;
        }
        Ok(op)
    }
}
