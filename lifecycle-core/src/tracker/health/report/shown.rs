//! The report as data.

use alloc::{
    string::{String, ToString},
    vec::Vec,
};
use core::{convert::Infallible, time::Duration};

use super::{
    BANDS, Conflict, EffectInDoubt, Ended, FutureDated, Health, Listing, MissedDeadline, Obstacle,
    Open, OutboxBacklog, OverdueUnknown, Stranded, UnreadableRow, band_of,
};
use crate::{
    Cause, Error, ErrorKind, Overdue, States, Timestamp,
    base::{
        fields::{fields, shown_as},
        named::named_enum,
    },
    machine::NamedState,
    view::micros,
};

fields! {
    struct ShownHealth<S> as "Health" {
        kind: String,
        as_of: Timestamp,
        open: Vec<ShownOpen<S>>,
        ended: Vec<Ended<S>>,
        due_for_sweep: u64,
        overdue_unknowns: Listing<OverdueUnknown>,
        missed_deadlines: Listing<MissedDeadline<S>>,
        effects_in_doubt: Listing<EffectInDoubt<S>>,
        unreadable: Listing<UnreadableRow>,
    } if present {
        future_dated: Listing<FutureDated<S>>,
        stranded: Listing<Stranded>,
        conflicts: Listing<Conflict<S>>,
        joining: u64,
        backing_off: u64,
        awaiting_callbacks: u64,
        open_questions: u64,
        outbox: OutboxBacklog,
    }
}

shown_as!(Health<S> => ShownHealth<S>);

impl<S> ShownHealth<S> {
    // Items are copied field by field, since their derived `Clone` would need `S: Clone`.
    fn of(health: &Health<S>) -> Self {
        let any = |count| Some(count).filter(|count| *count > 0);
        Self {
            kind: health.kind().into(),
            as_of: health.as_of,
            open: health.open.iter().map(ShownOpen::of).collect(),
            ended: health.ended.iter().map(|it| Ended { ..*it }).collect(),
            due_for_sweep: health.due_for_sweep,
            overdue_unknowns: health.overdue_unknowns.clone(),
            missed_deadlines: health
                .missed_deadlines
                .map(|it| MissedDeadline { id: it.id.clone(), ..*it }),
            effects_in_doubt: health.effects_in_doubt.map(|it| EffectInDoubt {
                id: it.id.clone(),
                effect: it.effect.clone(),
                ..*it
            }),
            unreadable: health.unreadable.clone(),
            future_dated: health
                .future_dated
                .filled()
                .map(|all| all.map(|it| FutureDated { id: it.id.clone(), ..*it })),
            stranded: health.stranded.filled().cloned(),
            conflicts: health
                .conflicts
                .filled()
                .map(|all| all.map(|it| Conflict { id: it.id.clone(), ..*it })),
            joining: any(health.joining),
            backing_off: any(health.backing_off),
            awaiting_callbacks: any(health.awaiting_callbacks),
            open_questions: any(health.open_questions),
            outbox: health.outbox,
        }
    }

    fn read_back(self) -> Result<Health<S>, Infallible> {
        Ok(Health {
            kind: self.kind.into(),
            as_of: self.as_of,
            open: self.open.into_iter().map(ShownOpen::read_back).collect(),
            ended: self.ended,
            due_for_sweep: self.due_for_sweep,
            overdue_unknowns: self.overdue_unknowns,
            missed_deadlines: self.missed_deadlines,
            effects_in_doubt: self.effects_in_doubt,
            unreadable: self.unreadable,
            future_dated: self.future_dated.unwrap_or(Listing::EMPTY),
            stranded: self.stranded.unwrap_or(Listing::EMPTY),
            conflicts: self.conflicts.unwrap_or(Listing::EMPTY),
            joining: self.joining.unwrap_or(0),
            backing_off: self.backing_off.unwrap_or(0),
            awaiting_callbacks: self.awaiting_callbacks.unwrap_or(0),
            open_questions: self.open_questions.unwrap_or(0),
            outbox: self.outbox,
        })
    }
}

fields! {
    struct ShownOpen<S> as "Open" {
        state: NamedState<S>,
        count: u64,
        ages: Vec<Band>,
    } if present {
        oldest_micros: u64,
    }
}

fields! {
    struct Band as "Band" { from_micros: u64, count: u64, }
}

impl<S> ShownOpen<S> {
    fn of(open: &Open<S>) -> Self {
        let band = |(from, count)| Band { from_micros: micros(from), count };
        Self {
            state: open.state,
            count: open.count(),
            ages: BANDS.into_iter().zip(open.by_age).map(band).collect(),
            oldest_micros: open.oldest.map(micros),
        }
    }

