//! Named steps: what a function that starts again from its top has already done.
//!
//! Each step is one value, so that it is written once however many follow. The head only counts them.

use alloc::vec::Vec;

use super::{StandardEditor, StandardView};
use crate::{
    Action, Error, Outcome, State, Timestamp,
    base::{
        error::error,
        limits::{MAX_NAME, MAX_STEPS, check_name},
        named::{Coded, named_enum},
        wire::{Read, Reader, Unreadable, Wire, ensure},
    },
    engine::{APPLIED, Fingerprint, Origin, Slot, Values},
};

named_enum! {
    /// Which method of `Work` a step was made by.
    pub enum StepSort {
        /// `step`
        Function = 0 "function",
        /// `sleep`
        Sleep = 1 "sleep",
        /// `children`
        Children = 2 "children",
        /// `approval`
        Approval = 3 "approval",
        /// `ask`
        Ask = 4 "ask",
    }
}

/// One named step of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step<'a> {
    pub(crate) name: &'a str,
    pub(crate) sort: StepSort,
    pub(crate) is_done: bool,
    /// Its result or, until it is done, what it waits for. Each sort has its own layout.
    pub(crate) body: &'a [u8],
}

impl<'a> Step<'a> {
    /// Its name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// What made it.
    pub fn sort(&self) -> StepSort {
        self.sort
    }

    /// Whether it has its result. Until then the job waits at it.
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.name.len() + self.body.len() + 4);
        (self.name, (self.sort, self.is_done)).put(&mut bytes);
        bytes.extend_from_slice(self.body);
        bytes
    }

    fn at(index: usize, values: &'a Values) -> Read<Self> {
        let stored = values.get(Slot::step(index));
        let mut input = Reader(stored.ok_or(Unreadable::Corrupt("a step is missing"))?);
        let (name, (sort, is_done)) = input.read()?;
        Ok(Self { name, sort, is_done, body: input.0 })
    }
}

/// Finds a step among the values without reading each.
#[derive(Clone, Debug, Default)]
pub(crate) struct StepIndex(Vec<Fingerprint>);

impl StepIndex {
    pub const EMPTY: Self = Self(Vec::new());

    /// What the head stores.
    pub fn count(&self) -> Option<u64> {
        (!self.0.is_empty()).then_some(self.0.len() as u64)
    }

    pub fn of(count: u64, values: &Values) -> Read<Self> {
        ensure(count <= MAX_STEPS as u64, "it has too many steps")?;
        let key = |index| Step::at(index, values).map(|step| key_of(step.name));
        (0..count as usize).map(key).collect::<Read<_>>().map(Self)
    }
}

fn key_of(name: &str) -> Fingerprint {
    Fingerprint::of_data(name.as_bytes())
}

impl<'a> StandardView<'a> {
    /// Its steps, in the order that they were first reached.
    pub fn steps(self) -> impl DoubleEndedIterator<Item = Step<'a>> {
        (0..self.data.steps.0.len()).filter_map(|index| Step::at(index, self.engine.values()).ok())
    }

    /// Whether this attempt was queued for a step's sleep, and has not begun.
    pub fn is_asleep(self) -> bool {
        self.data.asleep_at.is_some()
    }

    /// The step of this name, if it has been reached. It refuses one of another sort.
    pub fn step(self, name: &str, sort: StepSort) -> Result<Option<Step<'a>>, Error> {
        Ok(self.find_step(name, sort)?.map(|(_, step)| step))
    }

    fn find_step(self, name: &str, sort: StepSort) -> Result<Option<(usize, Step<'a>)>, Error> {
        check_name("step's name", name, MAX_NAME)?;
        let (key, keys) = (key_of(name), &self.data.steps.0);
        let found = (keys.iter().enumerate().filter(|(_, known)| **known == key))
            .filter_map(|(index, _)| Some((index, Step::at(index, self.engine.values()).ok()?)))
            .find(|(_, step)| step.name == name);
        match found {
            Some((_, step)) if step.sort != sort => Err(step_changed(name, step.sort, sort)),
            None if keys.len() >= MAX_STEPS => {
                Err(error!(Limit, "an operation has at most {MAX_STEPS} steps"))
            }
            found => Ok(found),
        }
    }
}

