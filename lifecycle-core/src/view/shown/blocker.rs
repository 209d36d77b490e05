//! What blocks an operation, as data.

use alloc::{string::String, vec::Vec};
use core::convert::Infallible;

use crate::{
    Blocker, Digest, Error, PauseId, PauseReason, PendingPause, Question, Resolution, Timestamp,
    base::{
        error::error,
        fields::{fields, shown_as},
        named::named_enum,
    },
};

named_enum! {
    /// Which sort of [`Blocker`] it is.
    pub enum BlockerKind {
        Pause = 0 "pause",
        ExternalPause = 1 "external_pause",
        Unknown = 2 "unknown",
        Children = 3 "children",
        EffectInDoubt = 4 "effect_in_doubt",
    }
}

fields! {
    struct ShownBlocker as "Blocker" {
        kind: BlockerKind,
    } if present {
        pause: PauseId,
        reason: PauseReason,
        prompt: String,
        digest: Digest,
        deadline: Timestamp,
        is_callback: bool,
        questions: Vec<ShownQuestion>,
        owner: String,
        reconcile_by: Timestamp,
    }
}

shown_as! {
    /// An object whose `kind` is `pause`, `external_pause`, `unknown`, `children` or `effect_in_doubt`.
    Blocker => ShownBlocker
}

impl ShownBlocker {
    fn of(blocker: &Blocker) -> Self {
        let (kind, pause, assignment) = match blocker {
            Blocker::Pause(pause) => (BlockerKind::Pause, Some(pause), None),
            Blocker::ExternalPause => (BlockerKind::ExternalPause, None, None),
            Blocker::Unknown { owner, reconcile_by } => {
                (BlockerKind::Unknown, None, Some((owner.clone(), *reconcile_by)))
            }
            Blocker::Children => (BlockerKind::Children, None, None),
            Blocker::EffectInDoubt => (BlockerKind::EffectInDoubt, None, None),
        };
        let questions = pause.map(PendingPause::questions).filter(|all| !all.is_empty());
        let (owner, reconcile_by) = assignment.unzip();
        Self {
            kind,
            pause: pause.map(PendingPause::id),
            reason: pause.map(PendingPause::reason),
            prompt: pause.and_then(PendingPause::prompt).map(Into::into),
            digest: pause.and_then(PendingPause::digest),
            deadline: pause.and_then(PendingPause::deadline),
            is_callback: pause.is_some_and(PendingPause::is_callback).then_some(true),
            questions: questions.map(|all| all.iter().map(ShownQuestion::of).collect()),
            owner,
            reconcile_by,
        }
    }

    fn read_back(self) -> Result<Blocker, Error> {
        let lacks =
            |fields| error!(InvalidInput, "a blocker of kind `{}` needs {fields}", self.kind);
        Ok(match self.kind {
            BlockerKind::Pause => {
                let (id, reason) =
                    self.pause.zip(self.reason).ok_or_else(|| lacks("`pause` and `reason`"))?;
                Blocker::Pause(PendingPause::as_shown(
                    (id, reason),
                    (self.prompt, self.digest, self.deadline),
                    self.is_callback == Some(true),
                    self.questions.into_iter().flatten().map(|it| it.asked_in(id)).collect(),
                ))
            }
            BlockerKind::Unknown => {
                let assignment = self.owner.zip(self.reconcile_by);
                let (owner, reconcile_by) =
                    assignment.ok_or_else(|| lacks("`owner` and `reconcile_by`"))?;
                Blocker::Unknown { owner, reconcile_by }
            }
            BlockerKind::ExternalPause => Blocker::ExternalPause,
            BlockerKind::Children => Blocker::Children,
            BlockerKind::EffectInDoubt => Blocker::EffectInDoubt,
        })
    }
}

fields! {
    struct ShownQuestion as "Question" {
        name: String,
        prompt: String,
        digest: Digest,
    } if present {
        pause: PauseId,
        resolution: Resolution,
        actor: String,
    }
}

shown_as! {
    /// Once it is decided, it has the answer's `pause`, `resolution` and `actor` too.
    Question => ShownQuestion
}

impl ShownQuestion {
    fn of(question: &Question) -> Self {
        let answer = question.answer();
        Self {
            name: question.name().into(),
            prompt: question.prompt().into(),
            digest: question.digest(),
            pause: answer.map(|answer| answer.pause()),
            resolution: answer.map(|answer| answer.resolution()),
            actor: answer.map(|answer| answer.actor().into()),
        }
    }

    fn asked_in(self, pause: PauseId) -> Question {
        Question::as_shown(
            pause,
            (self.name, self.prompt, self.digest),
            self.resolution.zip(self.actor),
        )
    }

    fn read_back(self) -> Result<Question, Infallible> {
        let pause = self.pause.unwrap_or(PauseId(0));
        Ok(self.asked_in(pause))
    }
}
