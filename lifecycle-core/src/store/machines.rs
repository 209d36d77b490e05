//! Keeps a standard job and a job on an own machine from sharing a kind. Each would take the
//! other's state tags for its own, and could purge live work as ended.

use super::Commit;
use crate::{Error, Machine, State, States, base::error::error, machine::Tag};

/// Whether a job follows the standard lifecycle or a machine of its own.
///
/// The two give different meanings to the same state tags, so a job of one sort could purge the
/// other's live work as ended. [`Commit::machine_sort`] says how a store keeps them from sharing a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MachineSort {
    /// The standard lifecycle.
    Standard,
    /// States that the application declared.
    Own,
}

impl MachineSort {
    /// The stable name to store it as: `standard` or `own`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Own => "own",
        }
    }

    /// The sort with this [name](Self::name), if any.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Standard, Self::Own].into_iter().find(|sort| sort.name() == name)
    }
}

impl Commit {
    /// The sort of machine that the job follows. A commit that names none is never refused for it,
    /// and records nothing.
    ///
    /// To keep the sorts apart, a store records one for each kind:
    ///
    /// - Before it compares versions, it reads the kind's record. If that is absent or differs from
    ///   this sort, it calls [`check_kind`](Self::check_kind) and then records this sort. It may
    ///   cache a record that has been committed.
    /// - Before a purge that would apply, it calls [`check_purge`](Self::check_purge).
    ///
    /// An error from either check fails the whole call to [`commit`](super::Store::commit), with
    /// nothing written.
    pub fn machine_sort(&self) -> Option<MachineSort> {
        Some(if self.machine?.is_standard() { MachineSort::Standard } else { MachineSort::Own })
    }

    /// Checks that the kind may be recorded as this commit's [sort](Self::machine_sort).
    ///
    /// `samples` has the ([tag](super::Projection::state_tag), [name](super::Projection::state),
    /// [ended](super::Projection::has_ended)) columns of one stored operation for each [tag in
    /// use](super::Query::state_tags). The first release recorded no sort, so for a kind that it
    /// wrote the sort is inferred from these. A kind with no operations is free, whatever was
    /// recorded.
    ///
    /// # Errors
    ///
    /// [`WrongKind`](crate::ErrorKind::WrongKind) if the kind belongs to the other sort.
    pub fn check_kind(
        &self,
        recorded: Option<MachineSort>,
        samples: &[(u8, impl AsRef<str>, bool)],
    ) -> Result<(), Error> {
        if samples.is_empty() {
            return Ok(());
        }
        let shows = |sort: &MachineSort| {
            let mut rows = samples.iter();
            rows.any(|(tag, name, ended)| self.author(*tag, name.as_ref(), *ended) == Some(*sort))
        };
        // An own machine may have states that look standard, so look first for a row that only an
        // own machine could have written.
        let shown = || [MachineSort::Own, MachineSort::Standard].into_iter().find(shows);
        self.yield_to(recorded.or_else(shown))
    }

    /// Checks that a purge may remove the stored operation that has these columns. The first
    /// release let both sorts write to one kind, so a row may be of another sort than the kind's
    /// record says.
    ///
    /// # Errors
    ///
    /// [`WrongKind`](crate::ErrorKind::WrongKind) if it is open work of the other sort.
    pub fn check_purge(&self, state_tag: u8, state: &str, has_ended: bool) -> Result<(), Error> {
        self.yield_to(self.author(state_tag, state, has_ended).filter(|_| !has_ended))
    }

    /// The sort that wrote a row, unless this commit's own machine and the standard one both could.
    fn author(&self, tag: u8, name: &str, has_ended: bool) -> Option<MachineSort> {
        let could_write = |machine: &Machine| {
            machine.contains(Tag(tag))
                && machine.name_of(Tag(tag)).eq_ignore_ascii_case(name)
                && machine.is_terminal(Tag(tag)) == has_ended
        };
        if !could_write(State::MACHINE) || State::MACHINE.name_of(Tag(tag)) != name {
            return Some(MachineSort::Own);
        }
        (!could_write(self.machine?)).then_some(MachineSort::Standard)
    }

    /// Refuses this commit if `owner` is known, and is the other sort.
    fn yield_to(&self, owner: Option<MachineSort>) -> Result<(), Error> {
        match owner.zip(self.machine_sort()) {
            Some((owner, mine)) if owner != mine => Err(Error::wrong_kind(self.kind, owner)),
            _ => Ok(()),
        }
    }
}

impl Error {
    /// For a store to refuse a commit because `kind` holds operations of the `owner` sort of
    /// machine, and the commit is [for the other](Commit::machine_sort).
    pub fn wrong_kind(kind: &str, owner: MachineSort) -> Self {
        let owner = match owner {
            MachineSort::Standard => "the standard lifecycle",
            MachineSort::Own => "an own machine",
        };
        error!(
            WrongKind,
            "the kind {kind:?} holds operations that follow {owner}, and this job does not; \
             give it a kind of its own"
        )
    }
}
