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
mod transition;
mod watching;
mod worker;
mod workload;
#[path = "../../tests/support/wrapper.rs"]
mod wrapper;

use std::{env, path::Path, process::ExitCode, time::Instant};

use measure::{Result, Row};

/// Rows that are measured together, and can be run by their name.
struct Group {
    name: &'static str,
    run: fn() -> Result<Vec<Row>>,
    servers: &'static [Server],
}

const fn group(
    name: &'static str,
    run: fn() -> Result<Vec<Row>>,
    servers: &'static [Server],
) -> Group {
    Group { name, run, servers }
}

struct Server {
    script: &'static str,
    url_variable: &'static str,
}

const POSTGRES: Server = Server { script: "scripts/with-postgres", url_variable: postgres::URL };
const MYSQL: Server = Server { script: "scripts/with-mysql", url_variable: "LIFECYCLE_MYSQL_URL" };
const REDIS: Server = Server { script: "scripts/with-redis", url_variable: "LIFECYCLE_REDIS_URL" };

const GROUPS: &[Group] = &[
    group("legality", legality::run, &[]),
    group("transition", transition::run, &[]),
    group("bytes", bytes::run, &[]),
    group("sqlite", sqlite::run, &[]),
    group("postgres", postgres::run, &[POSTGRES]),
    group("worker", worker::run, &[POSTGRES]),
    group("queue", queue::on_postgres, &[POSTGRES]),
    group("queue-wide", queue::wide, &[POSTGRES]),
    group("queue-sqlite", queue::on_sqlite, &[]),
    group("claims", queue::claims, &[POSTGRES]),
    group("pickup", queue::pickup, &[POSTGRES]),
    group("backlog", queue::backlog_on_postgres, &[POSTGRES]),
    group("backlog-sqlite", queue::backlog_on_sqlite, &[]),
    group("scale", scale::run, &[POSTGRES]),
    group("costs", costs::run, &[POSTGRES]),
    group("steps", steps::run, &[POSTGRES]),
    group("families", families::run, &[POSTGRES]),
    group("watching", watching::run, &[POSTGRES]),
    group("idle", idle::run, &[POSTGRES]),
    group("paging", paging::run, &[POSTGRES]),
    group("ordered", ordered::run, &[MYSQL, REDIS]),
    group("console", console::run, &[POSTGRES]),
    group("build", build_time::run, &[]),
];

const USAGE: &str = "usage: lifecycle-benches [--check] [--write-docs] [GROUP...]";

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (flags, names): (Vec<&str>, Vec<&str>) =
        arguments.iter().map(String::as_str).partition(|word| word.starts_with("--"));
    let known: Vec<_> = GROUPS.iter().map(|group| group.name).collect();
    let is_understood = flags.iter().all(|flag| ["--check", "--write-docs"].contains(flag))
        && names.iter().all(|name| known.contains(name))
        && (names.is_empty() || !flags.contains(&"--write-docs"));
    if !is_understood {
        eprintln!("{USAGE}\ngroups: {}; --write-docs runs them all", known.join(", "));
        return Ok(ExitCode::from(2));
    }
    let chosen = || GROUPS.iter().filter(|group| names.is_empty() || names.contains(&group.name));

    let mut servers = chosen().flat_map(|group| group.servers);
    if let Some(missing) = servers.find(|server| env::var_os(server.url_variable).is_none()) {
        let mut beside_it = std::process::Command::new(root().join(missing.script));
        let status = beside_it.arg(env::current_exe()?).args(&arguments).status()?;
        return Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }

    let (mut rows, began) = (Vec::new(), Instant::now());
    for group in chosen() {
        println!("--- [{}s] {}", began.elapsed().as_secs(), group.name);
        for row in (group.run)()? {
            println!("{row}");
            rows.push(row);
        }
    }
    println!("--- [{}s] done", began.elapsed().as_secs());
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
