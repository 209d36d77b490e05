//! Prints an operation in every state, and with every cause, as an agent protocol's task.
//!
//! `cargo run --example protocols -- a2a` (or `mcp`) prints one task as JSON a line.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use lifecycle_core::{
    BoxError, By, Decision, Digest, Error, Lifecycle, Operation, Pause, PauseReason, Report, State,
    Timestamp, a2a, mcp,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", output = File)]
struct Export {
    dataset: String,
}

#[derive(Serialize, Deserialize)]
struct File {
    name: String,
    rows: u64,
}

type View = fn(&Operation<Export>, Timestamp) -> Result<Value, Error>;

fn main() -> Result<ExitCode, BoxError> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let view: View = match &arguments[..] {
        [protocol] if protocol == "a2a" => a2a::task,
        [protocol] if protocol == "mcp" => mcp::task,
        _ => {
            eprintln!("usage: protocols a2a|mcp");
            return Ok(ExitCode::from(2));
        }
    };
    let mut lines = String::new();
    for op in operations()? {
        lines += &format!("{}\n", view(&op, minute(5))?);
    }
    match io::stdout().write_all(lines.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// One operation for each way that a task can look. Its id says which.
fn operations() -> Result<Vec<Operation<Export>>, BoxError> {
    let by = |actor: &'static str, minutes| By::new(actor).at(minute(minutes));
    let accepted = |id| Export { dataset: "orders".into() }.accept(id, by("api", 0));
    let running = |id| accepted(id)?.start(by("worker-1", 1));
    let paused = |id, pause| Ok::<_, Error>(running(id)?.pause(pause, by("worker-1", 2))?.erase());
    let pause_id = |op: &Operation<Export>| op.pending_pause().map(|pause| pause.id());
    let question = || Pause::approval().prompt("Export every order?");
    let file = File { name: "orders.csv".into(), rows: 1200 };

    let mut requested = running("canceled-requested")?.erase();
    requested.cancel(by("customer", 3))?;

    let mut refused = paused("canceled-refused", question())?;
    refused.decide(Decision::refuse(pause_id(&refused).ok_or("no pause")?), by("reviewer", 3))?;

    let mut expired = paused("canceled-expired", question().deadline(minute(3)))?;
    expired.sweep(by("sweeper", 3))?;

    let mut unspecified = running("canceled-unspecified")?.erase();
    unspecified.observe(Report::new(State::Canceled, by("webhook", 3)))?;

    let mut unknown = running("unknown")?.erase();
    unknown.mark_unknown(by("worker-1", 3))?;

    Ok(vec![
        accepted("accepted")?.erase(),
        accepted("queued")?.enqueue(by("api", 1))?.erase(),
        running("running")?.erase(),
        paused("awaiting-approval", question().digest(Digest::of("orders")?))?,
        paused("awaiting-rate-limit", Pause::new(PauseReason::RateLimit).deadline(minute(60)))?,
        running("completed")?.complete(file, by("worker-1", 3))?.erase(),
        running("failed")?.fail("the disk is full", by("worker-1", 3))?.erase(),
        requested,
        accepted("canceled-rejected")?.reject("over quota", by("api", 1))?.erase(),
        refused,
        expired,
        unspecified,
        unknown,
    ])
}

/// Minutes past 10:00 on 1 March 2026, so that every run prints the same.
fn minute(minutes: u64) -> Timestamp {
    Timestamp::from_unix_micros(1_772_359_200_000_000) + Duration::from_mins(minutes)
}
