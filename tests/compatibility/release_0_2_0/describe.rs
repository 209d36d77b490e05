//! What release 0.1.1's description has, and then what this one added.

use lifecycle_core::{Effect, Error, Operation, Search, types::Quorum};
use serde::Serialize;

use super::{
    host::Host,
    jobs::{COLLECT, Subscription, Trip, billing},
    story::END,
};
use crate::release_0_1_1::describe::{answer, any, field, write_line};

fn quorum(quorum: Option<&Quorum>) -> impl Serialize {
    quorum.map(|it| (it.needed(), it.excluded(), it.approvers(), it.edited()))
}

pub fn trip(op: &Operation<Trip>) -> Result<String, Error> {
    let (mut text, status) = (any(op)?, op.status(END));
    write_line!(
        text,
        "  work",
        output = op.output()?,
        reason = op.reason(),
        not_before = op.not_before(),
        cancel = op.cancel_request().map(|it| (it.actor(), it.at(), it.deadline())),
        answer = answer(op.answer()),
        spent = op.spent(),
        joining = op.is_joining(),
        joins_met = op.joins_met(),
        in_doubt = status.effects_in_doubt(),
        owed = status.undos_owed(),
        undone = status.effects_undone(),
        sorts_in_history = Vec::from_iter(op.history().filter_map(|it| it.step_sort())),
    );
    for step in op.steps() {
        write_line!(text, "  step", name = step.name(), sort = step.sort(), done = step.is_done());
    }
    if let Some(pause) = op.pending_pause() {
        write_line!(
            text,
            "  pause",
            id = pause.id(),
            deadline = pause.deadline(),
            digest = pause.digest(),
            quorum = quorum(pause.quorum()),
        );
        for question in pause.questions() {
            write_line!(
                text,
                "  question",
                name = question.name(),
                prompt = question.prompt(),
                digest = question.digest(),
                quorum = quorum(question.quorum()),
                form = question.form(),
                needs_value = question.needs_value(),
            );
        }
    }
    for name in op.effects().iter().map(|it| it.name()).filter(|it| !it.starts_with("undo:")) {
        let result = op.effect_result(&Effect::<String>::named(name))?;
        write_line!(text, "  result", of = name, value = result);
    }
    Ok(text)
}

pub fn subscription(op: &Operation<Subscription>) -> Result<String, Error> {
    let mut text = any(op)?;
    write_line!(
        text,
        "  billing",
        timeout = op.timeout().map(|(state, time)| (state as u8, time)),
        paid = op.data::<billing::Active>()?,
        result = op.effect_result(&COLLECT)?,
        needs_refresh = op.needs_refresh(),
    );
    Ok(text)
}

/// Operations with their histories, in order of id.
#[derive(Default)]
pub struct Contents {
    pub subscriptions: Vec<Operation<Subscription>>,
    pub trips: Vec<Operation<Trip>>,
}

impl Contents {
    pub async fn of(host: &Host) -> Result<Self, Error> {
        let mut all = Self::default();
        let page = host.subscriptions.search(&Search::oldest(), None, 99).await?;
        for op in page.operations() {
            all.subscriptions.push(host.subscriptions.get_with_history(op.id()).await?);
        }
        for id in host.find(Search::oldest()).await? {
            all.trips.push(host.trips.get_with_history(&id).await?);
        }
        all.subscriptions.sort_by(|a, b| a.id().cmp(b.id()));
        all.trips.sort_by(|a, b| a.id().cmp(b.id()));
        Ok(all)
    }

    /// Without the families, which only a full store takes.
    pub fn alone(mut self) -> Self {
        let parents = ["group", "planned", "rerun", "shelved"];
        self.trips.retain(|op| op.parent().is_none() && !parents.contains(&op.id()));
        self
    }

    pub async fn insert_into(self, host: &Host) -> Result<(), Error> {
        for op in self.subscriptions {
            host.subscriptions.insert(op).await?;
        }
        for op in self.trips {
            host.trips.insert(op).await?;
        }
        Ok(())
    }

    pub fn text(&self) -> Result<String, Error> {
        self.subscriptions.iter().map(subscription).chain(self.trips.iter().map(trip)).collect()
    }
}
