//! `cancel`, `retry` and `amend`, of one operation or of many.

use std::collections::{BTreeMap, BTreeSet};

use lifecycle_core::__console::{AnyJobType, AnyOperation, Change, Seen};

use super::{
    arguments::Selection,
    list::PAGE,
    terminal::{Table, Terminal},
};
use crate::{
    Console,
    act::Act,
    console::the_one,
    filter::Filter,
    offers::is_offered,
    problem::{Fault, Problem},
};

/// The most operations that one command changes. Their ids are held in memory while the operator
/// confirms.
const MOST_AT_ONCE: usize = 100_000;

/// A change before its job type is known.
#[derive(Clone, Copy)]
pub enum Wish<'a> {
    Cancel,
    Retry,
    Amend(&'a str),
}

impl Wish<'_> {
    fn on(self, job_type: &AnyJobType) -> Result<Change, Problem> {
        Ok(match self {
            Self::Cancel => Change::RequestCancel,
            Self::Retry => Change::Retry,
            Self::Amend(to) => Change::Amend(job_type.state(to)?),
        })
    }
}

/// The operations that will be changed, as they were when the operator was asked.
struct Plan<'a> {
    wish: Wish<'a>,
    targets: Vec<(&'a AnyJobType, String, Seen)>,
    by_kind_and_state: BTreeMap<(&'static str, &'static str), u64>,
    /// How many of them have children, which a cancel or an amendment can reach at any depth.
    parents: u64,
}

pub async fn run(
    console: &Console,
    job_types: &[AnyJobType],
    wish: Wish<'_>,
    selection: &Selection,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    let Selection { ids, signature, filter, .. } = selection;
    let mut plan =
        Plan { wish, targets: Vec::new(), by_kind_and_state: BTreeMap::new(), parents: 0 };
    if ids.is_empty() {
        plan.add_matching(job_types, &filter.clone().with_parent_kind(console).await?, terminal)
            .await?;
    }
    for id in ids.iter().collect::<BTreeSet<_>>() {
        let (job_type, operation) = the_one(job_types, id, "--kind").await?;
        // A state that the job type lacks is refused before anything changes.
        wish.on(job_type)?;
        plan.add(job_type, &operation)?;
    }
    if plan.targets.is_empty() {
        return Err(Problem::new(Fault::Refused, "no operation that matches allows that now"));
    }
    if ids.len() != 1 || plan.parents > 0 {
        plan.announce(signature.yes, terminal)?;
    }

    for (done, (job_type, id, seen)) in plan.targets.iter().enumerate() {
        let act =
            Act { change: &wish.on(job_type)?, actor: &signature.actor, reason: &signature.reason };
        act.check()?;
        match act.on(job_type, id, *seen).await {
            // Read a parent again, since a write's result lacks the counts of its children.
            Ok((changed, _)) if changed.is_parent() => {
                report(job_type, &job_type.get(id).await.unwrap_or(changed), terminal)?
            }
            Ok((changed, _)) => report(job_type, &changed, terminal)?,
            Err(problem) if matches!(problem.fault, Fault::StoreDown | Fault::InDoubt) => {
                let untried = plan.targets.len() - done - 1;
                return Err(Problem::new(
                    problem.fault,
                    format!("{id:?}: {problem}; {untried} more were not tried"),
                ));
            }
            Err(problem) => match plan.reached_through_parent(job_type, id, &problem).await {
                Some(child) => report(job_type, &child, terminal)?,
                None => terminal.complain(format_args!("{} {id:?}: {problem}", job_type.kind())),
            },
        }
    }
    Ok(())
}

pub fn report(
    job_type: &AnyJobType,
    operation: &AnyOperation,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    let status = operation.status(job_type.now());
    if terminal.wants_json {
        return Ok(terminal.json(&status)?);
    }
    Ok(terminal.line(format_args!("{} {}: {status}", status.kind(), status.id()))?)
}

impl<'a> Plan<'a> {
    fn add(&mut self, job_type: &'a AnyJobType, operation: &AnyOperation) -> Result<(), Problem> {
        if self.targets.len() == MOST_AT_ONCE {
            return Err(Problem::bad_input(format!(
                "more than {MOST_AT_ONCE} match; narrow the filter"
            )));
        }
        self.parents +=
            u64::from(operation.is_parent() && !matches!(self.wish.on(job_type)?, Change::Retry));
        *self.by_kind_and_state.entry((job_type.kind(), operation.state().name())).or_default() +=
            1;
        self.targets.push((job_type, operation.id().into(), operation.seen()));
        Ok(())
    }

    async fn add_matching(
        &mut self,
        job_types: &'a [AnyJobType],
        filter: &Filter,
        terminal: &mut Terminal<'_>,
    ) -> Result<(), Problem> {
        if *filter == Filter::default() {
            return Err(Problem::bad_input(
                "name the operations by id, or with a filter such as --state",
            ));
        }
        for (job_type, asked) in filter.ask_each(job_types)? {
            let (change, mut cursor) = (self.wish.on(job_type)?, None);
            loop {
                let found = job_type.search(&asked, cursor.as_deref(), PAGE).await?;
                for (id, error) in &found.unreadable {
                    terminal.complain(format_args!(
                        "{} {id:?} cannot be read: {error}",
                        job_type.kind()
                    ));
                }
                for operation in &found.operations {
                    if is_offered(&change, operation, &operation.status(job_type.now())) {
                        self.add(job_type, operation)?;
                    }
                }
                let Some(next) = found.next else { break };
                cursor = Some(next);
            }
        }
        Ok(())
    }

    fn announce(&self, is_agreed: bool, terminal: &mut Terminal<'_>) -> Result<(), Problem> {
        let mut table = Table::default();
        self.by_kind_and_state
            .iter()
            .for_each(|((kind, state), count)| table.row(&[count, kind, state]));
        terminal.remark_table(&table)?;
        let count = self.targets.len();
        let operations =
            if count == 1 { "1 operation".into() } else { format!("{count} operations") };
        let question = match self.wish {
            Wish::Cancel => format!("Cancel {operations}?"),
            Wish::Retry => format!("Retry {operations}?"),
            Wish::Amend(to) => format!("Amend {operations} to {to}?"),
        };
        if self.parents > 0 {
            terminal.remark(format_args!(
                "Parents among them: {}. Ending one cancels all its descendants.",
                self.parents
            ))?;
        }
        if is_agreed {
            Ok(terminal.remark(format_args!("{question} yes"))?)
        } else {
            terminal.confirm(&question, "add --yes")
        }
    }

    /// The child, if its cancel was refused only because canceling its parent, earlier in the plan,
    /// had already reached it. That is no failure.
    async fn reached_through_parent(
        &self,
        job_type: &AnyJobType,
        id: &str,
        problem: &Problem,
    ) -> Option<AnyOperation> {
        if !matches!((self.wish, problem.fault), (Wish::Cancel, Fault::Changed)) {
            return None;
        }
        let child = job_type.get(id).await.ok().filter(|it| it.parent().is_some())?;
        let status = child.status(job_type.now());
        (status.cause().is_some() || status.cancel_request().is_some()).then_some(child)
    }
}
