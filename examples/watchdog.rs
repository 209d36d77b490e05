//! Sweeps the database of `agent`, and prints its health report. Run it from cron or as a
//! monitoring check.
//!
//! | Exit status | Meaning |
//! |---|---|
//! | 0 | nothing is past its reconcile-by time |
//! | 1 | something is |
//! | 2 | it could not check everything |
//!
//! With no argument it shows itself on a temporary database, and exits with 0.

#[path = "agent/job.rs"]
mod job;

use std::{
    env,
    io::{self, Write},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use job::Refund;
use lifecycle_core::{BoxError, Effect, ManualClock, Pause, Timestamp, Tracker, block_on};
use lifecycle_sqlite::SqliteStore;

#[derive(Clone, Copy)]
enum Verdict {
    Healthy = 0,
    Overdue = 1,
    CannotTell = 2,
}

fn main() -> ExitCode {
    let verdict = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => block_on(demonstrate()),
        [path] if !path.as_encoded_bytes().starts_with(b"-") => block_on(watch(Path::new(path))),
        _ => Err("usage: watchdog [DATABASE]".into()),
    };
    let verdict = verdict.unwrap_or_else(|error| {
        eprintln!("watchdog: {error}");
        Verdict::CannotTell
    });
    ExitCode::from(verdict as u8)
}

async fn watch(path: &Path) -> Result<Verdict, BoxError> {
    // A mistyped path must not become an empty database that looks healthy for ever, and
    // migrating is for the application to do.
    let refunds = Tracker::<Refund, _>::new(SqliteStore::open_existing(path)?);
    let mut out = io::stdout();

    let (mut pass, mut failures) = (refunds.sweep_pass("watchdog"), 0);
    while let Some(page) = pass.next_page().await? {
        for written in page.written() {
            writeln!(out, "swept {}", written.operation())?;
        }
        for (id, error) in page.failures() {
            eprintln!("watchdog: cannot sweep {id:?}: {error}");
            failures += 1;
        }
    }

    let health = refunds.health().await?;
    writeln!(out, "{health}")?;
    Ok(if !health.overdue_unknowns().is_empty() {
        Verdict::Overdue
    } else if failures == 0 && health.unreadable().is_empty() {
        Verdict::Healthy
    } else {
        Verdict::CannotTell
    })
}

async fn demonstrate() -> Result<Verdict, BoxError> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("refunds.db");
    stage_a_bad_day(&path).await?;
    let verdict = watch(&path).await?;
    writeln!(io::stdout(), "\nGiven this database, watchdog exits with {}.", verdict as u8)?;
    Ok(Verdict::Healthy)
}

/// Three hours ago one refund went through, one began to wait for a reviewer, and one lost its
/// worker in the middle of paying. Another has gone silent since the last sweep.
async fn stage_a_bad_day(path: &Path) -> Result<(), BoxError> {
    const PAY: Effect<String> = Effect::new("pay");
    let clock = ManualClock::new(Timestamp::now() - Duration::from_hours(3));
    let refunds = Tracker::new(SqliteStore::open(path)?).with_clock(clock.clone());
    let start = async |id: &str| {
        let refund = Refund { order: id.replace("refund", "order"), paid_cents: 2500 };
        refunds.create(id, &refund, "api").await?;
        refunds.update(id, |op| op.start("agent")).await
    };

    start("refund-1").await?;
    refunds.update("refund-1", |op| op.complete("receipt-1".into(), "agent")).await?;
    start("refund-2").await?;
    refunds.update("refund-2", |op| op.pause(Pause::approval(), "agent")).await?;
    start("refund-3").await?;
    refunds.update("refund-3", |op| op.begin_effect(&PAY, &2500, "agent")).await?;

    clock.advance(Duration::from_mins(1));
    if let Some((_, error)) = refunds.sweep("watchdog").await?.failures().first() {
        return Err(error.clone().into());
    }
    clock.set(Timestamp::now() - Duration::from_mins(5));
    start("refund-4").await?;
    Ok(())
}
