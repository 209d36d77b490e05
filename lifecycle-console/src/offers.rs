//! What an operator may do to an operation now, besides deciding.

use clap::ValueEnum;
use lifecycle_core::{
    __console::{AnyJobType, AnyOperation, Change, ResultType, Trouble, Typed, Unsettled},
    EffectOutcome, Finding,
    health::Obstacle,
    types::{Form, StateInfo},
};

use crate::{problem::Problem, requests::read_value};

/// A change that takes only a reason.
#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plain {
    Retry,
    Rerun,
    RunNow,
    CloseJoin,
    Redate,
    Dismiss,
    Cancel,
    CancelNow,
}

/// How an effect went.
#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settlement {
    /// It happened
    Happened,
    /// It certainly did not happen, and may run again
    DidNotHappen,
    /// The other system said no
    Declined,
    /// It happened, and the result that was typed for it was wrong
    Corrected,
}

/// What became of unknown work.
#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// It was cut short, and is to be tried again
    Interrupted,
    /// It never began, and is to be queued
    NeverRan,
    /// It is still running
    Running,
    /// It completed
    Completed,
    /// It failed
    Failed,
    /// It was canceled
    Canceled,
}

/// The name that a flag or a form gives a choice.
pub fn name_of(choice: &impl ValueEnum) -> String {
    choice.to_possible_value().map(|it| it.get_name().into()).unwrap_or_default()
}

impl Plain {
    pub fn change(self) -> Change {
        match self {
            Self::Retry => Change::Retry,
            Self::Rerun => Change::Rerun,
            Self::RunNow => Change::Expedite,
            Self::CloseJoin => Change::CloseJoin,
            Self::Redate => Change::Redate,
            Self::Dismiss => Change::DismissConflicts,
            Self::Cancel => Change::RequestCancel,
            Self::CancelNow => Change::Cancel,
        }
    }
}

impl Settlement {
    pub fn change(self, effect: &Unsettled, typed: Option<&str>) -> Result<Change, Problem> {
        let typed = typed.unwrap_or_default();
        let result = || -> Result<Typed, Problem> {
            let anything = Form::Optional { value: Form::Any.into() };
            let form = if let ResultType::Of(form) = &effect.result { form } else { &anything };
            Ok(Typed::of(&read_value(form, typed)?)?)
        };
        let outcome = match self {
            Self::DidNotHappen | Self::Declined if !typed.trim().is_empty() => {
                return Err(Problem::bad_input("only an effect that happened has a result"));
            }
            Self::DidNotHappen => EffectOutcome::Failed,
            Self::Declined => EffectOutcome::Declined,
            Self::Happened => EffectOutcome::Succeeded(result()?),
            Self::Corrected => return Ok(Change::Correct(effect.name.clone(), result()?)),
        };
        Ok(Change::Settle(effect.name.clone(), outcome))
    }
}

impl Fact {
    pub fn change(self) -> Change {
        Change::Reconcile(match self {
            Self::Interrupted => Finding::Interrupted,
            Self::NeverRan => Finding::NeverRan,
            Self::Running => Finding::Running,
            Self::Completed => Finding::Completed(None),
            // The operator's reason becomes the failure's.
            Self::Failed => Finding::Failed(String::new()),
            Self::Canceled => Finding::Canceled,
        })
    }
}

/// The changes that can help one operation.
pub struct Offers {
    /// Whether a probe or a refresh can ask about it.
    pub can_ask: bool,
    pub in_doubt: Vec<Unsettled>,
    /// The effects whose result was typed, and may be wrong.
    pub to_correct: Vec<Unsettled>,
    /// Whether its workers keep handing it back, as they do if such a result does not fit.
    pub is_handed_back: bool,
    /// The effect whose undo is late, and can be done by hand.
    pub to_undo: Option<String>,
    pub facts: Vec<Fact>,
    pub plain: Vec<Plain>,
    pub amendments: Vec<StateInfo>,
}

impl Offers {
    pub async fn of(
        job_type: &AnyJobType,
        operation: &AnyOperation,
        troubles: &[Trouble],
        has_conflict: bool,
    ) -> Result<Self, Problem> {
        let status = operation.status(job_type.now());
        let is_held_by = |obstacle| {
            troubles.iter().any(|it| matches!(it, Trouble::Stranded(it, _) if *it == obstacle))
        };
        let mut plain = Vec::new();
        for choice in Plain::value_variants() {
            let is_apt = match choice {
                Plain::Dismiss => has_conflict,
                // Until then its children may still be on their way.
                Plain::CloseJoin => is_held_by(Obstacle::ChildrenUncounted),
                Plain::CancelNow => status.cancel_request().is_some(),
                _ => true,
            };
            if is_apt && job_type.offers(operation, &choice.change()).await? {
                plain.push(*choice);
            }
        }
        let mut amendments = Vec::new();
        for state in job_type.machine().states().collect::<Vec<_>>() {
            if job_type.offers(operation, &Change::Amend(state.name().into())).await? {
                amendments.push(state);
            }
        }
        let unsettled = |name: &str| job_type.unsettled(operation, name);
        let is_undo_late = is_held_by(Obstacle::UndoNotBegun) || is_held_by(Obstacle::UndoFailing);
        let facts = Fact::value_variants().iter().copied();
        Ok(Self {
            can_ask: job_type.can_ask(operation),
            in_doubt: status.effects_in_doubt().iter().map(|name| unsettled(name)).collect(),
            to_correct: job_type.correctable(operation),
            is_handed_back: is_held_by(Obstacle::Released),
            to_undo: status.undos_owed().first().filter(|_| is_undo_late).cloned(),
            facts: facts.filter(|fact| job_type.allows(operation, &fact.change())).collect(),
            plain,
            amendments,
        })
    }
}
