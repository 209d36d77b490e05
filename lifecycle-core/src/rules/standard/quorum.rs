//! Pauses and questions that need several people.

use alloc::{string::String, vec::Vec};

use super::{PauseId, StandardData, StandardEditor};
use crate::{
    Action, Digest, Error, Outcome,
    base::{
        error::error,
        limits::{MAX_EXCLUDED, MAX_NAME, check_name},
        wire::{Read, Reader, Wire, ensure, wire_as, wire_struct},
    },
    engine::{APPLIED, Origin},
    rules::effects::EffectCall,
};

/// Who must say yes to a pause or a question, and who has so far.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
pub struct Quorum {
    pub(super) needed: u8,
    pub(super) excluded: Vec<String>,
    approvers: Vec<String>,
    /// The digest of the edits or the value that the approvers have agreed on.
    #[serde(skip_serializing_if = "Option::is_none")]
    edited: Option<Digest>,
}

wire_struct!(Quorum { needed, excluded, approvers, edited });

impl Quorum {
    pub(super) const ONE: Self =
        Self { needed: 1, excluded: Vec::new(), approvers: Vec::new(), edited: None };

    /// How many different people must say yes.
    pub fn needed(&self) -> u8 {
        self.needed
    }

    /// Whose yes is refused.
    pub fn excluded(&self) -> &[String] {
        &self.excluded
    }

    /// Who has said yes, in order.
    pub fn approvers(&self) -> &[String] {
        &self.approvers
    }

    /// The digest of the value that they gave, if any. Each further yes must come with the same.
    pub fn edited(&self) -> Option<Digest> {
        self.edited
    }

    /// How many more must say yes.
    pub(crate) fn missing(&self) -> usize {
        usize::from(self.needed).saturating_sub(self.approvers.len())
    }

    pub(super) fn forget_approvers(&mut self) {
        (self.approvers, self.edited) = (Vec::new(), None);
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_approvers(self.needed)?;
        if self.excluded.len() > MAX_EXCLUDED {
            return Err(error!(Limit, "a pause excludes at most {MAX_EXCLUDED} people"));
        }
        self.excluded.iter().try_for_each(|actor| check_name("excluded actor", actor, MAX_NAME))
    }

    /// The quorum with one more yes, which came with `edited` in place of the proposal.
    pub(super) fn with_yes(&self, actor: &str, edited: Option<Digest>) -> Result<Self, Error> {
        if self.excluded.iter().any(|it| it == actor) {
            return Err(error!(
                ExcludedApprover,
                "{actor:?} may not approve this; ask someone else"
            ));
        }
        if self.approvers.iter().any(|it| it == actor) {
            return Err(error!(SameApprover, "{actor:?} has already said yes; ask someone else"));
        }
        if !self.approvers.is_empty() && self.edited != edited {
            return Err(error!(
                WrongDigest,
                "those who have said yes agreed on another value; give the same one, or refuse"
            ));
        }
        let mut next = Self { edited, ..self.clone() };
        next.approvers.push(actor.into());
        Ok(next)
    }
}

pub(super) fn check_approvers(needed: u8) -> Result<(), Error> {
    if needed == 0 {
        return Err(error!(EmptyQuorum, "an approval needs at least one approver, not 0"));
    }
    Ok(())
}

/// An approval that no effect has used yet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Approval {
    pub arguments: Digest,
    /// How many people gave it. It is stored in [`Counts`].
    pub approvers: u8,
}

impl Approval {
    pub(super) fn serves(self, call: EffectCall<'_>) -> bool {
        self.arguments == call.arguments && self.approvers >= call.terms.approvers
    }
}

wire_as!(Approval, Digest, |it| it.arguments, |arguments| Ok(Approval { arguments, approvers: 1 }));

/// How many people gave each unused approval: those of pauses, and then those of questions.
pub(super) struct Counts(Vec<u8>);

impl Wire<'_> for Counts {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        input.read().map(Self)
    }
}

impl StandardData {
    /// `None` if no approval took more than one person.
    pub(super) fn counts(&self) -> Option<Counts> {
        let of_questions = self.question_answers.iter().filter_map(|it| it.approves.as_ref());
        let counts = self.approvals.iter().chain(of_questions).map(|it| it.approvers);
        counts.clone().any(|count| count > 1).then(|| Counts(counts.collect()))
    }

    pub(super) fn set_counts(&mut self, Counts(counts): Counts) -> Read<()> {
        let of_questions = self.question_answers.iter_mut().filter_map(|it| it.approves.as_mut());
        let approvals: Vec<_> = self.approvals.iter_mut().chain(of_questions).collect();
        ensure(approvals.len() == counts.len(), "the approvals and their counts differ in number")?;
        approvals.into_iter().zip(counts).for_each(|(approval, count)| approval.approvers = count);
        Ok(())
    }
}

impl StandardEditor<'_> {
    /// Records a yes that is not the last one needed.
    pub(super) fn endorse(
        &mut self,
        pause: PauseId,
        question: Option<&str>,
        quorum: Quorum,
        origin: &Origin<'_>,
    ) -> Outcome {
        let change = self.engine.stay(Action::Endorse).with_text(question).with_number(pause.0);
        self.engine.append(change, origin);
        if let Some(pause) = &mut self.data_mut().pause {
            match pause.questions.iter_mut().find(|it| Some(it.name()) == question) {
                Some(question) => question.quorum = Some(quorum),
                None => pause.quorum = Some(quorum.into()),
            }
        }
        APPLIED
    }
}
