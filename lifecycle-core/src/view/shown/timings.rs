//! Timings, as data.

use alloc::{collections::BTreeMap, string::String};
use core::{array, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    Error, Machine, PauseReason, State, States, Timings,
    base::{
        error::error,
        fields::{fields, plain_schema, shown_as},
    },
    view::{micros, timings::ByState},
};

fields! {
    pub(super) struct ShownTimings as "Timings" {
        age_micros: u64,
        queued_micros: u64,
        active_micros: u64,
        paused_micros: u64,
        paused_micros_by_reason: MicrosByReason,
        unknown_micros: u64,
        ended_micros: u64,
        since_update_micros: u64,
    } if present {
        micros_by_state: BTreeMap<String, u64>,
    }
}

/// In the order of [`PauseReason::ALL`], and shown as a map.
struct MicrosByReason([u64; PauseReason::ALL.len()]);

impl Serialize for MicrosByReason {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serializer.collect_map(PauseReason::ALL.iter().zip(self.0))
    }
}

impl<'de> Deserialize<'de> for MicrosByReason {
    fn deserialize<R: Deserializer<'de>>(input: R) -> Result<Self, R::Error> {
        let by_name = BTreeMap::<String, u64>::deserialize(input)?;
        Ok(Self(array::from_fn(|at| {
            by_name.get(PauseReason::ALL[at].name()).copied().unwrap_or(0)
        })))
    }
}

plain_schema!(MicrosByReason, { "type": "object", "additionalProperties": { "type": "integer", "minimum": 0 } });

shown_as! {
    /// The timings of an own machine name its states, so they can be read back only within a
    /// `Status`.
    Timings => ShownTimings
}

impl ShownTimings {
    pub fn of(timings: &Timings) -> Self {
        let by_state = || timings.by_state.named().map(|(name, time)| (name.into(), micros(time)));
        Self {
            age_micros: micros(timings.age),
            queued_micros: micros(timings.queued),
            active_micros: micros(timings.active),
            paused_micros: micros(timings.paused()),
            paused_micros_by_reason: MicrosByReason(timings.paused.map(micros)),
            unknown_micros: micros(timings.unknown),
            ended_micros: micros(timings.ended),
            since_update_micros: micros(timings.since_update),
            micros_by_state: timings.by_state.is_own().then(|| by_state().collect()),
        }
    }

    fn read_back(self) -> Result<Timings, Error> {
        if self.micros_by_state.is_some() {
            return Err(error!(
                InvalidInput,
                "these timings name an own machine's states; read them within its `Status`"
            ));
        }
        self.read_back_on(State::MACHINE)
    }

    pub fn read_back_on(self, machine: &'static Machine) -> Result<Timings, Error> {
        let mut by_state = ByState::new(machine);
        for (name, micros) in self.micros_by_state.into_iter().flatten() {
            by_state.add(machine.parse(&name)?, Duration::from_micros(micros));
        }
        Ok(Timings {
            age: Duration::from_micros(self.age_micros),
            queued: Duration::from_micros(self.queued_micros),
            active: Duration::from_micros(self.active_micros),
            paused: self.paused_micros_by_reason.0.map(Duration::from_micros),
            unknown: Duration::from_micros(self.unknown_micros),
            ended: Duration::from_micros(self.ended_micros),
            since_update: Duration::from_micros(self.since_update_micros),
            by_state,
        })
    }
}
