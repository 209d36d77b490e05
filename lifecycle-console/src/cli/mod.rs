//! The command line.

mod arguments;
mod change;
mod decide;
mod health;
mod list;
mod show;
mod terminal;

use std::{
    io::{self, BufRead, BufReader, Write},
    process::ExitCode,
};

pub use arguments::Command;
use arguments::{Common, Verb};
use lifecycle_core::__console::Change;
use terminal::Terminal;

use crate::{
    Console,
    offers::Verdict,
    problem::{Fault, Problem},
};

impl Console {
    /// Runs a command on the process's standard streams. If anything was refused or could not be
    /// read, it says why on standard error and returns [`ExitCode::FAILURE`].
    ///
    /// It blocks the thread while it waits for the operator to confirm a change.
    pub async fn run(&self, command: Command) -> ExitCode {
        self.run_with(command, BufReader::new(io::stdin()), io::stdout(), io::stderr()).await
    }

    /// Like [`run`](Self::run), on streams of your own. Results go to `output`, and questions and
    /// complaints to `errors`.
    pub async fn run_with(
        &self,
        command: Command,
        mut input: impl BufRead + Send,
        mut output: impl Write + Send,
        mut errors: impl Write + Send,
    ) -> ExitCode {
        let verb = command.0;
        let Common { kind, json } = verb.common();
        let mut terminal = Terminal::new(&mut input, &mut output, &mut errors, *json);
        match self.dispatch(&verb, kind.as_deref(), &mut terminal).await {
            // A reader such as `head` has had enough.
            Err(problem)
                if problem.fault == Fault::Terminal(io::ErrorKind::BrokenPipe)
                    && verb.only_reads() => {}
            Err(problem) => terminal.complain(problem),
            Ok(()) => {}
        }
        terminal.exit_code()
    }

    async fn dispatch(
        &self,
        verb: &Verb,
        kind: Option<&str>,
        terminal: &mut Terminal<'_>,
    ) -> Result<(), Problem> {
        let job_types = self.job_types_of(kind)?;
        let (change, selection) = match verb {
            Verb::Health(_) => return health::run(job_types, terminal).await,
            Verb::List(asked) => return list::run(self, job_types, asked, terminal).await,
            Verb::Show(asked) => return show::run(self, job_types, asked, terminal).await,
            Verb::Approve(asked) => {
                return decide::run(self, job_types, Verdict::Approve, asked, terminal).await;
            }
            Verb::Refuse(asked) => {
                return decide::run(self, job_types, Verdict::Refuse, asked, terminal).await;
            }
            Verb::Cancel(selection) => (Change::RequestCancel, selection),
            Verb::Retry(selection) => (Change::Retry, selection),
            Verb::Rerun(selection) => (Change::Rerun, selection),
            Verb::Amend { to, selection } => (Change::Amend(to.clone()), selection),
        };
        change::run(self, job_types, &change, selection, terminal).await
    }
}
