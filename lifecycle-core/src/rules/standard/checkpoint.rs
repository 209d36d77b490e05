//! What a worker records as it goes: heartbeats, checkpoints and spend.

use alloc::vec::Vec;

use super::{PauseId, StandardEditor, StandardView, entry_id::entry_id};
use crate::{
    Action, Digest, Error, Outcome, Reason,
    base::{
        error::error,
        wire::{Unreadable, wire_as, wire_struct},
    },
    engine::{APPLIED, Origin, Slot},
};

entry_id! {
    /// Names one checkpoint of one operation.
    CheckpointId
}

/// Describes a checkpoint. [`last_checkpoint`](crate::Operation::last_checkpoint) is what it saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckpointInfo {
    id: CheckpointId,
    digest: Option<Digest>,
}

wire_struct!(CheckpointInfo { id, digest });

impl CheckpointInfo {
    /// Its id.
    pub fn id(&self) -> CheckpointId {
        self.id
    }

    /// The digest that it was saved with.
    pub fn digest(&self) -> Option<Digest> {
        self.digest
    }
}

/// Where a segment took up the work. It serializes as `{"kind": "pause", "id": 3}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(transform = crate::base::schema::as_written))]
#[serde(tag = "kind", content = "id", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResumedFrom {
    /// A pause that was resolved since the last segment.
    Pause(PauseId),
    /// The last checkpoint.
    Checkpoint(CheckpointId),
}

wire_as!(ResumedFrom, (u8, u64), |from| from.to_parts(), |(code, number)| {
    Self::from_parts(code, number).ok_or(Unreadable::Newer("a code"))
});

impl ResumedFrom {
    pub(crate) fn to_parts(self) -> (u8, u64) {
        match self {
            Self::Pause(id) => (0, id.0),
            Self::Checkpoint(id) => (1, id.0),
        }
    }

    pub(crate) fn from_parts(code: u8, number: u64) -> Option<Self> {
        match code {
            0 => Some(Self::Pause(PauseId(number))),
            1 => Some(Self::Checkpoint(CheckpointId(number))),
            _ => None,
        }
    }
}

impl StandardView<'_> {
    /// What a segment that began now would resume from.
    pub(super) fn resumption(self) -> Option<ResumedFrom> {
        let data = self.data;
        let checkpoint = data.checkpoint.map(|saved| ResumedFrom::Checkpoint(saved.id));
        data.resumable.map(ResumedFrom::Pause).or(checkpoint)
    }

    pub fn checkpoint_info(self) -> Option<CheckpointInfo> {
        self.data.checkpoint
    }

    pub fn resumed_from(self) -> Option<ResumedFrom> {
        self.data.resumed_from
    }

    pub fn budget(self) -> Option<u64> {
        self.data.budget.or(self.engine.policy().budget)
    }

    pub fn spent(self) -> u64 {
        self.data.spent.unwrap_or(0)
    }
}

impl StandardEditor<'_> {
    pub fn heartbeat(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Heartbeat)?;
        self.engine.hear(origin.now);
        Ok(Outcome::Confirmed(Reason::Command))
    }

    pub fn checkpoint(
        &mut self,
        progress: Vec<u8>,
        digest: Option<Digest>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        self.permit(Action::Checkpoint)?;
        self.engine.values_mut().set(Slot::CHECKPOINT, progress)?;
        let id = CheckpointId(self.engine.next_number());
        let at_pause = self.view().pending_pause().map(|pause| pause.id().0);
        self.engine.append(self.engine.stay(Action::Checkpoint).with_number(at_pause), origin);
        self.data_mut().checkpoint = Some(CheckpointInfo { id, digest });
        Ok(APPLIED)
    }

    pub fn set_budget(&mut self, cap: u64, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::SetBudget)?;
        self.engine.append(self.engine.stay(Action::SetBudget).with_number(cap), origin);
        self.data_mut().budget = Some(cap);
        Ok(APPLIED)
    }

    pub fn spend(&mut self, amount: u64, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Spend)?;
        let (spent, cap) = (self.view().spent(), self.view().budget().unwrap_or(u64::MAX));
        if spent.checked_add(amount).is_none_or(|total| total > cap) {
            return Err(error!(
                OverBudget,
                "cannot spend {amount}: {spent} of the budget of {cap} is spent"
            ));
        }
        self.record_spend(amount, origin)
    }

    pub fn record_spend(&mut self, amount: u64, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Spend)?;
        self.engine.append(self.engine.stay(Action::Spend).with_number(amount), origin);
        self.data_mut().spent = Some(self.view().spent().saturating_add(amount));
        Ok(APPLIED)
    }
}
