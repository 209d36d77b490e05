//! `show`

use lifecycle_core::{
    __console::{AnyEntry, AnyJobType, AnyOperation, Erased},
    EffectState, Status,
};
use serde::Serialize;

use super::{
    arguments::Show,
    terminal::{Table, Terminal},
};
use crate::{
    Console,
    console::the_one,
    offers::{Request, requests},
    problem::Problem,
};

/// The status's own fields, and beside them what only `show` prints.
#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    status: &'a Status<Erased>,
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
    let shown = Shown {
        status: &operation.status(job_type.now()),
        references: operation.references(),
        effects: operation
            .effects()
            .iter()
            .map(|it| Effect { name: it.name(), state: it.state() })
            .collect(),
        parent: operation.parent().map(|(kind, id)| Parent { kind, id }),
        revealed: console.revealed(&operation),
        history: &history,
    };
    if terminal.wants_json {
        return Ok(terminal.json(&shown)?);
    }
    terminal.table(&facts(&operation, &shown))?;
    terminal.line("")?;
    let mut table = Table::default();
    table.row(&[&"#", &"AT", &"STATE", &"ACTION", &"ACTOR", &"DETAILS"]);
    for it in &history {
        table.row(&[
            &it.number(),
            &it.at(),
            &it.state().name(),
            &it.action(),
            &it.actor(),
            &it.details(),
        ]);
    }
    Ok(terminal.table(&table)?)
}

fn facts(operation: &AnyOperation, shown: &Shown<'_>) -> Table {
    let (status, mut table) = (shown.status, Table::default());
    table.row(&[&"id", &status.id()]);
    table.row(&[&"kind", &status.kind()]);
    table.row(&[&"state", &operation.state().name()]);
    table.row(&[&"status", status]);
    operation.reason().iter().for_each(|reason| table.row(&[&"reason", reason]));
    table.row(&[&"attempt", &status.attempt()]);
    table.row(&[&"time", status.timings()]);
    status.overdue().iter().for_each(|deadline| table.row(&[&"overdue", deadline]));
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
    for Effect { name, state } in &shown.effects {
        table.row(&[&"effect", &format_args!("{name}: {state}")]);
    }
    shown.revealed.iter().flat_map(|it| it.lines()).for_each(|line| table.row(&[&"job", &line]));
    requests(status).into_iter().for_each(|request| describe(request, &mut table));
    table
}

/// What is asked, and the flags that name it.
pub fn describe(request: Request<'_>, table: &mut Table) {
    request.question().iter().for_each(|name| table.row(&[&"question", name]));
    request.prompt().iter().flat_map(|it| it.lines()).for_each(|line| table.row(&[&"asks", &line]));
    request.form().iter().for_each(|form| table.row(&[&"--value", form]));
    request.approvers().iter().for_each(|approvers| table.row(&[&"approvers", approvers]));
    request.pause.deadline().iter().for_each(|deadline| table.row(&[&"deadline", deadline]));
    table.row(&[&"decide with", &flags(request)]);
}

pub fn flags(request: Request<'_>) -> String {
    let digest = request.digest().map(|digest| format!(" --digest {digest}")).unwrap_or_default();
    // A question's name is anyone's text, so only a plain one is offered for pasting into a shell.
    let is_plain =
        |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.:".contains(it));
    let name = request.question().map(|name| if is_plain(name) { name } else { "NAME" });
    let question = name.map(|name| format!(" --question={name}")).unwrap_or_default();
    format!("--pause {}{digest}{question}", request.pause.id())
}
