//! Writes commits. Each statement is atomic by itself, and none raises on a lost race.

mod batch;
mod single;

use lifecycle_core::{
    Error, ErrorKind,
    store::{Commit, Committed},
};

use self::single::Single;
use crate::{
    column::get,
    fault::Access,
    kinds,
    link::{Atomic, Inside, Link},
};

/// A batch is cut into statements of about this many bytes. The server takes no message of a
/// gigabyte, and holds several copies of one that it takes.
const STATEMENT_BYTES: usize = 32 << 20;

pub(crate) async fn commit<L: Link>(
    link: L,
    commits: Vec<Commit>,
) -> Result<Vec<Committed>, Error> {
    let answers = write(&link, commits).await?;
    link.end_reservation().await?;
    Ok(answers)
}

/// Whether a worker made it without reading first.
fn is_guess(commit: &Commit) -> bool {
    commit.expected_head().is_some() && commit.write().is_some()
}

async fn write<L: Link>(link: L, commits: Vec<Commit>) -> Result<Vec<Committed>, Error> {
    // A worker that skipped the read has dated its write by a guess. It is to read, and decide again.
    let is_misdated = commits.iter().any(is_guess) && link.server().clock.is_in_doubt();
    link.keep_time().await?;
    if is_misdated {
        return Ok(vec![Committed::Conflict; commits.len()]);
    }
    kinds::admit(&link, &commits).await?;

    if let [commit] = &*commits
        && let Some(single) = Single::of(commit)
    {
        let rows = link.run(L::WRITE, || single.statement()).await?;
        return Ok(vec![if rows.is_empty() { Committed::Conflict } else { Committed::Written }]);
    }

    // Every host locks rows in this order, so overlapping batches cannot deadlock.
    let mut sorted: Vec<&Commit> = commits.iter().collect();
    sorted.sort_unstable_by_key(|commit| key(commit));

    let mut rows = Vec::new();
    let mut rest = &*sorted;
    while !rest.is_empty() {
        let part;
        (part, rest) = rest.split_at(fitting(rest));
        match link.run(L::WRITE, || batch::statement(part)).await {
            Ok(written) => rows.extend(written),
            Err(error) if L::WRITE == Access::Commit && !rows.is_empty() => {
                return Err(after_commit(error, "only part of the batch was written"));
            }
            Err(error) => return Err(error),
        }
    }

    let written = rows.iter().map(|row| Ok((get(row, 0)?, get(row, 1)?)));
    let mut written = match written.collect::<Result<Vec<(&str, &str)>, Error>>() {
        Err(error) if L::WRITE == Access::Commit => {
            return Err(after_commit(error, "the answer to the batch cannot be read"));
        }
        written => written?,
    };
    written.sort_unstable();
    let answer = |commit| match written.binary_search(&key(commit)) {
        Ok(_) => Committed::Written,
        Err(_) => Committed::Conflict,
    };
    Ok(commits.iter().map(answer).collect())
}

pub(crate) async fn commit_together(
    link: impl Link,
    commits: Vec<Commit>,
) -> Result<Committed, Error> {
    // Record the kinds before the transaction, so that the record can be cached and a conflict does
    // not roll it back.
    kinds::admit(&link, &commits).await?;
    link.atomically(Together(commits)).await
}

/// Commits of which all apply or none.
struct Together(Vec<Commit>);

impl Atomic for Together {
    async fn run(self, link: Inside<'_>) -> Result<Committed, Error> {
        let answers = commit(link, self.0).await?;
        Ok(if answers.contains(&Committed::Conflict) {
            Committed::Conflict
        } else {
            Committed::Written
        })
    }
}

fn changes_blobs_or_children(commit: &Commit) -> bool {
    changes_blobs(commit)
        || commit.write().is_some_and(|it| it.membership().is_some() || it.recount().is_some())
}

fn changes_blobs(commit: &Commit) -> bool {
    commit.write().is_some_and(|it| !it.added_blobs().is_empty() || !it.dropped_blobs().is_empty())
}

fn key(commit: &Commit) -> (&str, &str) {
    (commit.kind(), commit.id())
}

/// How many of these go into the next statement: at least one.
fn fitting(commits: &[&Commit]) -> usize {
    let mut bytes = 0;
    let has_room = |commit: &&&Commit| {
        let has_room = bytes < STATEMENT_BYTES;
        bytes += size(commit);
        has_room
    };
    commits.iter().take_while(has_room).count()
}

fn size(commit: &Commit) -> usize {
    let id = commit.id().len();
    id + commit.expected_head().map_or(0, <[u8]>::len)
        + commit.write().map_or(0, |write| {
            let log = write.log().iter().map(|row| id + row.actor().len() + row.bytes().len());
            let references = write.references().iter().map(|(n, v)| id + n.len() + v.len());
            let blobs = write.added_blobs().iter().map(|(_, bytes)| id + bytes.len());
            write.head().len()
                + write.values().map_or(0, <[u8]>::len)
                + log.chain(references).chain(blobs).sum::<usize>()
        })
}

/// "Nothing was written" is untrue once a statement of the batch has committed.
fn after_commit(error: Error, finding: &str) -> Error {
    let ErrorKind::Store(fault) = error.kind() else { return error };
    let cause = std::error::Error::source(&error).map(ToString::to_string).unwrap_or_default();
    Error::maybe_committed(fault, format!("{finding}: {cause}"))
}
