//! `show`

use lifecycle_core::{
    __console::{AnyEntry, AnyJobType, Erased, ResultType},
    EffectState, IdempotencyKey, Status,
};
use serde::Serialize;

use super::{
    arguments::Show,
    terminal::{Table, Terminal},
};
use crate::{
    Console,
    briefing::{Briefing, deed, details},
    console::the_one,
    offers::{Plain, name_of},
    problem::Problem,
    requests::{Request, hint, requests},
};

/// The status's own fields, and beside them what only `show` prints.
#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    status: &'a Status<Erased>,
    wrong: Vec<String>,
    owner: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_worker: Option<&'a str>,
    next_step: &'static str,
    references: &'a [(String, String)],
    effects: Vec<Effect<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<Parent<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revealed: Option<String>,
    history: &'a [AnyEntry],
}

#[derive(Serialize)]
struct Effect<'a> {
    name: &'a str,
    state: EffectState,
    key: IdempotencyKey,
}

#[derive(Serialize)]
struct Parent<'a> {
    kind: &'a str,
    id: &'a str,
}

pub async fn run(
    console: &Console,
    job_types: &[AnyJobType],
    show: &Show,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    let (job_type, operation) = the_one(job_types, &show.id, "--kind").await?;
    let skipped = operation.seen().entries.saturating_sub(show.last.get() as u64);
    let history = job_type.entries(&show.id, skipped, show.last.get()).await?;
    let briefing = Briefing::of(job_type, operation).await?;
    let operation = &briefing.operation;
    let effects = operation.effects().iter().map(|it| Effect {
        name: it.name(),
        state: it.state(),
        key: operation.idempotency_key(it.name()),
    });
    let shown = Shown {
        status: &briefing.status,
        wrong: briefing.points().into_iter().map(|it| it.wrong).collect(),
        owner: briefing.owner(),
        last_worker: briefing.last_work().map(AnyEntry::actor),
        next_step: briefing.next_step(),
        references: operation.references(),
        effects: effects.collect(),
        parent: operation.parent().map(|(kind, id)| Parent { kind, id }),
        revealed: console.revealed(operation),
        history: &history,
    };
    if terminal.wants_json {
        return Ok(terminal.json(&shown)?);
    }
    let mut table = Table::default();
    summary(&briefing, &shown, &mut table);
    facts(&briefing, &shown, &mut table);
    commands(&briefing, &mut table);
    terminal.table(&table)?;
    terminal.line("")?;
    let mut table = Table::default();
    table.row(&[&"#", &"AT", &"STATE", &"ACTOR", &"WHAT HAPPENED"]);
    for it in &history {
        let details = details(it);
        let details = details.map(|details| format!(" ({details})")).unwrap_or_default();
        let what = format!("{}{details}", deed(it, operation));
        table.row(&[&it.number(), &it.at(), &it.state().name(), &it.actor(), &what]);
        for line in it.text().into_iter().chain(it.note()).flat_map(str::lines) {
            table.row(&[&"", &"", &"", &"", &format_args!("| {line}")]);
        }
    }
    Ok(terminal.table(&table)?)
}

fn summary(briefing: &Briefing<'_>, shown: &Shown<'_>, table: &mut Table) {
    let Briefing { operation, status, .. } = briefing;
    table.row(&[&"id", &status.id()]);
    table.row(&[&"kind", &status.kind()]);
    table.row(&[&"state", &operation.state().name()]);
    table.row(&[&"status", status]);
    shown.wrong.iter().for_each(|wrong| table.row(&[&"wrong", wrong]));
    briefing.amendment().iter().for_each(|entry| table.row(&[&"amended by", &entry.actor()]));
    let reason = briefing.amendment().and_then(AnyEntry::text).or(operation.reason());
    reason.iter().flat_map(|it| it.lines()).for_each(|line| table.row(&[&"reason", &line]));
    if let Some((kind, id)) = &briefing.failed_child {
        table.row(&[&"failed child", &format_args!("{kind} {id}")]);
    }
    table.row(&[&"owner", &shown.owner]);
    table.row(&[&"last worker", &shown.last_worker.unwrap_or("none")]);
    table.row(&[&"next step", &shown.next_step]);
}

