//! The commands that change one operation or many alike, such as `cancel` and `rerun`.

use std::collections::{BTreeMap, BTreeSet};

use lifecycle_core::__console::{AnyJobType, AnyOperation, Change, Seen};

use super::{
    arguments::Selection,
    list::PAGE,
    terminal::{Table, Terminal},
};
use crate::{
    Console,
    act::{Act, Done},
    briefing::{entries_up_to, has_open_conflict},
    console::the_one,
    filter::Filter,
    problem::{Fault, Problem},
};

/// The most operations that one command changes. Their ids are held in memory while the operator
/// confirms.
const MOST_AT_ONCE: usize = 100_000;

struct Target<'a> {
    job_type: &'a AnyJobType,
    id: String,
    seen: Seen,
    is_child: bool,
    is_parent: bool,
}

/// The operations that will be changed, as they were when the operator was asked.
struct Plan<'a> {
    change: &'a Change,
    targets: Vec<Target<'a>>,
    by_kind_and_state: BTreeMap<(&'static str, &'static str), u64>,
    /// How many of them have children, and whose change can reach those at any depth.
    parents: u64,
}

pub async fn run(
    console: &Console,
    job_types: &[AnyJobType],
    change: &Change,
    selection: &Selection,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    let Selection { ids, signature, filter, .. } = selection;
    let mut plan =
        Plan { change, targets: Vec::new(), by_kind_and_state: BTreeMap::new(), parents: 0 };
    if ids.is_empty() {
        plan.add_matching(job_types, &filter.clone().with_parent_kind(console).await?, terminal)
            .await?;
    }
    for id in ids.iter().collect::<BTreeSet<_>>() {
        let (job_type, operation) = the_one(job_types, id, "--kind").await?;
        if plan.lacks_conflict(job_type, &operation).await? {
            return Err(Problem::new(Fault::Refused, format!("{id:?} has no conflict to dismiss")));
        }
        plan.add(job_type, &operation)?;
    }
    if plan.targets.is_empty() {
        return Err(Problem::new(Fault::Refused, "no operation that matches allows that now"));
    }
    if ids.len() != 1 || plan.parents > 0 {
        plan.announce(signature.yes, terminal)?;
    }

    let act = Act::new(&signature.actor, &signature.reason, format!("{change:?}"))?;
    if matches!(change, Change::Rerun) {
        // Parents go first, since a child cannot be rerun under one that was canceled.
        plan.targets.sort_by_key(|it| (it.seen.created_at, it.is_child, !it.is_parent));
    }
    for (done, Target { job_type, id, seen, .. }) in plan.targets.iter().enumerate() {
        match act.change(job_type, id, *seen, change).await {
            // Read a parent again, since a write's result lacks the counts of its children.
            Ok(Done { operation: changed, .. }) if changed.is_parent() => {
                report(job_type, &job_type.get(id).await.unwrap_or(changed), terminal)?
            }
            Ok(Done { operation: changed, .. }) => report(job_type, &changed, terminal)?,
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
    /// Refuses a state that the job type lacks, before anything changes.
    fn check(&self, job_type: &AnyJobType) -> Result<(), Problem> {
        if let Change::Amend(to) = self.change {
            job_type.state(to)?;
        }
        Ok(())
    }

    /// Whether it is to be dismissed, and has nothing to dismiss.
    async fn lacks_conflict(
        &self,
        job_type: &AnyJobType,
        operation: &AnyOperation,
    ) -> Result<bool, Problem> {
        if !matches!(self.change, Change::DismissConflicts) {
            return Ok(false);
        }
        let newest = entries_up_to(job_type, operation.id(), operation.seen().entries).await?;
        Ok(!has_open_conflict(job_type, operation, &newest).await?)
    }

    fn add(&mut self, job_type: &'a AnyJobType, operation: &AnyOperation) -> Result<(), Problem> {
        if self.targets.len() == MOST_AT_ONCE {
            return Err(Problem::bad_input(format!(
                "more than {MOST_AT_ONCE} match; narrow the filter"
            )));
        }
        self.check(job_type)?;
        let (is_child, is_parent) = (operation.parent().is_some(), operation.is_parent());
        let reaches_down = matches!(
            self.change,
            Change::RequestCancel
                | Change::Cancel
                | Change::Rerun
                | Change::Amend(_)
                | Change::Reconcile(_)
        );
        self.parents += u64::from(is_parent && reaches_down);
        *self.by_kind_and_state.entry((job_type.kind(), operation.state().name())).or_default() +=
            1;
        let (id, seen) = (operation.id().into(), operation.seen());
        self.targets.push(Target { job_type, id, seen, is_child, is_parent });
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
        for (job_type, search) in filter.search_each(job_types)? {
            self.check(job_type)?;
            let mut cursor = None;
            loop {
                let found = job_type.search(&search, cursor.as_deref(), PAGE).await?;
                for (id, error) in &found.unreadable {
                    terminal.complain(format_args!(
                        "{} {id:?} cannot be read: {error}",
                        job_type.kind()
                    ));
                }
                for operation in &found.operations {
                    if job_type.allows(operation, self.change)
                        && !self.lacks_conflict(job_type, operation).await?
                    {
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
        const ENDING: &str = "Ending one cancels all its descendants";
        let (question, reach) = match self.change {
            Change::RequestCancel | Change::Cancel => (format!("Cancel {operations}?"), ENDING),
            Change::Amend(to) => (format!("Amend {operations} to {to}?"), ENDING),
            Change::Rerun => (
                format!("Rerun {operations}?"),
                "A rerun reopens the descendants that stand in its way",
            ),
            Change::Reconcile(_) => (format!("Reconcile {operations}?"), ENDING),
            Change::Retry => (format!("Retry {operations}?"), ""),
            Change::Expedite => (format!("Run {operations} now?"), ""),
            _ => (format!("Change {operations}?"), ""),
        };
        if self.parents > 0 {
            terminal.remark(format_args!("Parents among them: {}. {reach}.", self.parents))?;
        }
        if is_agreed {
            Ok(terminal.remark(format_args!("{question} yes"))?)
        } else {
            terminal.confirm(&question, "add --yes")
        }
    }

    /// The child, if its cancel or rerun was refused only because its parent's, earlier in the plan,
    /// had already reached it. That is no failure.
    async fn reached_through_parent(
        &self,
        job_type: &AnyJobType,
        id: &str,
        problem: &Problem,
    ) -> Option<AnyOperation> {
        if problem.fault != Fault::Changed {
            return None;
        }
        let child = job_type.get(id).await.ok().filter(|it| it.parent().is_some())?;
        let status = child.status(job_type.now());
        let was_reached = match self.change {
            Change::RequestCancel | Change::Cancel => {
                status.cause().is_some() || status.cancel_request().is_some()
            }
            Change::Rerun => !child.state().is_terminal(),
            _ => false,
        };
        was_reached.then_some(child)
    }
}
