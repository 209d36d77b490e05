//! `tracing` events for committed entries. They carry names, ids and numbers, never free text.

use tracing::{Level, event, field::display};

use crate::{
    Action,
    engine::{Engine, history::EntryData},
    operation::untyped::EntryView,
};

const TARGET: &str = "lifecycle";
const AGENT_TARGET: &str = "lifecycle::gen_ai";

pub(in crate::tracker) fn publish(engine: &Engine, entry: &EntryData, with_agent_events: bool) {
    let entry = EntryView::new(entry, engine.machine());
    emit(engine, entry);
    if with_agent_events {
        emit_for_agents(engine, entry);
    }
}

/// Emits the one event that every entry has.
fn emit(engine: &Engine, entry: EntryView<'_>) {
    // An event's name and level are fixed where it is written. The name is its message too, since
    // tracing-subscriber's formatters print no name.
    macro_rules! emit {
        ($name:literal, $level:expr, $($more:tt)+) => {
            event!(
                name: $name,
                target: TARGET,
                $level,
                lifecycle.kind = engine.kind(),
                lifecycle.id = engine.id(),
                lifecycle.entry = entry.number,
                lifecycle.time = display(entry.at),
                lifecycle.action = entry.action.name(),
                lifecycle.previous_state = entry.previous_name(),
                lifecycle.state = entry.state_name(),
                lifecycle.attempt = entry.attempt,
                lifecycle.actor = entry.actor.as_str(),
                lifecycle.segment = entry.segment(),
                lifecycle.event_id = entry.event.as_deref(),
                lifecycle.trace_id = entry.trace.as_deref(),
                $($more)+
                $name
            )
        };
    }
    if let Some((state, attempt)) = entry.named_conflict() {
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
            lifecycle.cause = entry.cause().map(|cause| cause.name()),
            lifecycle.pause.id = entry.pause().map(u64::from),
            lifecycle.pause.reason = entry.pause_reason().map(|reason| reason.name()),
            lifecycle.pause.resolution = entry.resolution().map(|resolution| resolution.name()),
            lifecycle.pause.callback = entry.awaits_callback().then_some(true),
            lifecycle.delay_ms = entry.delay().and_then(|it| u64::try_from(it.as_millis()).ok()),
            lifecycle.permanent = entry.is_permanent().then_some(true),
        );
    } else {
        emit!(
            "lifecycle.recorded",
            Level::INFO,
            lifecycle.effect_state = entry.effect_state().map(|state| state.name()),
            lifecycle.undo = entry.is_of_undo().then_some(true),
            lifecycle.step_sort = entry.step_sort().map(|sort| sort.name()),
            lifecycle.overdue = entry.overdue().map(|deadline| deadline.name()),
            lifecycle.pause.id =
                entry.pause().filter(|_| entry.action == Action::Endorse).map(u64::from),
            lifecycle.question.resolution = entry.resolution().map(|resolution| resolution.name()),
            lifecycle.permanent = entry.is_permanent().then_some(true),
        );
    }
}

/// Emits the event, if any, that the draft agent conventions have for an entry.
fn emit_for_agents(engine: &Engine, entry: EntryView<'_>) {
    macro_rules! emit {
        ($name:literal, $($more:tt)+) => {
            event!(
                name: $name,
                target: AGENT_TARGET,
                Level::INFO,
                gen_ai.agent.execution.id = engine.id(),
                gen_ai.agent.name = engine.kind(),
                lifecycle.time = display(entry.at),
                lifecycle.segment = entry.segment(),
                $($more)+
                $name
            )
        };
    }
    // The conventions make every id a string.
    let pause = entry.pause().map(display);
    // A retry can come back to a pause that is still pending, which opens no new one.
    let opens_pause =
        entry.pause() == Some(entry.number.saturating_add(engine.name_offset()).into());
    if let Some(reason) = entry.pause_reason().filter(|_| opens_pause) {
        emit!(
            "gen_ai.agent.paused",
            gen_ai.agent.pause.id = pause,
            gen_ai.agent.pause.reason = reason.name(),
        );
    } else if let Some(checkpoint) = entry.checkpoint() {
        emit!(
            "gen_ai.agent.checkpointed",
            gen_ai.agent.checkpoint.id = display(checkpoint),
            gen_ai.agent.pause.id = pause,
        );
    } else if let Some(resolution) =
        entry.resolution().filter(|_| entry.action != Action::DecideQuestion)
    {
        emit!(
            "gen_ai.agent.pause.resolved",
            gen_ai.agent.pause.id = pause,
            gen_ai.agent.pause.resolution = resolution.name(),
        );
    } else if let Some((kind, id)) = entry.resumed_from().map(|from| from.kind_and_id()) {
        emit!(
            "gen_ai.agent.resumed",
            "gen_ai.agent.resumed_from.type" = kind,
            gen_ai.agent.resumed_from.id = display(id),
        );
    }
}