fn facts(briefing: &Briefing<'_>, shown: &Shown<'_>, table: &mut Table) {
    let status = shown.status;
    briefing.tries().iter().for_each(|tries| table.row(&[&"tries", tries]));
    status.not_before().iter().for_each(|time| table.row(&[&briefing.wait().to_lowercase(), time]));
    table.row(&[&"time", status.timings()]);
    if let Some(progress) = status.progress() {
        let total = progress.total().map(|total| format!(" of {total}")).unwrap_or_default();
        let text = progress.message().map(|text| format!(": {text}")).unwrap_or_default();
        table.row(&[&"progress", &format_args!("{}{total}{text}", progress.count())]);
    }
    if let Some(Parent { kind, id }) = shown.parent {
        table.row(&[&"parent", &format_args!("{kind} {id}")]);
    }
    status.children().iter().for_each(|children| table.row(&[&"children", children]));
    for (name, value) in shown.references {
        table.row(&[&"reference", &format_args!("{name}={value}")]);
    }
    for step in briefing.operation.steps() {
        let how = if step.is_done() { "done" } else { "not done" };
        table.row(&[&"step", &format_args!("{}: {how}", step.name())]);
    }
    for Effect { name, state, key } in &shown.effects {
        table.row(&[&"effect", &format_args!("{name}: {state}, key {key}")]);
    }
    status.undos_owed().iter().for_each(|name| table.row(&[&"undo owed", name]));
    for it in &briefing.messages {
        table.row(&[&"set aside", &format_args!("entry {}: {}", it.number, it.last_error)]);
    }
    shown.revealed.iter().flat_map(|it| it.lines()).for_each(|line| table.row(&[&"job", &line]));
    requests(status).into_iter().for_each(|request| describe(briefing.job_type, request, table));
}

/// The commands that can help, less the id and the signature.
fn commands(Briefing { offers, messages, status, .. }: &Briefing<'_>, table: &mut Table) {
    let mut all: Vec<_> = offers.can_ask.then(|| "probe".to_owned()).into_iter().collect();
    all.extend(requests(status).first().map(|_| "approve or refuse".to_owned()));
    for (effects, how) in [(&offers.in_doubt, "happened"), (&offers.to_correct, "corrected")] {
        for effect in effects {
            let name = for_a_shell(&effect.name);
            let settle = format!("settle --effect={name} --as {how}");
            all.push(match &effect.result {
                ResultType::Nothing => settle,
                ResultType::Of(form) => format!("{settle} --value <{}>", hint(form)),
                ResultType::Unknown => {
                    format!("{settle} --value <any result, as JSON; it cannot be checked>")
                }
                ResultType::Withheld => {
                    format!("give the registry the probe of {name}, if it happened")
                }
            });
        }
    }
    for effect in offers.in_doubt.iter().filter(|it| it.in_flight_until.is_none()) {
        all.push(format!(
            "settle --effect={} --as <did-not-happen or declined>",
            for_a_shell(&effect.name)
        ));
    }
    all.extend(offers.to_undo.iter().map(|name| format!("undone --effect={}", for_a_shell(name))));
    if !offers.facts.is_empty() {
        let facts: Vec<_> = offers.facts.iter().map(name_of).collect();
        all.push(format!("reconcile --as <{}>", facts.join(" or ")));
    }
    for verb in ["put-back", "discard"] {
        all.extend(messages.iter().map(|it| format!("{verb} --entry {}", it.number)));
    }
    all.extend(offers.plain.iter().map(|choice| match choice {
        Plain::CancelNow => "cancel --now".into(),
        other => name_of(other),
    }));
    all.push("amend --to <state>, if the record is wrong".into());
    all.iter().for_each(|command| table.row(&[&"you can", command]));
}

/// What is asked, and the flags that name it.
pub fn describe(job_type: &AnyJobType, request: Request<'_>, table: &mut Table) {
    request.question().iter().for_each(|name| table.row(&[&"question", name]));
    request.prompt().iter().flat_map(|it| it.lines()).for_each(|line| table.row(&[&"asks", &line]));
    let label = if request.needs_value() { "--value" } else { "--value, to edit it" };
    request.form(job_type).iter().for_each(|form| table.row(&[&label, &hint(form)]));
    request.approvers().iter().for_each(|approvers| table.row(&[&"approvals", approvers]));
    request.edit_warning().iter().for_each(|warning| table.row(&[&"warning", warning]));
    request.pause.deadline().iter().for_each(|deadline| table.row(&[&"deadline", deadline]));
    table.row(&[&"decide with", &flags(request)]);
}

pub fn flags(request: Request<'_>) -> String {
    let digest = request.digest().map(|digest| format!(" --digest {digest}")).unwrap_or_default();
    let question = request.question().map(|name| format!(" --question={}", for_a_shell(name)));
    format!("--pause {}{digest}{}", request.pause.id(), question.unwrap_or_default())
}

/// A name is anyone's text, so only a plain one is offered for pasting into a shell.
fn for_a_shell(name: &str) -> &str {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.:".contains(it));
    if is_plain { name } else { "NAME" }
}
