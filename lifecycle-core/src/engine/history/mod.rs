//! An operation's entries, and what they add up to. Nothing here decides what may be appended.

mod entry;
mod log;
mod our_moves;
mod summary;

use alloc::{boxed::Box, sync::Arc, vec::Vec};

use self::{log::Log, summary::Cursor};
use crate::{
    base::wire::{Read, Reader, Wire, ensure},
    machine::Machine,
};
pub(crate) use entry::{Detail, EntryData, EntryRef, Substate};
pub(crate) use our_moves::{OurMove, OurMoves};
pub(crate) use summary::Summary;

/// The summary of all entries, and the packed bytes of those that are in memory.
#[derive(Clone, Debug)]
pub(crate) struct History {
    summary: Summary,
    our_moves: OurMoves,
    /// The summary of the entries before `log`, if `log` does not hold them all.
    base: Option<Box<Summary>>,
    log: Log,
    /// Runs of entries before `log` that are still in memory, each with the cursor that it starts
    /// at. Only an operation from a store has any, between its read and its write.
    shared: Option<Arc<[SharedRun]>>,
}

type SharedRun = Arc<(Cursor, Log)>;

impl History {
    /// A history with no entry yet. The first that is appended is the creation.
    pub fn new() -> Self {
        let (our_moves, log) = (OurMoves::default(), Log::default());
        Self { summary: Summary::START, our_moves, base: None, log, shared: None }
    }

    #[inline]
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    #[inline]
    pub fn our_moves(&self) -> &OurMoves {
        &self.our_moves
    }

    /// Restores what was stored because it could not be worked out.
    pub fn set_our_moves(&mut self, stored: OurMoves) {
        self.our_moves = stored;
    }

    /// Our moves, unless a reader of [`put_entries`](Self::put_entries) would work them out.
    pub fn our_moves_beyond_log(&self, machine: &'static Machine) -> Option<OurMoves> {
        let base = self.base.as_deref()?;
        let (mut derived, mut attempt) = (OurMoves::implied_by(base, machine), base.attempt());
        for entry in self.log.entries(base.cursor, machine) {
            derived.follow(&entry, core::mem::replace(&mut attempt, entry.attempt), machine);
        }
        Some(self.our_moves).filter(|ours| *ours != derived)
    }

    /// Adds an entry, and fills in its place.
    #[inline]
    pub fn append(&mut self, entry: &mut EntryRef<'_>, machine: &Machine) {
        self.log.push(entry, &self.summary.cursor);
        let attempt = self.summary.attempt();
        self.summary.advance(entry, machine);
        self.our_moves.follow(entry, attempt, machine);
    }

    /// The entries that are in memory.
    pub fn entries(&self, machine: &'static Machine) -> impl Iterator<Item = EntryRef<'_>> + Clone {
        let runs = self.shared.iter().flat_map(|runs| runs.iter()).map(|run| (run.0, &run.1));
        runs.chain([(self.start_of_log(), &self.log)])
            .flat_map(move |(start, log)| log.entries(start, machine))
    }

    fn start_of_log(&self) -> Cursor {
        self.base.as_ref().map_or(Cursor::START, |base| base.cursor)
    }

    /// How many entries come before those in memory.
    pub fn dropped(&self) -> u64 {
        self.base.as_ref().map_or(0, |base| base.last_entry())
    }

    /// Drops all but the last `keep` entries from memory.
    pub fn cap(&mut self, keep: u64, machine: &'static Machine) {
        let last_dropped = self.summary.last_entry().saturating_sub(keep);
        let mut base = self.base.as_deref().cloned().unwrap_or(Summary::START);
        let (mut log, mut cursor) = (Log::default(), base.cursor);
        for mut entry in self.log.entries(cursor, machine) {
            if entry.number <= last_dropped {
                base.advance(&mut entry, machine);
            } else {
                log.push(&entry, &cursor);
            }
            cursor.pass(&mut entry, machine);
        }
        (self.log, self.shared) = (log, None);
        self.base = (base.last_entry() > 0).then(|| Box::new(base));
    }

    /// Roughly how many bytes [`put_entries`](Self::put_entries) writes.
    pub fn size(&self) -> usize {
        self.log.as_bytes().len()
    }

    /// Writes the entries. Reading them rebuilds the summary, so the two cannot disagree.
    pub fn put_entries(&self, out: &mut Vec<u8>) {
        self.base.is_some().put(out);
        if let Some(base) = &self.base {
            base.put(out);
        }
        self.log.as_bytes().put(out);
    }

    #[inline]
    pub fn take_entries(input: &mut Reader<'_>, machine: &'static Machine) -> Read<Self> {
        let base = input.read::<Option<Summary>>()?.map(Box::new);
        base.as_ref().map_or(Ok(()), |base| base.check(machine))?;
        let mut summary = base.as_deref().cloned().unwrap_or(Summary::START);
        let mut our_moves = OurMoves::implied_by(&summary, machine);
        let log = Log::read(input.read()?, &mut summary, &mut our_moves, machine)?;
        ensure(summary.last_entry() > 0, "the history is empty")?;
        Ok(Self { summary, our_moves, base, log, shared: None })
    }
}

/// A store keeps the summary in the head, and each entry in a row of its own.
#[cfg(feature = "tracker")]
impl History {
    /// Reads a summary alone. The log starts empty, and collects the entries that are added.
    pub fn take_summary(input: &mut Reader<'_>, machine: &Machine) -> Read<Self> {
        let summary: Summary = input.read()?;
        summary.check(machine)?;
        let our_moves = OurMoves::implied_by(&summary, machine);
        Ok(Self { base: Some(Box::new(summary.clone())), summary, our_moves, ..Self::new() })
    }

    /// Our moves, unless a reader of the summary would work them out.
    pub fn our_moves_beyond_summary(&self, machine: &Machine) -> Option<OurMoves> {
        Some(self.our_moves).filter(|ours| *ours != OurMoves::implied_by(&self.summary, machine))
    }

    /// Sets a long log aside where copies share it, so that a copy costs the same at any length.
    pub fn share_entries(&mut self) {
        const LONG: usize = 1024;
        if self.size() > LONG {
            let run = Arc::new((self.start_of_log(), core::mem::take(&mut self.log)));
            self.shared = Some(
                self.shared.iter().flat_map(|runs| runs.iter().cloned()).chain([run]).collect(),
            );
            self.base = Some(Box::new(self.summary.clone()));
        }
    }

    /// Gives a summary the entries that led to it. Returns false if they do not add up to this
    /// summary.
    pub fn attach<'a>(
        &mut self,
        entries: impl Iterator<Item = EntryRef<'a>>,
        machine: &Machine,
    ) -> bool {
        let mut rebuilt = Self::new();
        for mut entry in entries {
            let (before, stored_as) = (rebuilt.summary.cursor, entry.number);
            rebuilt.append(&mut entry, machine);
            if entry.number != stored_as || entry.at < before.at || entry.attempt < before.attempt {
                return false;
            }
        }
        (self.log, self.base, self.shared) = (rebuilt.log, None, None);
        self.our_moves = rebuilt.our_moves;
        rebuilt.summary == self.summary
    }
}
