//! The report as data.

use alloc::string::ToString;
use core::{num::NonZeroU64, time::Duration};

use serde::{Serialize, Serializer};

use super::{
    BANDS, Conflict, EffectInDoubt, Ended, FutureDated, Health, Listing, MissedDeadline, Open,
    OverdueUnknown, Stranded, UnreadableRow,
};
use crate::view::{micros, serialize_fields};

impl<S> Serialize for Health<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Health" {
            kind: self.kind,
            as_of: self.as_of,
            open: self.open,
            ended: self.ended,
            due_for_sweep: self.due_for_sweep,
            overdue_unknowns: self.overdue_unknowns,
            missed_deadlines: self.missed_deadlines,
            effects_in_doubt: self.effects_in_doubt,
            unreadable: self.unreadable,
        } if present {
            future_dated: self.future_dated.filled(),
            stranded: self.stranded.filled(),
            conflicts: self.conflicts.filled(),
            joining: NonZeroU64::new(self.joining),
            backing_off: NonZeroU64::new(self.backing_off),
            awaiting_callbacks: NonZeroU64::new(self.awaiting_callbacks),
            open_questions: NonZeroU64::new(self.open_questions),
            outbox: self.outbox,
        })
    }
}

impl Serialize for super::OutboxBacklog {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "OutboxBacklog" {
            waiting: self.waiting,
            failing: self.failing,
            set_aside: self.set_aside,
        } if present {
            oldest_micros: self.oldest.map(micros),
        })
    }
}

impl<S> Serialize for Open<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let ages: [_; BANDS.len()] = core::array::from_fn(|n| Band(BANDS[n], self.by_age[n]));
        serialize_fields!(serializer, "Open" {
            state: self.state,
            count: self.count(),
            ages: ages.as_slice(),
        } if present {
            oldest_micros: self.oldest.map(micros),
        })
    }
}

struct Band(Duration, u64);

impl Serialize for Band {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Band" { from_micros: micros(self.0), count: self.1 })
    }
}

impl<S> Serialize for Ended<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Ended" {
            state: self.state,
            count: self.count,
        } if present {
            cause: self.cause,
        })
    }
}

impl<T: Serialize> Serialize for Listing<T> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Listing" { total: self.total(), items: self.items() })
    }
}

impl Serialize for OverdueUnknown {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "OverdueUnknown" {
            id: self.id,
            owner: self.owner,
            reconcile_by: self.reconcile_by,
        })
    }
}

impl<S> Serialize for MissedDeadline<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "MissedDeadline" {
            id: self.id,
            state: self.state,
            overdue: self.overdue,
            deadline: self.deadline,
        })
    }
}

impl<S> Serialize for EffectInDoubt<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "EffectInDoubt" {
            id: self.id,
            state: self.state,
            effect: self.effect,
            begun_at: self.begun_at,
        })
    }
}

impl<S> Serialize for FutureDated<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "FutureDated" {
            id: self.id,
            state: self.state,
            dated: self.dated,
        })
    }
}

impl<S> Serialize for Conflict<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Conflict" {
            id: self.id,
            entry: self.entry,
            at: self.at,
            state: self.state,
            claimed: self.claimed,
        })
    }
}

impl Serialize for Stranded {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "Stranded" {
            id: self.id,
            pause: self.pause,
            way_out: self.way_out(),
        })
    }
}

impl Serialize for UnreadableRow {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serialize_fields!(serializer, "UnreadableRow" {
            id: self.id,
            error: self.error.to_string(),
        })
    }
}
