//! Measures lifecycle against its peers. `docs/reference/performance.md` has the method.

mod allocator;
mod build_time;
mod bytes;
mod console;
mod costs;
mod counted;
mod database;
mod families;
mod idle;
mod indexes;
mod legality;
mod measure;
mod ordered;
mod paging;
mod postgres;
mod queue;
#[path = "../../examples/own_store/adapter.rs"]
mod redb_adapter;
mod report;
mod scale;
#[path = "../../tests/support/servers.rs"]
mod servers;
mod sqlite;
mod steps;
mod timeouts;
mod transition;
mod watching;
mod worker;
mod workload;
#[path = "../../tests/support/wrapper.rs"]
mod wrapper;

use std::{env, path::Path, process::ExitCode};

use measure::{Result, Row};

type Group = (&'static str, fn() -> Result<Vec<Row>>);

const GROUPS: &[Group] = &[
    ("legality", legality::run),
    ("transition", transition::run),
    ("bytes", bytes::run),
    ("sqlite", sqlite::run),
    ("queue", queue::on_postgres),
    ("queue-wide", queue::wide),
    ("queue-sqlite", queue::on_sqlite),
    ("claims", queue::claims),
    ("pickup", queue::pickup),
    ("backlog", queue::backlog_on_postgres),
    ("backlog-sqlite", queue::backlog_on_sqlite),
    ("postgres", postgres::run),
    ("worker", worker::run),
    ("scale", scale::run),
    ("costs", costs::run),
    ("steps", steps::run),
    ("timeouts", timeouts::run),
    ("families", families::run),
    ("watching", watching::run),
    ("idle", idle::run),
    ("indexes", indexes::run),
    ("paging", paging::run),
    ("ordered", ordered::run),
    ("console", console::run),
    ("build", build_time::run),
];

const NEED_POSTGRES: &[&str] = &[
    "postgres",
    "worker",
    "scale",
    "costs",
    "steps",
    "timeouts",
    "families",
    "watching",
    "idle",
    "indexes",
    "paging",
    "console",
    "queue",
    "queue-wide",
    "claims",
    "pickup",
    "backlog",
];

const USAGE: &str = "usage: lifecycle-benches [--check] [--write-docs] [GROUP...]";

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (flags, names): (Vec<&str>, Vec<&str>) =
        arguments.iter().map(String::as_str).partition(|word| word.starts_with("--"));
    let known: Vec<_> = GROUPS.iter().map(|(name, _)| *name).collect();
    let is_understood = flags.iter().all(|flag| ["--check", "--write-docs"].contains(flag))
        && names.iter().all(|name| known.contains(name))
        && (names.is_empty() || !flags.contains(&"--write-docs"));
    if !is_understood {
        eprintln!("{USAGE}\ngroups: {}; --write-docs runs them all", known.join(", "));
        return Ok(ExitCode::from(2));
    }
    let is_chosen = |name| names.is_empty() || names.contains(&name);

    let servers = [
        ("scripts/with-postgres", postgres::URL, NEED_POSTGRES),
        ("scripts/with-mysql", "LIFECYCLE_MYSQL_URL", &["ordered"][..]),
        ("scripts/with-redis", "LIFECYCLE_REDIS_URL", &["ordered"][..]),
    ];
    for (script, url, groups) in servers {
        if groups.iter().copied().any(is_chosen) && env::var_os(url).is_none() {
            let mut beside_a_server = std::process::Command::new(root().join(script));
            let status = beside_a_server.arg(env::current_exe()?).args(&arguments).status()?;
            return Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
    }

    let mut rows = Vec::new();
    for (_, run) in GROUPS.iter().filter(|(name, _)| is_chosen(name)) {
        for row in run()? {
            println!("{row}");
            rows.push(row);
        }
    }
    if flags.contains(&"--write-docs") {
        report::write_docs(&root().join("docs/reference"), &rows)?;
    }
    let missed: Vec<_> =
        rows.iter().filter(|row| !row.is_met()).map(|row| row.work.as_str()).collect();
    if missed.is_empty() {
        println!("every target was met");
        return Ok(ExitCode::SUCCESS);
    }
    println!("missed: {}", missed.join("; "));
    Ok(if flags.contains(&"--check") { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