    fn read_back(self) -> Open<S> {
        let mut by_age = [0_u64; BANDS.len()];
        for Band { from_micros, count } in self.ages {
            let total = &mut by_age[band_of(Duration::from_micros(from_micros))];
            *total = total.saturating_add(count);
        }
        Open { state: self.state, oldest: self.oldest_micros.map(Duration::from_micros), by_age }
    }
}

fields! {
    Ended<S> as "Ended" { state: NamedState<S>, count: u64, } if present { cause: Cause, }
}

fields! {
    OverdueUnknown as "OverdueUnknown" { id: String, owner: String, reconcile_by: Timestamp, }
}

fields! {
    MissedDeadline<S> as "MissedDeadline" {
        id: String, state: NamedState<S>, overdue: Overdue, deadline: Timestamp,
    }
}

fields! {
    EffectInDoubt<S> as "EffectInDoubt" {
        id: String, state: NamedState<S>, effect: String, begun_at: Timestamp,
    }
}

fields! {
    FutureDated<S> as "FutureDated" { id: String, state: NamedState<S>, dated: Timestamp, }
}

fields! {
    Conflict<S> as "Conflict" {
        id: String, entry: u64, at: Timestamp, state: NamedState<S>, claimed: NamedState<S>,
    }
}

fields! {
    struct ShownStranded as "Stranded" { id: String, obstacle: Obstacle, since: Timestamp, way_out: String, }
}

shown_as!(Stranded => ShownStranded);

impl ShownStranded {
    fn of(stranded: &Stranded) -> Self {
        let &Stranded { ref id, obstacle, since } = stranded;
        Self { id: id.clone(), obstacle, since, way_out: obstacle.way_out().into() }
    }

    fn read_back(self) -> Result<Stranded, Infallible> {
        Ok(Stranded { id: self.id, obstacle: self.obstacle, since: self.since })
    }
}

named_enum! {
    /// Why a row that is not corrupt cannot be read.
    pub enum Mismatch {
        Newer = 0 "newer",
        WrongKind = 1 "wrong_kind",
        TypeChanged = 2 "type_changed",
    }
}

impl Mismatch {
    fn kind(self) -> ErrorKind {
        match self {
            Self::Newer => ErrorKind::Newer,
            Self::WrongKind => ErrorKind::WrongKind,
            Self::TypeChanged => ErrorKind::TypeChanged,
        }
    }
}

fields! {
    struct ShownUnreadable as "UnreadableRow" { id: String, error: String, } if present { mismatch: Mismatch, }
}

shown_as!(UnreadableRow => ShownUnreadable);

impl ShownUnreadable {
    fn of(UnreadableRow { id, error }: &UnreadableRow) -> Self {
        let mismatch = Mismatch::ALL.iter().copied().find(|it| it.kind() == error.kind());
        Self { id: id.clone(), error: error.to_string(), mismatch }
    }

    fn read_back(self) -> Result<UnreadableRow, Infallible> {
        let kind = self.mismatch.map_or(ErrorKind::Corrupt, Mismatch::kind);
        Ok(UnreadableRow { id: self.id, error: Error::new(kind, format_args!("{}", self.error)) })
    }
}

fields! {
    struct ShownBacklog as "OutboxBacklog" {
        waiting: u64, failing: u64, set_aside: u64,
    } if present {
        oldest_micros: u64,
    }
}

shown_as!(OutboxBacklog => ShownBacklog);

impl ShownBacklog {
    fn of(&OutboxBacklog { waiting, failing, set_aside, oldest }: &OutboxBacklog) -> Self {
        Self { waiting, failing, set_aside, oldest_micros: oldest.map(micros) }
    }

    fn read_back(self) -> Result<OutboxBacklog, Infallible> {
        let Self { waiting, failing, set_aside, oldest_micros } = self;
        Ok(OutboxBacklog {
            waiting,
            failing,
            set_aside,
            oldest: oldest_micros.map(Duration::from_micros),
        })
    }
}

#[cfg(feature = "schemars")]
impl<T: schemars::JsonSchema> schemars::JsonSchema for Listing<T> {
    fn schema_name() -> alloc::borrow::Cow<'static, str> {
        alloc::format!("{}Listing", T::schema_name()).into()
    }

    fn schema_id() -> alloc::borrow::Cow<'static, str> {
        core::any::type_name::<Self>().into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "object",
            "properties": {
                "total": generator.subschema_for::<u64>(),
                "items": generator.subschema_for::<Vec<T>>(),
            },
            "required": ["total", "items"],
        })
    }
}
