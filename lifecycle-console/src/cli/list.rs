//! `list`

use lifecycle_core::__console::{AnyJobType, span};

use super::{
    arguments::List,
    terminal::{Table, Terminal},
};
use crate::{
    Console,
    concerns::{brief_reason, particulars},
    problem::Problem,
};

/// How many operations are held in memory at once.
pub const PAGE: usize = 256;

pub async fn run(
    console: &Console,
    job_types: &[AnyJobType],
    list: &List,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    if list.after.is_some() && job_types.len() > 1 {
        return Err(Problem::bad_input("a cursor belongs to one job type; name it with --kind"));
    }
    let (mut table, mut remarks, mut is_empty) = (Table::default(), Vec::new(), true);
    table.row(&[&"KIND", &"ID", &"STATE", &"AGE", &"STATUS"]);
    for (job_type, search) in list.filter.clone().tidied(console).await?.search_each(job_types)? {
        let (kind, mut cursor, mut room) = (job_type.kind(), list.after.clone(), list.limit.get());
        while room > 0 {
            let found = job_type.search(&search, cursor.as_deref(), room.min(PAGE)).await?;
            for operation in &found.operations {
                let status = operation.status(job_type.now());
                if terminal.wants_json {
                    terminal.json(&status)?;
                } else {
                    let age = span(status.timings().age());
                    let notes = brief_reason(operation).into_iter().chain(particulars(&status));
                    let why: String = notes.map(|it| format!(" ({it})")).collect();
                    let status = format!("{status}{why}");
                    table.row(&[&kind, &operation.id(), &operation.state().name(), &age, &status]);
                }
                is_empty = false;
            }
            for (id, error) in &found.unreadable {
                terminal.complain(format_args!("{kind} {id:?} cannot be read: {error}"));
            }
            room = found.next.as_ref().map_or(0, |_| room.saturating_sub(found.operations.len()));
            cursor = found.next;
        }
        remarks.extend(
            cursor.map(|next| format!("There may be more: add --kind {kind} --after {next}")),
        );
    }
    if is_empty {
        terminal.remark("No operation matches.")?;
    } else if !terminal.wants_json {
        terminal.table(&table)?;
    }
    Ok(remarks.iter().try_for_each(|remark| terminal.remark(remark))?)
}
