//! `tracing` events for committed entries. They carry names, ids and numbers, never free text.

use tracing::{Level, event, field::display};

use super::{Tracker, Written};
use crate::{Lifecycle, standard::Body, view::EntryView};

const TARGET: &str = "lifecycle";
const AGENT_TARGET: &str = "lifecycle::gen_ai";

impl<J: Lifecycle, S> Tracker<J, S> {
    /// Also emits `gen_ai.agent.paused`, `.checkpointed`, `.resumed` and `.pause.resolved`, under
    /// the target `lifecycle::gen_ai`.
    ///
    /// They follow a draft of OpenTelemetry's semantic conventions, and may change with it.
    #[must_use]
    pub fn with_agent_events(mut self) -> Self {
        self.settings.emits_agent_events = true;
        self
    }
}

pub(super) fn publish<J: Lifecycle, T>(written: &Written<J, T>, with_agent_events: bool) {
    for entry in written.changes() {
        let (body, entry) = (&written.operation.body, EntryView::of(&entry));
        emit(body, &entry);
        if with_agent_events {
            emit_for_agents(body, &entry);
        }
    }
}

/// Emits the one event that every entry has.
fn emit(body: &Body, entry: &EntryView<'_>) {
    // An event's name and level are fixed where it is written.
    macro_rules! emit {
        ($name:literal, $level:expr, $($more:tt)+) => {
            event!(
                name: $name,
                target: TARGET,
                $level,
                lifecycle.kind = body.kind,
                lifecycle.id = body.id.as_str(),
                lifecycle.entry = entry.number,
                lifecycle.time = display(entry.at),
                lifecycle.action = entry.action.name(),
                lifecycle.previous_state = entry.previous_state,
                lifecycle.state = entry.state,
                lifecycle.attempt = entry.attempt,
                lifecycle.actor = entry.actor,
                lifecycle.segment = entry.segment,
                lifecycle.event_id = entry.event,
                lifecycle.trace_id = entry.trace,
                $($more)+
            )
        };
    }
    if let Some((state, attempt)) = entry.conflict {
        emit!(
            "lifecycle.conflict",
            Level::WARN,
            lifecycle.conflict.state = state,
            lifecycle.conflict.attempt = attempt,
        );
    } else if entry.is_move {
        emit!(
            "lifecycle.transition",
            Level::INFO,
            lifecycle.cause = entry.cause.map(|cause| cause.name()),
            lifecycle.pause.id = entry.pause.map(u64::from),
            lifecycle.pause.reason = entry.pause_reason.map(|reason| reason.name()),
            lifecycle.pause.resolution = entry.resolution.map(|resolution| resolution.name()),
        );
    } else {
        emit!(
            "lifecycle.recorded",
            Level::INFO,
            lifecycle.effect_state = entry.effect_state.map(|state| state.name()),
            lifecycle.overdue = entry.overdue.map(|deadline| deadline.name()),
        );
    }
}

/// Emits the event, if any, that the draft agent conventions have for an entry.
fn emit_for_agents(body: &Body, entry: &EntryView<'_>) {
    macro_rules! emit {
        ($name:literal, $($more:tt)+) => {
            event!(
                name: $name,
                target: AGENT_TARGET,
                Level::INFO,
                gen_ai.agent.execution.id = body.id.as_str(),
                gen_ai.agent.name = body.kind,
                lifecycle.time = display(entry.at),
                lifecycle.segment = entry.segment,
                $($more)+
            )
        };
    }
    // The conventions make every id a string.
    let pause = entry.pause.map(display);
    // A retry can come back to a pause that is still pending, which opens no new one.
    let opens_pause = entry.pause == Some(entry.number.into());
    if let Some(reason) = entry.pause_reason.filter(|_| opens_pause) {
        emit!(
            "gen_ai.agent.paused",
            gen_ai.agent.pause.id = pause,
            gen_ai.agent.pause.reason = reason.name(),
        );
    } else if let Some(checkpoint) = entry.checkpoint {
        emit!(
            "gen_ai.agent.checkpointed",
            gen_ai.agent.checkpoint.id = display(checkpoint),
            gen_ai.agent.pause.id = pause,
        );
    } else if let Some(resolution) = entry.resolution {
        emit!(
            "gen_ai.agent.pause.resolved",
            gen_ai.agent.pause.id = pause,
            gen_ai.agent.pause.resolution = resolution.name(),
        );
    } else if let Some((kind, id)) = entry.resumed_from.map(|from| from.kind_and_id()) {
        emit!(
            "gen_ai.agent.resumed",
            "gen_ai.agent.resumed_from.type" = kind,
            gen_ai.agent.resumed_from.id = display(id),
        );
    }
}
