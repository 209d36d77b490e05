//! The command line.

mod arguments;
mod change;
mod decide;
mod health;
mod list;
mod mend;
mod show;
mod terminal;

use std::{
    io::{self, BufRead, BufReader, Write},
    process::ExitCode,
};

pub use arguments::Command;
use arguments::{Common, Verb};
use lifecycle_core::__console::{Change, Fate};
use terminal::Terminal;

use crate::{
    Console,
    problem::{Fault, Problem},
    requests::Verdict,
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
        // Boxed, so that the caller's stack need not hold every command's state.
        match Box::pin(self.dispatch(&verb, kind.as_deref(), &mut terminal)).await {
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
            Verb::Settle(asked) => return mend::settle(job_types, asked, terminal).await,
            Verb::Probe(asked) => return mend::probe(job_types, asked, terminal).await,
            Verb::Undone(asked) => return mend::undone(job_types, asked, terminal).await,
            Verb::PutBack(asked) => {
                return mend::dispose(job_types, Fate::PutBack, asked, terminal).await;
            }
            Verb::Discard(asked) => {
                return mend::dispose(job_types, Fate::Discard, asked, terminal).await;
            }
            Verb::Cancel { now: false, selection } => (Change::RequestCancel, selection),
            Verb::Cancel { now: true, selection } => (Change::Cancel, selection),
            Verb::RunNow(selection) => (Change::Expedite, selection),
            Verb::Reconcile { fact, selection } => (fact.change(), selection),
            Verb::CloseJoin(selection) => (Change::CloseJoin, selection),
            Verb::Redate(selection) => (Change::Redate, selection),
            Verb::Dismiss(selection) => (Change::DismissConflicts, selection),
            Verb::Retry(selection) => (Change::Retry, selection),
            Verb::Rerun(selection) => (Change::Rerun, selection),
            Verb::Amend { to, selection } => (Change::Amend(to.clone()), selection),
        };
        change::run(self, job_types, &change, selection, terminal).await
    }
}
