//! A clean debug build of a program that uses core, against one with only core's dependencies,
//! and one that uses statig.

use std::{fs, path::Path, process::Command};

use crate::measure::{Result, Row, Target, Unit, cold_medians, nanos_each};

const SERDE: &str = r#"serde = { version = "1", features = ["derive"] }"#;

const BASELINE_DEPENDENCIES: &str = r#"
postcard = { version = "1", default-features = false, features = ["alloc"] }
thiserror = "2"
time = { version = "0.3", features = ["serde"] }
"#;

const BASELINE: &str = r#"
#[derive(serde::Serialize, serde::Deserialize)]
struct Export {
    dataset: String,
    at: time::OffsetDateTime,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot store the export: {0}")]
struct Error(#[from] postcard::Error);

fn main() -> Result<(), Error> {
    let export = Export { dataset: "orders".into(), at: time::OffsetDateTime::now_utc() };
    let back: Export = postcard::from_bytes(&postcard::to_allocvec(&export)?)?;
    println!("{} {}", back.dataset, back.at);
    Ok(())
}
"#;

const WITH_STATIG: &str = r#"
use statig::prelude::*;

#[derive(Default)]
struct Export;

struct Start;

#[state_machine(initial = "State::queued()")]
impl Export {
    #[state]
    fn queued(event: &Start) -> Outcome<State> {
        let Start = event;
        Transition(State::running())
    }

    #[state]
    fn running() -> Outcome<State> {
        Handled
    }
}

fn main() {
    Export.state_machine().handle(&Start);
}
"#;

fn create(folder: &Path, dependencies: &str, main: &str) -> Result<()> {
    fs::create_dir_all(folder.join("src"))?;
    let package = "[workspace]\n[package]\nname = \"user\"\nedition = \"2024\"";
    fs::write(folder.join("Cargo.toml"), format!("{package}\n[dependencies]\n{dependencies}"))?;
    fs::write(folder.join("src/main.rs"), main)?;
    cargo(folder, "fetch")
}

fn cargo(folder: &Path, command: &str) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args([command, "--quiet"])
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", folder.join("target"));
    // As dependencies from a registry are built. Core comes by path, and would be the exception.
    cargo.env("CARGO_INCREMENTAL", "0");
    if cargo.status()?.success() { Ok(()) } else { Err(format!("cargo {command} failed").into()) }
}

fn clean_build(folder: &Path) -> Result<f64> {
    cargo(folder, "clean")?;
    nanos_each(1, || cargo(folder, "build"))
}

pub fn run() -> Result<Vec<Row>> {
    let (folder, root) = (tempfile::tempdir()?, crate::root());
    let [ours, lean, baseline] = ["ours", "lean", "baseline"].map(|it| folder.path().join(it));
    let quick_start = fs::read_to_string(root.join("examples/quick_start.rs"))?;
    let path = root.join("lifecycle-core");
    let core = |features| format!("{SERDE}\nlifecycle-core = {{ path = {path:?}{features} }}");
    create(&ours, &core(""), &quick_start)?;
    create(&lean, &core(r#", default-features = false, features = ["std"]"#), &quick_start)?;
    create(&baseline, &format!("{SERDE}{BASELINE_DEPENDENCIES}"), BASELINE)?;
    let statig = folder.path().join("statig");
    create(&statig, r#"statig = "0.4""#, WITH_STATIG)?;
    let [ours, lean, baseline, statig] = cold_medians(
        3,
        [
            &mut || clean_build(&ours),
            &mut || clean_build(&lean),
            &mut || clean_build(&baseline),
            &mut || clean_build(&statig),
        ],
    )?;
    let row = |work, time, baseline, target| Row::new(work, Unit::Nanos, time, baseline, target);
    let alone = ("its dependencies alone", baseline);
    Ok(vec![
        row("Clean debug build of the quick start", ours, alone, Target::AtMost(2.4)),
        row("The same without the tracker", lean, alone, Target::AtMost(1.8)),
        row("The same", lean, ("a machine in statig", statig), Target::None),
    ])
}
