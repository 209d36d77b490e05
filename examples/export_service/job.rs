//! What an export is, and how one begins.

use std::time::Duration;

use lifecycle_core::{Error, Lifecycle, Operation, Pause};
use serde::{Deserialize, Serialize};

/// GitHub says nothing while a job runs, and stops one on its own runners after six hours.
#[derive(Lifecycle, Serialize, Deserialize, PartialEq)]
#[lifecycle(kind = "export", owner = "data-team", deadlines(silence = 7h))]
pub struct Export {
    pub dataset: String,
}

impl Export {
    /// A new operation, which waits for approval if it would export personal data.
    pub fn begin(&self, id: &str, actor: &str) -> Result<Operation<Self>, Error> {
        let mut op = self.accept(id, actor)?.erase();
        if self.dataset == "customers" {
            let pause = Pause::approval().prompt("Export personal data?");
            op.pause(pause.timeout(Duration::from_hours(24)), actor)?;
        }
        Ok(op)
    }
}
