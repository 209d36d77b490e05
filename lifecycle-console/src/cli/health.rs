//! `health`

use lifecycle_core::__console::{AnyJobType, Survey, span};

use super::terminal::{Table, Terminal};
use crate::{
    concerns::{concerns, upkeep_faults},
    problem::Problem,
};

pub async fn run(job_types: &[AnyJobType], terminal: &mut Terminal<'_>) -> Result<(), Problem> {
    let (mut counts, mut attention) = (Table::default(), Table::default());
    let mut is_calm = true;
    counts.row(&[&"KIND", &"STATE", &"COUNT", &"OLDEST"]);
    attention.row(&[&"NEEDS ATTENTION", &"KIND", &"ID", &"WHY"]);
    for job_type in job_types {
        let kind = job_type.kind();
        let survey = job_type.survey(usize::MAX).await?;
        let Survey { health, states, .. } = &survey;
        if let count @ 1.. = health.unreadable().total() {
            terminal.complain(format_args!("{count} of {kind} cannot be read"));
        }
        if terminal.wants_json {
            terminal.json(&health)?;
            continue;
        }
        for census in states {
            let oldest = census.oldest.map(|age| span(age).to_string()).unwrap_or_default();
            counts.row(&[&kind, &census.state.name(), &census.count, &oldest]);
        }
        for concern in concerns(health) {
            is_calm = false;
            concern
                .cases
                .iter()
                .for_each(|(id, why)| attention.row(&[&concern.title, &kind, id, why]));
            let unlisted = concern.total.saturating_sub(concern.cases.len() as u64);
            if unlisted > 0 {
                attention.row(&[&concern.title, &kind, &"", &format_args!("and {unlisted} more")]);
            }
        }
        for fault in upkeep_faults(&survey) {
            is_calm = false;
            attention.row(&[&"Upkeep", &kind, &"", &fault]);
        }
    }
    if !terminal.wants_json {
        terminal.table(&counts)?;
        terminal.line("")?;
        if is_calm {
            terminal.line("Nothing needs attention.")
        } else {
            terminal.table(&attention)
        }?;
    }
    Ok(())
}
