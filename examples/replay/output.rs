//! What the program prints.

use std::{
    collections::HashMap,
    fmt::{self, Display},
    io::{self, BufWriter, Write},
};

use lifecycle_core::{BoxError, Search, Snapshot, Standard, State, States, Tracker};

use super::{apply::Outcomes, program::AnyStore};

const PAGE: usize = 1024;
/// The most entries that the summary's timeline shows.
const TIMELINE: u64 = 20;

pub struct Output<'a> {
    stdout: BufWriter<&'a mut dyn Write>,
    stderr: &'a mut dyn Write,
    complaints: u64,
}

impl<'a> Output<'a> {
    pub fn new(stdout: &'a mut dyn Write, stderr: &'a mut dyn Write) -> Self {
        Self { stdout: BufWriter::new(stdout), stderr, complaints: 0 }
    }

    pub fn write(&mut self, text: impl Display) -> io::Result<()> {
        write!(self.stdout, "{text}")
    }

    pub fn row(&mut self, op: Escaped<'_>, a: impl Display, b: impl Display) -> io::Result<()> {
        writeln!(self.stdout, "{op}\t{a}\t{b}")
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }

    pub fn bad_line(&mut self, number: u64, cause: &str) {
        self.complain(format_args!("line {number}: {}", Escaped::message(cause)));
    }

    pub fn complain(&mut self, message: fmt::Arguments<'_>) {
        self.complaints += 1;
        // With standard error closed, the exit status is all that is left to say it.
        let _ = self.stderr.write_all(format!("{message}\n").as_bytes());
    }

    pub fn complaints(&self) -> u64 {
        self.complaints
    }
}

/// Text from the input, shown so that it can neither forge a row nor steer a terminal.
pub struct Escaped<'a> {
    text: &'a str,
    is_id: bool,
}

impl<'a> Escaped<'a> {
    /// Escapes backslashes too, so that no two ids print alike.
    pub fn id(text: &'a str) -> Self {
        Self { text, is_id: true }
    }

    pub fn message(text: &'a str) -> Self {
        Self { text, is_id: false }
    }
}

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.chars().try_for_each(|c| {
            let breaks_or_reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || breaks_or_reorders || (self.is_id && c == '\\') {
                c.escape_default().fmt(f)
            } else {
                c.fmt(f)
            }
        })
    }
}

pub async fn states<J: Standard>(
    tracker: &Tracker<J, AnyStore>,
    output: &mut Output<'_>,
) -> Result<(), BoxError> {
    for_each_operation(tracker, output, |op, output| {
        output.row(Escaped::id(op.id()), op.state(), op.attempt())
    })
    .await
}

pub async fn summary<J: Standard>(
    tracker: &Tracker<J, AnyStore>,
    outcomes: &Outcomes,
    output: &mut Output<'_>,
) -> Result<(), BoxError> {
    let mut states = HashMap::<State, u64>::new();
    let mut longest: Option<Snapshot<J>> = None;
    for_each_operation(tracker, output, |op, _| {
        *states.entry(op.state()).or_default() += 1;
        if longest.as_ref().is_none_or(|longest| op.entry_count() > longest.entry_count()) {
            longest = Some(op.clone());
        }
        Ok(())
    })
    .await?;

    let outcomes: Vec<_> = outcomes.iter().map(|(name, count)| (*name, *count)).collect();
    table("Reports", &outcomes, output)?;
    output.write("\n")?;
    let counted = |state: State| Some((state.name(), *states.get(&state)?));
    table("Operations", &State::all().filter_map(counted).collect::<Vec<_>>(), output)?;

    if let Some(longest) = longest {
        let mut op = tracker.get_with_history(longest.id()).await?;
        op.cap_history(TIMELINE);
        output.write(format_args!("\nThe longest history:\n{}\n", op.to_string().trim_end()))?;
    }
    Ok(())
}

fn table(title: &str, rows: &[(&str, u64)], output: &mut Output<'_>) -> io::Result<()> {
    let total: u64 = rows.iter().map(|(_, count)| count).sum();
    output.write(format_args!("{title:<20}{total:>9}\n"))?;
    rows.iter().try_for_each(|(name, count)| output.write(format_args!("  {name:<18}{count:>9}\n")))
}

/// Visits the store's operations in the order of their ids, and names any that cannot be read.
async fn for_each_operation<J: Standard>(
    tracker: &Tracker<J, AnyStore>,
    output: &mut Output<'_>,
    mut visit: impl FnMut(&Snapshot<J>, &mut Output<'_>) -> io::Result<()>,
) -> Result<(), BoxError> {
    // A search goes by the time of creation, so the ids are gathered and sorted first.
    let (mut ids, mut after) = (Vec::new(), None);
    loop {
        let page = tracker.search(&Search::oldest(), after.as_deref(), PAGE).await?;
        let (operations, unreadable, next) = page.into_parts();
        ids.extend(operations.iter().map(|op| op.id().to_owned()));
        ids.extend(unreadable.into_iter().map(|(id, _)| id));
        after = next;
        if after.is_none() {
            break;
        }
    }
    ids.sort_unstable();
    for page in ids.chunks(PAGE) {
        for read in tracker.get_many(page).await? {
            match read {
                Ok(op) => visit(&op, output)?,
                Err(error) => output
                    .complain(format_args!("replay: {}", Escaped::message(&error.to_string()))),
            }
        }
    }
    Ok(())
}
