//! `approve` and `refuse`

use lifecycle_core::{
    __console::{AnyJobType, Erased},
    Status,
};

use super::{
    arguments::Decide,
    change::report,
    show::{describe, flags},
    terminal::{Table, Terminal},
};
use crate::{
    Console,
    act::Act,
    console::the_one,
    problem::{Fault, Problem},
    requests::{Reply, Request, Verdict, requests},
};

pub async fn run(
    console: &Console,
    job_types: &[AnyJobType],
    verdict: Verdict,
    decide: &Decide,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    let Decide { id, signature, question, .. } = decide;
    let (job_type, operation) = the_one(job_types, id, "--kind").await?;
    let status = operation.status(job_type.now());
    let (question, typed) = (question.as_deref(), decide.value.as_deref());
    let reply = if let Some(pause) = decide.pause {
        Reply { verdict, pause, question, digest: decide.digest, typed }
    } else {
        let request = pending(&status, question)?;
        let mut table = Table::default();
        console
            .revealed(&operation)
            .iter()
            .flat_map(|it| it.lines())
            .for_each(|line| table.row(&[&"job", &line]));
        describe(job_type, request, &mut table);
        terminal.remark_table(&table)?;
        let instead = format!("name what you decide with {}", flags(request));
        if signature.yes {
            return Err(Problem::bad_input(format!(
                "--yes cannot decide what nobody has seen; {instead}"
            )));
        }
        terminal.confirm(&format!("{verdict:?} this for {} {id:?}?", job_type.kind()), &instead)?;
        let (pause, question) = (request.pause.id(), request.question());
        Reply { verdict, pause, question, digest: request.digest(), typed }
    };
    let change = reply.change(job_type, &status)?;
    let act = Act::new(&signature.actor, &signature.reason, format!("{change:?}"))?;
    let done =
        act.editing(reply.edit(&status)).change(job_type, id, operation.seen(), &change).await?;
    report(job_type, &done.operation, terminal)
}

fn pending<'a>(status: &'a Status<Erased>, question: Option<&str>) -> Result<Request<'a>, Problem> {
    let open = requests(status);
    let names: Vec<_> = open.iter().filter_map(|it| it.question()).collect();
    match (&open[..], question) {
        ([], _) => {
            Err(Problem::new(Fault::Refused, format!("there is nothing to decide. {status}")))
        }
        ([only], None) => Ok(*only),
        _ => open.iter().find(|it| it.question() == question).copied().ok_or_else(|| {
            Problem::bad_input(format!(
                "its open questions are {names:?}; --question must name one of them"
            ))
        }),
    }
}
