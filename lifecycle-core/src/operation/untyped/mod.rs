//! One operation with its job's type left out: what every handle points to, and a tracker keeps.
//!
//! It joins the engine to the rules of its machine, and sends each question to the right one.

#[cfg(feature = "tracker")]
mod baseline;
mod bytes;
mod command;
mod effect;
mod entry;
#[cfg(feature = "tracker")]
mod family;
#[cfg(feature = "metrics")]
mod outcomes;
#[cfg(feature = "tracker")]
mod recovery;
#[cfg(feature = "tracker")]
mod reopen;
#[cfg(feature = "tracker")]
mod sighting;

use alloc::{boxed::Box, vec::Vec};
use core::{marker::PhantomData, mem};

#[cfg(feature = "tracker")]
pub(crate) use baseline::Baseline;
pub(crate) use effect::EffectAnswer;
pub(crate) use entry::EntryView;
#[cfg(feature = "metrics")]
pub(crate) use outcomes::OutcomeCounts;

use crate::{
    Action, By, Cause, Children, EffectRecord, Error, State, Timestamp,
    engine::{Engine, Origin},
    machine::{Tag, descriptor::Descriptor},
    rules::{
        deadline::Deadline,
        effects::Ledger,
        family::ParentLink,
        own::{OwnData, OwnEditor, OwnView},
        standard::{Fence, StandardData, StandardEditor, StandardView},
    },
};

/// An operation of any job type, on any machine.
#[derive(Clone, Debug)]
pub(crate) struct Untyped {
    engine: Engine,
    /// Always `None` on an own machine.
    standard: Option<Box<StandardData>>,
    /// Always `None` on the standard machine.
    own: Option<Box<OwnData>>,
    parent: Option<Box<ParentLink>>,
    /// The attempt that the last of its parent's reruns to reach it began, or 0.
    reopened_for: u32,
    /// How its children stood, if a tracker counted them when it read it. It is not stored.
    children: Option<Box<Children>>,
    /// The time for verbs that name none, while a tracker is updating it.
    clock: Option<Timestamp>,
    fence: Fence,
    #[cfg(feature = "tracker")]
    baseline: Baseline,
    #[cfg(feature = "metrics")]
    outcomes: OutcomeCounts,
}

/// Proof that a job has the standard machine: `PhantomData::<J::State>` has this type only then.
type IsStandard = PhantomData<State>;

/// One machine's rules or the other's, to read or to change.
pub(crate) enum RuleSet<Standard, Own> {
    Standard(Standard),
    Own(Own),
}

impl Untyped {
    #[inline]
    fn new(engine: Engine) -> Box<Self> {
        Box::new(Self {
            engine,
            standard: None,
            own: None,
            parent: None,
            reopened_for: 0,
            children: None,
            clock: None,
            fence: Fence::None,
            #[cfg(feature = "tracker")]
            baseline: Baseline::default(),
            #[cfg(feature = "metrics")]
            outcomes: OutcomeCounts::default(),
        })
    }

    /// Accepts an operation, or imports it in the state given.
    pub fn create(
        descriptor: Descriptor,
        id: &str,
        job: Vec<u8>,
        imported: Option<Tag>,
        origin: &Origin<'_>,
    ) -> Result<Box<Self>, Error> {
        Ok(Self::new(Engine::create(descriptor, id, job, imported, origin)?))
    }