pub(crate) fn step_changed(name: &str, known: StepSort, wanted: StepSort) -> Error {
    error!(
        StepChanged,
        "step {name:?} is of the sort `{known}`, not `{wanted}`; another step needs another name"
    )
}

#[cfg_attr(not(feature = "tracker"), expect(dead_code))]
impl StandardEditor<'_> {
    /// Records a step for its worker. One that is done gets an entry.
    pub fn record_step(&mut self, step: Step<'_>, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Heartbeat)?;
        self.store_step(step)?;
        if step.sort == StepSort::Function {
            self.data_mut().setbacks.note_progress();
        }
        if step.is_done {
            let change = self.engine.stay(Action::Step).with_text(step.name);
            self.engine.append(change.with_code(step.sort.code()), origin);
        } else {
            self.engine.hear(origin.now);
        }
        Ok(APPLIED)
    }

    /// Queues the work for the time that a step sleeps until, with no retry spent.
    pub fn sleep(
        &mut self,
        step: &str,
        until: Timestamp,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if self.data().cancel.is_some() {
            return self.release(origin);
        }
        self.permit(Action::Release)?;
        let outcome =
            self.open_attempt(Action::Sleep, until.since(origin.now), Some(step), origin)?;
        self.data_mut().asleep_at = Some(step.into());
        Ok(outcome)
    }

    /// Ends a sleep as its attempt's work begins, whether its wait ran out or was cut short. After
    /// any other way out of that attempt, the step goes by its own time.
    pub(super) fn follow_move_with_sleep(&mut self, is_new_attempt: bool) {
        let wakes = !is_new_attempt && self.state() == State::Running;
        let is_over = wakes || is_new_attempt || self.engine.has_ended();
        if let Some(name) = self.data_mut().asleep_at.take_if(|_| is_over).filter(|_| wakes) {
            // If this finds no room, the step goes by its time too.
            let _ = self.store_step(Step {
                name: &name,
                sort: StepSort::Sleep,
                is_done: true,
                body: &[],
            });
        }
    }

    /// Adds a step, or replaces the one of its name, in any state and with no entry.
    pub(super) fn store_step(&mut self, step: Step<'_>) -> Result<(), Error> {
        let known = self.view().find_step(step.name, step.sort)?.map(|(index, _)| index);
        let index = known.unwrap_or(self.data().steps.0.len());
        self.engine.values_mut().set(Slot::step(index), step.to_bytes())?;
        if known.is_none() {
            self.data_mut().steps.0.push(key_of(step.name));
        }
        if matches!(step.sort, StepSort::Approval | StepSort::Ask) {
            self.rest_on_failures();
        }
        self.engine.touch();
        Ok(())
    }

    /// Has these steps begin afresh when they are next reached.
    pub(super) fn forget_steps(&mut self, is_forgotten: impl Fn(&Step<'_>) -> bool) {
        if !self.view().steps().any(|step| is_forgotten(&step)) {
            return;
        }
        let kept = self.view().steps().filter(|step| !is_forgotten(step));
        let (keys, kept): (_, Vec<_>) = kept.map(|it| (key_of(it.name), it.to_bytes())).unzip();
        let (engine, data) = self.split();
        (0..data.steps.0.len())
            .rev()
            .for_each(|index| engine.values_mut().clear(Slot::step(index)));
        for (index, bytes) in kept.into_iter().enumerate() {
            engine.values_mut().set_small(Slot::step(index), bytes);
        }
        data.steps = StepIndex(keys);
        engine.touch();
    }
}
