//! An application's console, which scripts/check-packages runs on the file that on_sqlite.rs wrote.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use lifecycle_console::{Command, Console};
use lifecycle_core::{Error, Lifecycle, Registry, Tracker, block_on};
use lifecycle_sqlite::SqliteStore;

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "export")]
struct Export;

#[derive(Parser)]
struct Arguments {
    #[arg(long)]
    db: PathBuf,
    #[command(subcommand)]
    command: Command,
}

fn main() -> Result<ExitCode, Error> {
    let Arguments { db, command } = Arguments::parse();
    let mut registry = Registry::new();
    registry.add(&Tracker::<Export, _>::new(SqliteStore::open(db)?))?;
    Ok(block_on(Console::new(&registry).run(command)))
}
