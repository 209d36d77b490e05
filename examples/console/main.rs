//! The operator's console, over a database that `replay` wrote or over a busy demonstration.
//!
//! ```text
//! cargo run --example console                            # the demonstration, in which writes work
//!
//! cargo run --example replay -- --store sqlite:jobs.db
//! cargo run --example console -- --db jobs.db health
//! cargo run --example console -- --db jobs.db list --state failed --json
//! cargo run --example console -- --db jobs.db serve --port 3000    # read-only
//! ```

mod bustle;
mod jobs;
mod loopback;
mod scenery;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use axum::Extension;
use clap::{Parser, Subcommand};
use lifecycle_console::{Command, Console, Operator};
use lifecycle_core::{
    BoxError, Lifecycle, ManualClock, MemoryStore, Registry, Snapshot, Timestamp, Tracker,
};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};

const DEFAULT_PORT: u16 = 3000;

/// The job type that `replay` stores.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job")]
struct Job;

/// See what is stuck, and act on it. With no arguments, serves a demonstration
#[derive(Parser)]
#[command(name = "console")]
struct Arguments {
    /// A SQLite database that `replay` wrote
    #[arg(long, global = true, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Print a line of JSON for each result
    // Being global, it reaches each command's own flag from before the command's name.
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(Subcommand)]
enum Task {
    /// Serve the web pages on loopback: those of --db read-only, or else the demonstration
    Serve {
        /// The port, or 0 for any that is free
        #[arg(long, default_value_t = DEFAULT_PORT)]
        port: u16,
    },
    #[command(flatten)]
    Console(Command),
}

#[tokio::main]
async fn main() -> ExitCode {
    run(Arguments::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

async fn run(Arguments { db, task, .. }: Arguments) -> Result<ExitCode, BoxError> {
    match (db, task) {
        (Some(path), Some(Task::Console(command))) => return Ok(open(&path)?.run(command).await),
        (Some(path), Some(Task::Serve { port })) => {
            loopback::serve(open(&path)?.router(), port).await?
        }
        (Some(_), None) => return Err("--db needs a command; --help lists them".into()),
        (None, Some(Task::Console(_))) => return Err("name the database with --db PATH".into()),
        (None, Some(Task::Serve { port })) => demonstrate(port).await?,
        (None, None) => demonstrate(DEFAULT_PORT).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn open(path: &Path) -> Result<Console, BoxError> {
    // A mistyped path must not become an empty database that looks healthy, and migrating is for
    // the application to do.
    let store = SqliteStore::open_existing(path)?;
    let mut registry = Registry::new();
    registry.add(&Tracker::<Job, _>::new(store))?;
    Ok(Console::new(&registry))
}

async fn demonstrate(port: u16) -> Result<(), BoxError> {
    let store: jobs::Store = Arc::new(MemoryStore::new());
    scenery::stage(&store, &ManualClock::new(Timestamp::now())).await?;
    let shop = jobs::Shop::open(&store, None);
    let registry = bustle::registry(&shop)?;
    // A real application has one registry. Its probe would have settled the doubt before you looked.
    let console = Console::new(&shop.idle_registry(true)?)
        .reveal(|op: &Snapshot<jobs::Refund>| Ok(op.job()?.to_string()));
    // A real application names the operator from its own sign-in.
    let pages = console.router().layer(Extension(Operator::new("demo-operator")));
    tokio::select! {
        served = loopback::serve(pages, port) => served,
        worked = bustle::run(&shop, &registry) => worked,
    }
}
