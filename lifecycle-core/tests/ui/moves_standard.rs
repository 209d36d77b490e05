use lifecycle_core::markers::{Accepted, AwaitingApproval, Completed, Unknown};
use lifecycle_core::{Lifecycle, Operation, Snapshot};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
struct Export;

fn start_after_the_end(op: Operation<Export, Completed>) {
    let _ = op.start("worker-2");
}

fn complete_without_starting(op: Operation<Export, Accepted>) {
    let _ = op.complete((), "worker-1");
}

fn complete_past_a_pause(op: Operation<Export, AwaitingApproval>) {
    let _ = op.complete((), "worker-1");
}

fn retry_what_may_have_happened(op: Operation<Export, Unknown>) {
    let _ = op.retry("scheduler");
}

fn write_without_the_history(snapshot: Snapshot<Export>) {
    let _ = snapshot.to_bytes();
}

fn main() {}
