//! Giving the reports to the tracker.

use std::collections::BTreeMap;

use lifecycle_core::{BoxError, Error, ErrorKind, Outcome, Standard, State, Tracker};

use super::{
    input::{BATCH, Lines, Numbered},
    line::Line,
    options::Mode,
    output::{Escaped, Output},
    program::AnyStore,
};

/// How many reports had each outcome, by its name.
pub type Outcomes = BTreeMap<&'static str, u64>;

pub async fn apply_all<J: Standard + Default>(
    tracker: &Tracker<J, AnyStore>,
    mut lines: Lines,
    mode: Mode,
    output: &mut Output<'_>,
) -> Result<Outcomes, BoxError> {
    let (mut outcomes, mut batch) = (Outcomes::new(), Vec::new());
    // A batch is whatever has arrived: it never waits to fill.
    while lines.recv_many(&mut batch, BATCH).await > 0 {
        let good: Vec<_> = batch.iter().flatten().flat_map(|read| &read.line).collect();
        let mut results = commit(tracker, &good).await.into_iter();
        let mut failure = None;
        for read in batch.drain(..) {
            let Numbered { number, line } =
                read.map_err(|error| format!("cannot read the input: {error}"))?;
            let line = match line {
                Ok(line) => line,
                Err(cause) => {
                    output.bad_line(number, &cause);
                    continue;
                }
            };
            match results.next().ok_or("the tracker left a report unanswered")? {
                Ok((outcome, state)) => {
                    *outcomes.entry(outcome.name()).or_default() += 1;
                    if mode == Mode::Outcomes {
                        output.row(Escaped::id(&line.op), outcome.name(), state)?;
                    }
                }
                Err(error) if is_of_the_store(&error) => {
                    failure.get_or_insert_with(|| format!("stopped at line {number}: {error}"));
                }
                Err(error) => output.bad_line(number, &error.to_string()),
            }
        }
        output.flush()?;
        if let Some(failure) = failure {
            return Err(failure.into());
        }
    }
    Ok(outcomes)
}

/// Observes each line, accepting its operation on first sight, in one read and one write.
async fn commit<J: Standard + Default>(
    tracker: &Tracker<J, AnyStore>,
    lines: &[&Line],
) -> Vec<Result<(Outcome, State), Error>> {
    let ids: Vec<&str> = lines.iter().map(|line| line.op.as_str()).collect();
    let batch = tracker.update_or_create_many(
        &ids,
        |_| J::default(),
        |index, op| Ok((op.observe(lines[index].report())?, op.state())),
        "replay",
    );
    batch.await.into_results()
}

/// Whether the next line would fail too.
fn is_of_the_store(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Store(_) | ErrorKind::MaybeCommitted(_))
}
