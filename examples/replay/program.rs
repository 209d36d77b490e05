//! From the arguments to the exit status.

use std::{
    ffi::OsString,
    io::{self, Read, Write},
    process::ExitCode,
    sync::Arc,
};

use lifecycle_core::{BoxError, Lifecycle, Tracker, store::FullStore};
use serde::{Deserialize, Serialize};

use super::{
    apply,
    families::Families,
    input,
    options::{Mode, Options, USAGE},
    output::{self, Escaped, Output},
    stores::open_store,
    tree::Tree,
};

#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "job")]
struct Job;

/// The same stored kind, under the rules for attempts that race.
#[derive(Lifecycle, Serialize, Deserialize, Default)]
#[lifecycle(kind = "job", speculative)]
struct SpeculativeJob;

pub type AnyStore = Arc<dyn FullStore>;

const SUCCESS: u8 = 0;
const BAD_LINES: u8 = 1;
const FAILURE: u8 = 2;
/// What a shell reports for any program whose reader has gone, as in `replay --outcomes | head`.
const CLOSED_OUTPUT: u8 = 141;

pub fn main() -> ExitCode {
    let arguments = std::env::args_os().skip(1);
    run(arguments, io::stdin(), &mut io::stdout().lock(), &mut io::stderr().lock()).into()
}

/// Runs the program on these streams, and returns its exit status.
pub fn run(
    arguments: impl Iterator<Item = OsString>,
    stdin: impl Read + Send + 'static,
    stdout: &mut dyn Write,
    stderr: &mut dyn Write,
) -> u8 {
    let mut output = Output::new(stdout, stderr);
    let result = start(arguments, Box::new(stdin), &mut output).and_then(|()| Ok(output.flush()?));
    match result {
        Ok(()) if output.complaints() == 0 => SUCCESS,
        Ok(()) => BAD_LINES,
        Err(error) if is_broken_pipe(&error) => CLOSED_OUTPUT,
        Err(error) => {
            output.complain(format_args!("replay: {}", Escaped::message(&error.to_string())));
            FAILURE
        }
    }
}

fn is_broken_pipe(error: &BoxError) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn start(
    arguments: impl Iterator<Item = OsString>,
    stdin: input::Stream,
    output: &mut Output<'_>,
) -> Result<(), BoxError> {
    let Some(options) = Options::parse(arguments)? else {
        return Ok(output.write(USAGE)?);
    };
    // Before the store, so that a mistyped file name leaves no new database behind.
    let lines = input::read_in_background(input::open(&options.input, stdin)?, options.families);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let store = open_store(&options.store).await?;
        if options.speculative {
            replay::<SpeculativeJob>(store, lines, &options, output).await
        } else {
            replay::<Job>(store, lines, &options, output).await
        }
    })
}

async fn replay<J: lifecycle_core::Standard + Default>(
    store: AnyStore,
    lines: input::Lines,
    &Options { mode, families, .. }: &Options,
    output: &mut Output<'_>,
) -> Result<(), BoxError> {
    let tracker = Tracker::<J, _>::new(store);
    let (families, lines) = if families {
        let (tree, lines) = Tree::read(lines).await;
        (Some(Families::new(&tracker, tree)), lines)
    } else {
        (None, lines)
    };
    let outcomes = apply::apply_all(&tracker, families, lines, mode, output).await?;
    match mode {
        Mode::Outcomes => Ok(()),
        Mode::States => output::states(&tracker, output).await,
        Mode::Summary => output::summary(&tracker, &outcomes, output).await,
    }
}
