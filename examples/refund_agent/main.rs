//! An agent that asks for approval and refunds exactly once, wherever it crashes.
//!
//! `agent.rs` is the part to learn from. Run it with no arguments to see the whole story.

mod agent;
mod job;
mod provider;

use std::{
    env,
    path::PathBuf,
    process::{Command, ExitCode},
};

use agent::{Agent, CRASH_POINTS, Verdict};
use lifecycle_core::{BoxError, block_on};

const USAGE: &str = "\
usage: refund_agent                       tell the whole story
       refund_agent --dir DIR --decide approve|refuse [--crash-at POINT]
       refund_agent --list-crash-points";

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("refund_agent: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), BoxError> {
    let (mut dir, mut verdict, mut crash_at) = (None, None, None);
    let mut args = env::args_os().skip(1);
    while let Some(flag) = args.next() {
        let mut value = || args.next().ok_or_else(|| format!("{flag:?} needs a value\n{USAGE}"));
        match flag.to_str() {
            Some("--dir") => dir = Some(PathBuf::from(value()?)),
            Some("--decide") => verdict = Some(parse_verdict(&value()?.to_string_lossy())?),
            Some("--crash-at") => crash_at = Some(parse_point(&value()?.to_string_lossy())?),
            Some("--list-crash-points") => {
                println!("{}", CRASH_POINTS.join("\n"));
                return Ok(());
            }
            Some("--help" | "-h") => {
                println!("{USAGE}");
                return Ok(());
            }
            _ => return Err(format!("there is no option {flag:?}\n{USAGE}").into()),
        }
    }
    match (dir, verdict, crash_at) {
        (None, None, None) => tell_the_story(),
        (Some(dir), Some(verdict), crash_at) => {
            block_on(Agent::open(&dir, verdict, crash_at)?.run())
        }
        _ => Err(format!("a run needs both --dir and --decide\n{USAGE}").into()),
    }
}

fn parse_verdict(word: &str) -> Result<Verdict, String> {
    match word {
        "approve" => Ok(Verdict::Approve),
        "refuse" => Ok(Verdict::Refuse),
        _ => Err(format!("--decide takes approve or refuse, not {word:?}")),
    }
}

fn parse_point(name: &str) -> Result<String, String> {
    if !CRASH_POINTS.contains(&name) {
        return Err(format!("there is no crash point {name:?}; see --list-crash-points"));
    }
    Ok(name.into())
}

/// Crashes a child process at the worst moment, and finishes its work in this one.
fn tell_the_story() -> Result<(), BoxError> {
    let dir = tempfile::tempdir()?;
    println!("An agent gets a refund approved, pays it, and dies before it can say so.\n");
    Command::new(env::current_exe()?)
        .args(["--dir", ".", "--decide", "approve", "--crash-at", "after-call"])
        .current_dir(&dir)
        .status()?;

    println!("\nA new process takes up the work. It asks the provider, and does not pay again.\n");
    block_on(Agent::open(dir.path(), Verdict::Approve, None)?.run())
}