    #[inline]
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// For the changes that no machine's rules bear on.
    #[inline]
    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }

    #[inline]
    fn is_standard(&self) -> bool {
        self.engine.machine().is_standard()
    }

    /// The standard rules' view of it, unless its machine is the application's own.
    #[inline]
    pub fn standard(&self) -> Option<StandardView<'_>> {
        self.is_standard().then(|| self.as_standard(PhantomData))
    }

    #[inline]
    fn standard_mut(&mut self) -> Option<StandardEditor<'_>> {
        self.is_standard().then(|| self.as_standard_mut(PhantomData))
    }

    #[inline]
    pub fn as_standard(&self, _: IsStandard) -> StandardView<'_> {
        StandardView::new(&self.engine, self.standard.as_deref())
    }

    #[inline]
    pub fn as_standard_mut(&mut self, _: IsStandard) -> StandardEditor<'_> {
        StandardEditor::new(&mut self.engine, &mut self.standard, self.fence)
    }

    pub fn own(&self) -> Option<OwnView<'_>> {
        (!self.is_standard()).then(|| OwnView::new(&self.engine, self.own.as_deref()))
    }

    #[inline]
    pub fn rules(&self) -> RuleSet<StandardView<'_>, OwnView<'_>> {
        match self.standard() {
            Some(standard) => RuleSet::Standard(standard),
            None => RuleSet::Own(OwnView::new(&self.engine, self.own.as_deref())),
        }
    }

    #[inline]
    fn rules_mut(&mut self) -> RuleSet<StandardEditor<'_>, OwnEditor<'_>> {
        if self.is_standard() {
            RuleSet::Standard(self.as_standard_mut(PhantomData))
        } else {
            RuleSet::Own(self.as_own_mut())
        }
    }

    /// For a caller whose job's type shows that the machine is the application's own.
    pub fn as_own_mut(&mut self) -> OwnEditor<'_> {
        OwnEditor::new(&mut self.engine, &mut self.own)
    }

    /// Checks who acts, and gives them the time of the update that they are part of.
    #[inline(always)]
    pub fn origin<'b>(&self, by: &'b By<'_>) -> Result<Origin<'b>, Error> {
        by.resolve(self.clock)
    }

    #[cfg(feature = "tracker")]
    pub fn set_clock(&mut self, now: Option<Timestamp>) {
        self.clock = now;
    }

    /// The version that its store has; 0 if it is in none.
    pub fn version(&self) -> u64 {
        #[cfg(feature = "tracker")]
        return self.baseline.version;
        #[cfg(not(feature = "tracker"))]
        0
    }

    pub fn replace_fence(&mut self, fence: Fence) -> Fence {
        mem::replace(&mut self.fence, fence)
    }

    #[inline]
    pub fn is_final(&self) -> bool {
        self.standard().map_or_else(|| self.engine.is_final(), StandardView::is_final)
    }

    #[inline]
    pub fn parent(&self) -> Option<&ParentLink> {
        self.parent.as_deref()
    }

    pub fn children(&self) -> Option<&Children> {
        self.children.as_deref()
    }

    pub fn cause(&self) -> Option<Cause> {
        self.standard()?.cause()
    }

    pub fn ledger(&self) -> &Ledger {
        match self.rules() {
            RuleSet::Standard(standard) => standard.ledger(),
            RuleSet::Own(own) => own.ledger(),
        }
    }

    /// The effects that are in doubt at `now`.
    pub fn effects_in_doubt(&self, now: Timestamp) -> Vec<&EffectRecord> {
        match self.rules() {
            RuleSet::Standard(standard) => standard.effects_in_doubt(now).collect(),
            RuleSet::Own(own) => own.in_doubt(now).into_iter().collect(),
        }
    }

    /// The effects that succeeded, if the operation has nevertheless ended badly.
    pub fn effects_left_standing(&self) -> impl Iterator<Item = &EffectRecord> {
        let has_ended_badly = self.engine.machine().is_bad_ending(self.engine.state());
        let is_undo = |name: &str| self.standard().is_some_and(|it| it.is_undo(name));
        self.ledger().successes().filter(move |it| has_ended_badly && !is_undo(it.name()))
    }

    /// Whether an effect is under way or in doubt, or has still to be undone after a bad ending.
    #[cfg(feature = "tracker")]
    pub fn has_unsettled_effects(&self) -> bool {
        self.ledger().unsettled().is_some()
            || self.standard().is_some_and(StandardView::has_undo_in_prospect)
    }

    /// Whether it is open, and a sweep has flagged a deadline that it missed.
    #[cfg(feature = "tracker")]
    pub fn is_flagged(&self) -> bool {
        let has_flag = match self.rules() {
            RuleSet::Standard(standard) => standard.has_flag(),
            RuleSet::Own(own) => own.has_flag(),
        };
        has_flag && !self.engine.has_ended()
    }

    /// When a sweep next has something to do.
    pub fn due_at(&self) -> Option<Timestamp> {
        match self.rules() {
            RuleSet::Standard(standard) => standard.due_at(),
            RuleSet::Own(own) => own.due_at(),
        }
    }

    /// The deadlines that have passed, whether or not they have been flagged.
    pub fn missed_deadlines(&self, now: Timestamp) -> impl Iterator<Item = Deadline> {
        let standard = self.standard().into_iter().flat_map(move |it| it.missed_deadlines(now));
        standard.chain(self.own().and_then(OwnView::deadline).filter(|(_, due)| *due <= now))
    }

    /// The latest time that a deadline counts from, if it is still to come: some clock is wrong.
    pub fn future_date(&self, now: Timestamp) -> Option<Timestamp> {
        match self.rules() {
            RuleSet::Standard(standard) => standard.future_date(now),
            RuleSet::Own(own) => own.future_date(now),
        }
    }

    /// The commands that its state allows, whatever the time.
    pub fn allowed(&self) -> impl Iterator<Item = Action> {
        let standard = self.standard().into_iter().flat_map(|it| it.allowed(self.fence));
        #[cfg(feature = "tracker")]
        let standard = standard.filter(|it| *it != Action::Retry || !self.would_break_again());
        standard.chain(self.own().into_iter().flat_map(OwnView::allowed))
    }
}
