//! A booking that reserves, charges and ships, and that undoes what it did if it cannot finish,
//! wherever it crashes. `booking.rs` is the part to learn from.

mod booking;
mod crash;
mod provider;
mod trouble;
#[path = "../../tests/support/wrapper.rs"]
mod wrapper;

use std::{fs, path::PathBuf, process::ExitCode};

use clap::Parser;
use lifecycle_core::BoxError;
use lifecycle_sqlite::SqliteStore;

use crate::{
    crash::{Crash, CrashingStore},
    provider::Provider,
    trouble::Trouble,
};

/// Finishes the booking in a folder, or undoes it.
#[derive(Parser)]
struct Options {
    /// Holds the database and provider.log [default: a temporary folder]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// What goes wrong
    #[arg(long, default_value = "none")]
    trouble: Trouble,
    /// Aborts the process on first reaching this point
    #[arg(long, value_name = "POINT")]
    crash_at: Option<String>,
    /// Prints the points that the trouble reaches
    #[arg(long)]
    list_crash_points: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Options::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("booking: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(options: Options) -> Result<(), BoxError> {
    let points = crash::points(options.trouble);
    if options.list_crash_points {
        println!("{}", points.join("\n"));
        return Ok(());
    }
    if let Some(point) = options.crash_at.as_ref().filter(|point| !points.contains(point)) {
        return Err(
            format!("this trouble reaches no point {point:?}; see --list-crash-points").into()
        );
    }
    let temporary;
    let dir = match &options.dir {
        Some(dir) => dir,
        None => {
            temporary = tempfile::tempdir()?;
            temporary.path()
        }
    };
    fs::create_dir_all(dir)?;
    let crash = Crash::at(options.crash_at);
    let store = CrashingStore::new(SqliteStore::open(dir.join("operations.db"))?, crash.clone());
    let provider = Box::leak(Box::new(Provider::new(dir, options.trouble, crash)));
    let (bookings, registry) = booking::open(store, provider, options.trouble)?;
    booking::finish(&bookings, &registry).await
}
