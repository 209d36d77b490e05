//! A status and its parts, as data.

use serde::{Serialize, Serializer};

use super::{Blocker, LastEvent, Status, serialize_fields};
use crate::{CancelRequest, Children, Progress, Question};

impl<S> Serialize for Status<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Status" {
            kind: self.kind(),
            id: self.id(),
            as_of: self.as_of(),
            state: self.state,
            attempt: self.attempt(),
            is_final: self.is_final(),
            sentence: self.sentence(),
            last_event: self.last_event(),
            effects_in_doubt: self.effects_in_doubt(),
            overdue: self.overdue(),
            timings: self.timings(),
            spent: self.spent(),
            allowed: self.allowed(),
        } if present {
            cause: self.cause(),
            blocker: self.blocker(),
            cancel_request: self.cancel_request(),
            staleness: self.staleness(),
            budget: self.budget(),
            not_before: self.not_before(),
            progress: self.progress(),
            children: self.children(),
            timeout_to: self.timeout.map(|(to, _)| to),
            timeout_at: self.timeout.map(|(_, due)| due),
            allowed_moves: self.moves.as_ref(),
            effects_declined: Some(self.effects_declined()).filter(|all| !all.is_empty()),
            effects_revoked: Some(self.effects_revoked()).filter(|all| !all.is_empty()),
        })
    }
}

impl<S> Serialize for LastEvent<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "LastEvent" {
            at: self.at(),
            action: self.action(),
            actor: self.actor(),
        } if present {
            previous_state: self.previous_state,
        })
    }
}

/// An object whose `kind` is `pause`, `external_pause`, `unknown`, `children` or `effect_in_doubt`.
impl Serialize for Blocker {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        match self {
            Self::Pause(pause) => serialize_fields!(serializer, "Blocker" {
                kind: "pause",
                pause: pause.id(),
                reason: pause.reason(),
            } if present {
                prompt: pause.prompt(),
                digest: pause.digest(),
                deadline: pause.deadline(),
                is_callback: pause.is_callback().then_some(true),
                questions: Some(pause.questions()).filter(|all| !all.is_empty()),
            }),
            Self::ExternalPause => {
                serialize_fields!(serializer, "Blocker" { kind: "external_pause" })
            }
            Self::Unknown { owner, reconcile_by } => serialize_fields!(serializer, "Blocker" {
                kind: "unknown",
                owner: owner,
                reconcile_by: reconcile_by,
            }),
            Self::Children => serialize_fields!(serializer, "Blocker" { kind: "children" }),
            Self::EffectInDoubt => {
                serialize_fields!(serializer, "Blocker" { kind: "effect_in_doubt" })
            }
        }
    }
}

impl Serialize for CancelRequest {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "CancelRequest" {
            actor: self.actor(),
            at: self.at(),
            deadline: self.deadline(),
        })
    }
}

/// An object with the `count`, and any `total` and `message`.
impl Serialize for Progress {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Progress" {
            count: self.count(),
        } if present {
            total: self.out_of(),
            message: self.text(),
        })
    }
}

/// Once it is decided, it has the answer's `resolution` and `actor` too.
impl Serialize for Question {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Question" {
            name: self.name(),
            prompt: self.prompt(),
            digest: self.digest(),
        } if present {
            resolution: self.answer().map(|answer| answer.resolution()),
            actor: self.answer().map(|answer| answer.actor()),
        })
    }
}

/// An object with each count, and the `total` once that is known.
impl Serialize for Children {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Children" {
            created: self.created(),
            open: self.open(),
            unknown: self.unknown(),
            succeeded: self.succeeded(),
            failed: self.failed(),
            canceled: self.canceled(),
        } if present {
            total: self.total(),
        })
    }
}
