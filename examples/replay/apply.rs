//! Giving the reports to the tracker.

use std::collections::BTreeMap;

use lifecycle_core::{BoxError, Error, ErrorKind, Outcome, Standard, State, Tracker};

use super::{
    families::Families,
    input::{BATCH, Lines, Numbered},
    line::Line,
    options::Mode,
    output::{Escaped, Output},
    program::AnyStore,
};

/// How many reports had each outcome, by its name.
pub type Outcomes = BTreeMap<&'static str, u64>;

/// What came of a line, and the state that its operation was then in.
pub type Answer = Result<(Outcome, State), Error>;

pub const ACTOR: &str = "replay";

pub async fn apply_all<J: Standard + Default>(
    tracker: &Tracker<J, AnyStore>,
    mut families: Option<Families<'_, J>>,
    mut lines: Lines,
    mode: Mode,
    output: &mut Output<'_>,
) -> Result<Outcomes, BoxError> {
    let (mut outcomes, mut batch) = (Outcomes::new(), Vec::new());
    // A batch is whatever has arrived: it never waits to fill.
    while lines.recv_many(&mut batch, BATCH).await > 0 {
        let good: Vec<_> = batch.iter().flatten().flat_map(|read| &read.line).collect();
        let results = match &mut families {
            Some(families) => families.apply(&good).await,
            None => observe(tracker, &good).await,
        };
        let mut results = results.into_iter();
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
    if let Some(families) = families {
        families.settle().await?;
    }
    Ok(outcomes)
}

/// Observes each line, accepting its operation on first sight, in one read and one write.
pub async fn observe<J: Standard + Default>(
    tracker: &Tracker<J, AnyStore>,
    lines: &[&Line],
) -> Vec<Answer> {
    let ids: Vec<&str> = lines.iter().map(|line| line.op.as_str()).collect();
    let batch = tracker.update_or_create_many(
        &ids,
        |_| J::default(),
        |index, op| {
            let report =
                lines[index].report().ok_or_else(|| Error::application("it has no state"))?;
            Ok((op.observe(report)?, op.state()))
        },
        ACTOR,
    );
    batch.await.into_results()
}

/// Whether the next line would fail too.
fn is_of_the_store(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Store(_) | ErrorKind::MaybeCommitted(_))
}
