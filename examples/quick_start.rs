//! One operation from acceptance to a late report, as the README shows it.

use lifecycle_core::{Lifecycle, Operation, Outcome, Report, State};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", output = String)]
struct Export {
    dataset: String,
}

fn main() -> Result<(), lifecycle_core::Error> {
    let op = Export { dataset: "orders".into() }.accept("export-42", "api")?;
    let op = op.enqueue("api")?.start("worker-1")?;
    let op = op.complete("orders.csv".into(), "worker-1")?;
    // op.start("worker-2") does not compile: a completed operation has no such method.

    let bytes = op.to_bytes()?;
    let mut op = Operation::<Export>::from_bytes(&bytes)?;

    let late = op.observe(Report::new(State::Running, "webhook"))?;
    assert!(matches!(late, Outcome::Stale(_)));
    assert_eq!(op.state(), State::Completed);
    assert_eq!(op.previous_state(), Some(State::Running));
    assert_eq!(op.actor(), "worker-1");
    Ok(())
}
