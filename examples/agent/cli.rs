//! The command line.

use std::{
    env,
    path::PathBuf,
    process::{Command, ExitCode},
};

use lifecycle_core::BoxError;

use crate::{
    crash,
    review::{self, Verdict},
    server,
};

const USAGE: &str = "\
usage: agent                       tell the whole story
       agent --dir DIR --decide approve|refuse [--crash-at POINT]
       agent --dir DIR --serve     serve MCP on standard input and output
       agent --list-crash-points";

#[tokio::main]
pub async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("agent: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result<(), BoxError> {
    let (mut dir, mut verdict, mut serves) = (None, None, false);
    let mut args = env::args_os().skip(1);
    while let Some(flag) = args.next() {
        let mut value = || args.next().ok_or_else(|| format!("{flag:?} needs a value\n{USAGE}"));
        match flag.to_str() {
            Some("--dir") => dir = Some(PathBuf::from(value()?)),
            Some("--decide") => verdict = Some(parse_verdict(&value()?.to_string_lossy())?),
            Some("--crash-at") => crash::choose(&value()?.to_string_lossy())?,
            Some("--serve") => serves = true,
            Some("--list-crash-points") => {
                println!("{}", crash::POINTS.join("\n"));
                return Ok(());
            }
            Some("--help" | "-h") => {
                println!("{USAGE}");
                return Ok(());
            }
            _ => return Err(format!("there is no option {flag:?}\n{USAGE}").into()),
        }
    }
    match (dir, verdict, serves) {
        (None, None, false) if !crash::is_chosen() => tell_the_story().await,
        (Some(dir), Some(verdict), false) => review::run(&dir, verdict).await,
        (Some(dir), None, true) if !crash::is_chosen() => server::serve(&dir).await,
        (.., true) => Err(format!("--serve takes --dir and nothing else\n{USAGE}").into()),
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

/// Crashes a child process at the worst moment, and finishes its work in this one.
async fn tell_the_story() -> Result<(), BoxError> {
    let dir = tempfile::tempdir()?;
    println!("An agent gets a refund approved, pays it, and dies before it can say so.\n");
    Command::new(env::current_exe()?)
        .args(["--dir", ".", "--decide", "approve", "--crash-at", "after-call"])
        .current_dir(&dir)
        .status()?;

    println!("\nA new process takes up the work. It asks the provider, and does not pay again.\n");
    review::run(dir.path(), Verdict::Approve).await
}
