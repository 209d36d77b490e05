//! An operation as a child and as a parent, in a store.

use alloc::{boxed::Box, vec::Vec};

use super::{Baseline, RuleSet, Untyped};
use crate::{
    Action, Children, Error, PauseReason, State, States,
    base::wire::{Part, Reader, Wire, open},
    engine::{Engine, Origin, Values},
    machine::descriptor::{Descriptor, Policy},
    rules::{
        family::{ParentLink, Standing},
        standard::{Halt, PARENTAL_SECTIONS, StandardView, Verdict},
    },
};

impl Untyped {
    pub fn set_parent(&mut self, link: ParentLink) {
        self.parent = Some(link.into());
    }

    /// Has it count in this round of its parent's, unless it does or has succeeded, and says whether
    /// it moved.
    pub fn move_to_round(&mut self, round: u64) -> bool {
        let moves =
            |link: &&ParentLink| link.round < round && self.standing() != Standing::Succeeded;
        let Some(link) = self.parent().filter(moves).cloned() else { return false };
        self.set_parent(ParentLink { round, ..link });
        self.engine.touch();
        true
    }

    /// Has its next join reopen the failed and canceled children, if it is starting over after an undo.
    pub fn reopen_children_if_redoing(&mut self, actor: &str) {
        self.standard_mut().into_iter().for_each(|mut it| it.reopen_children_if_redoing(actor));
    }

    pub fn set_children(&mut self, children: Option<Children>) {
        self.children = children.map(Box::new);
    }

    /// Whether its children, as they were counted, would fail a retry at once.
    pub(super) fn would_break_again(&self) -> bool {
        let counted = self.standard().zip(self.children());
        counted.is_some_and(|(parent, children)| parent.would_break_again(children.census()))
    }

    /// How it counts for a parent.
    pub fn standing(&self) -> Standing {
        let rules = self.engine.machine().rules(self.engine.state());
        let awaited = self.standard().and_then(StandardView::pause_reason);
        match self.standard().map(StandardView::state) {
            Some(State::Unknown) => Standing::Unknown,
            _ if awaited == Some(PauseReason::HumanInput) => Standing::Waiting,
            _ if !self.engine.has_ended() => Standing::Open,
            Some(State::Completed) => Standing::Succeeded,
            Some(State::Canceled) => Standing::Canceled,
            _ if rules.success => Standing::Succeeded,
            _ if rules.canceled => Standing::Canceled,
            _ if self.is_final() => Standing::FailedForGood,
            _ => Standing::Failed,
        }
    }

    pub fn is_parent(&self) -> bool {
        self.standard().is_some_and(StandardView::is_parent)
    }

    /// Whether it has a join to decide, or a halt or a rerun to pass on.
    pub fn needs_tending(&self) -> bool {
        self.standard().is_some_and(StandardView::needs_tending)
    }

    /// If it is a child, its standing and whether it is a parent too: what its `Membership` row
    /// holds.
    pub fn place_in_family(&self) -> Option<(Standing, bool)> {
        self.parent.as_ref().map(|_| (self.standing(), self.is_parent()))
    }

    /// The halt that has still to reach some of its children.
    pub fn untold_halt(&self) -> Option<Halt> {
        self.standard()?.untold_halt().map(|(halt, _)| halt)
    }

    /// Whether an entry with this action has been added since it was read.
    pub fn has_done(&self, action: Action, read_at: Baseline) -> bool {
        self.engine.entries().any(|added| added.number > read_at.entries && added.action == action)
    }

    /// Whether `parent` is its parent. A row outlasts its child, whose id another may have taken.
    pub fn is_child_of(&self, parent: StandardView<'_>) -> bool {
        let parent = parent.engine();
        self.parent().is_some_and(|link| link.kind == parent.kind() && link.id == parent.id())
    }

    /// Whether it counts in the join that `parent` is at, or comes to next.
    pub fn counts_for(&self, parent: StandardView<'_>) -> bool {
        self.is_child_of(parent) && self.parent().is_some_and(|link| link.round == parent.round())
    }

    /// Takes an ancestor's request to stop. It passes no guard, since nobody could be told of a refusal.
    pub fn call_off(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        match self.rules_mut() {
            RuleSet::Standard(mut standard) => standard.call_off(origin),
            RuleSet::Own(mut own) => own.call_off(origin),
        }
    }

    pub fn admit_children(&mut self, count: u64, are_detached: bool) -> Result<(), Error> {
        self.standard_mut().map_or(Ok(()), |mut parent| parent.admit_children(count, are_detached))
    }

    /// `culprit` is the kind and id of a child to name if the join is broken.
    pub fn end_join(
        &mut self,
        verdict: Verdict,
        culprit: Option<(&str, &str)>,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        let ended = self.standard_mut().map(|mut it| it.end_join(verdict, culprit, origin));
        ended.transpose().map(drop)
    }

    pub fn note_told(&mut self, halt: Halt) {
        self.standard_mut().into_iter().for_each(|mut parent| parent.note_told(halt));
    }

    /// Reads only what a descendant needs of an ancestor's head. That takes no blob, and no
    /// knowledge of the ancestor's job type beyond its `policy`, if that is known.
    pub fn ancestor(
        id: &str,
        head: &[u8],
        policy: Option<&'static Policy>,
    ) -> Result<Box<Self>, Error> {
        let descriptor = Descriptor {
            kind: "ancestor",
            machine: State::MACHINE,
            policy: policy.unwrap_or(&Policy::NONE),
            check_job: |_| Ok(()),
        };
        let mut input = open(Part::Head, head)?;
        let engine = Engine::take_head(&mut input, descriptor, id, Values::default())?;
        let mut sections = Vec::new();
        for tag in [ParentLink::SECTION].into_iter().chain(PARENTAL_SECTIONS) {
            input.find_section(tag).into_iter().for_each(|body| (tag, body.0).put(&mut sections));
        }
        Self::with_machine_sections(engine, Reader(&sections))
    }
}
