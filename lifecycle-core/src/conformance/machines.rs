//! The checks of state tags, and that a kind has one sort of machine.

use alloc::{vec, vec::Vec};

use super::{
    failure::{Checked, same},
    sandbox::{self, Kind},
};
use crate::{
    ErrorKind, Machine, State, States,
    machine::{Row, own_machine},
    store::{Commit, Query},
};

type Sandbox<'a> = sandbox::Sandbox<'a, dyn Query + 'a>;

/// A state's tag and name, and whether it is terminal.
type Columns = (u8, &'static str, bool);

/// Both machines have this state.
const ACCEPTED: Columns = (0, "accepted", false);
const RUNNING: Columns = (2, "running", false);
/// The own machine's ending, which has the tag of the standard `running`.
const SHIPPED: Columns = (2, "shipped", true);
const PACKED: Columns = (9, "packed", false);

const STANDARD: &Machine = State::MACHINE;
static OWN: Machine = own_machine("Parcel", &[row(ACCEPTED), row(SHIPPED), row(PACKED)]);

const fn row((tag, name, terminal): Columns) -> Row {
    let initial = tag == 0;
    Row { name, tag, aliases: &[], initial, terminal, forward: &[], back: &[], retry: &[] }
}

impl Kind {
    /// A step that names no machine, as those of the first release do.
    fn in_state(self, id: &str, version: u64, state: Columns) -> Commit {
        self.step_with(id, version, |write| {
            let columns = &mut write.projection;
            (columns.state_tag, columns.state, columns.ended) = state;
        })
    }
}

impl Sandbox<'_> {
    async fn expect_wrong_kind(&self, what: &str, commits: impl Into<Vec<Commit>>) -> Checked {
        let answer = self.store.commit(commits.into()).await.map_err(|error| error.kind());
        same(what, answer, Err(ErrorKind::WrongKind))
    }

    async fn expect_tags(&self, tags: &[u8]) -> Checked {
        same("the tags in use", self.store.state_tags(self.kind.0).await?, tags)
    }
}

pub(super) async fn tags_in_use_are_listed(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    let tagged = |id, version, tag| kind.in_state(id, version, (tag, "any", false));
    at.write([at.neighbour("a").kind.in_state("a", 1, PACKED)]).await?;
    at.expect_tags(&[]).await?;
    at.write([tagged("a", 1, 255), tagged("b", 1, 0), tagged("c", 1, 7), tagged("d", 1, 7)])
        .await?;
    at.expect_tags(&[0, 7, 255]).await?;
    at.write([kind.purge("a", 2), tagged("b", 2, 128), kind.purge("c", 2)]).await?;
    at.expect_tags(&[7, 128]).await
}

pub(super) async fn the_second_sort_of_machine_is_refused(at: Sandbox<'_>) -> Checked {
    for (suffix, first, second) in [("a", STANDARD, &OWN), ("b", &OWN, STANDARD)] {
        let (at, bystander) = (at.neighbour(suffix), at.neighbour("c"));
        let kind = at.kind;
        // Either machine could have written this row, so only a record of the kind can tell.
        at.write([kind.step("a", 1).on_machine(first)]).await?;
        let commits = [kind.step("b", 1), kind.step("a", 1), kind.step("a", 2), kind.purge("a", 2)];
        for commit in commits.map(|commit| commit.on_machine(second)) {
            at.expect_wrong_kind("a commit of the second sort", [commit.clone()]).await?;
            at.expect_wrong_kind("a batch with one", [bystander.kind.step("a", 1), commit]).await?;
        }
        bystander.expect_steps("a", 0).await?;
        at.expect_steps("a", 1).await?;
        at.expect_steps("b", 0).await?;
        at.write([kind.step("a", 2).on_machine(first), kind.step("b", 1).on_machine(first)])
            .await?;
    }
    Ok(())
}

pub(super) async fn rows_of_the_first_release_show_their_sort(at: Sandbox<'_>) -> Checked {
    let cases = [
        ("a", vec![ACCEPTED, RUNNING], STANDARD, &OWN),
        ("b", vec![ACCEPTED, SHIPPED], &OWN, STANDARD),
    ];
    for (suffix, states, first, second) in cases {
        let at = at.neighbour(suffix);
        let kind = at.kind;
        for (id, state) in ["a", "b"].into_iter().zip(states) {
            at.write([kind.in_state(id, 1, state)]).await?;
        }
        for commit in [kind.step("new", 1), kind.step("a", 2), kind.purge("b", 2)] {
            at.expect_wrong_kind("a commit of the other sort", [commit.on_machine(second)]).await?;
        }
        at.write([kind.step("a", 2).on_machine(first)]).await?;
    }
    // An own machine's rows may all look standard, and it must still be able to go on.
    at.write([at.kind.in_state("a", 1, ACCEPTED)]).await?;
    at.write([at.kind.in_state("a", 2, SHIPPED).on_machine(&OWN)]).await
}

pub(super) async fn open_work_of_the_other_sort_is_not_purged(at: Sandbox<'_>) -> Checked {
    let kind = at.kind;
    at.write([kind.in_state("shipped", 1, SHIPPED).on_machine(&OWN)]).await?;
    at.write([kind.in_state("running", 1, RUNNING)]).await?;
    let purge = |id| kind.purge(id, 2).on_machine(&OWN);
    at.expect_wrong_kind("a purge of running work", [purge("running")]).await?;
    at.expect_wrong_kind("a batch with one", [purge("shipped"), purge("running")]).await?;
    at.expect_steps("running", 1).await?;
    at.write([purge("shipped")]).await
}
