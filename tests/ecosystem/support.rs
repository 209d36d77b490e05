//! A job, a clock, and the examples as programs.

use std::{collections::BTreeMap, path::PathBuf, process::Command, sync::LazyLock, time::Duration};

use lifecycle_core::{By, Error, ErrorKind, Lifecycle, Operation, Report, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "search", output(ty = Value, codec = json))]
pub struct Search;

/// A job whose output postcard can hold and JSON cannot.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "grid", output = BTreeMap<(u8, u8), u8>)]
pub struct Grid;

pub fn completed_grid() -> Operation<Grid> {
    let op = Grid.accept("grid-1", "api").unwrap().start("worker-1").unwrap();
    op.complete(BTreeMap::from([((0, 0), 1)]), "worker-1").unwrap().erase()
}

pub fn minute(minutes: u64) -> Timestamp {
    "2026-03-01T10:00:00Z".parse::<Timestamp>().unwrap() + Duration::from_mins(minutes)
}

pub fn at(minutes: u64) -> By<'static> {
    By::new("agent").at(minute(minutes))
}

pub fn accepted() -> Operation<Search> {
    Search.accept("search-1", at(0)).unwrap().erase()
}

pub fn running() -> Operation<Search> {
    let mut op = accepted();
    op.start(at(1)).unwrap();
    op
}

/// A new operation, once it has taken `report`.
pub fn after(report: Result<Report<'_, Search>, Error>) -> Operation<Search> {
    let mut op = accepted();
    assert!(op.observe(report.unwrap()).unwrap().is_applied());
    op
}

#[track_caller]
pub fn assert_refused(report: Result<Report<'_, Search>, Error>, naming: &str) {
    let error = report.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains(naming), "{error} does not name {naming}");
}

/// Runs an example, built from today's source: Cargo builds none for `--test`.
pub fn example(name: &str) -> Command {
    static PROGRAMS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let build = Command::new(env!("CARGO"))
            .args(["build", "--example=protocols", "--example=export_service"])
            .arg("--message-format=json-render-diagnostics")
            .output()
            .unwrap();
        assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
        let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter::<Value>();
        messages.flatten().filter_map(|it| it["executable"].as_str().map(PathBuf::from)).collect()
    });
    Command::new(PROGRAMS.iter().find(|path| path.file_stem().unwrap() == name).unwrap())
}

/// The tasks that the `protocols` example prints.
pub fn printed_tasks(protocol: &str) -> Vec<Value> {
    let output = example("protocols").arg(protocol).output().unwrap();
    assert!(output.status.success());
    let lines = String::from_utf8(output.stdout).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
