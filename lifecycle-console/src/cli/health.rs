//! `health`

use lifecycle_core::__console::{AnyJobType, Trouble, span};

use super::terminal::{Table, Terminal};
use crate::{
    problem::Problem,
    stock::{Stock, Stuck, Tally, all_clear, stuck},
};

pub async fn run(job_types: &[AnyJobType], terminal: &mut Terminal<'_>) -> Result<(), Problem> {
    let mut stocks = Vec::new();
    for job_type in job_types {
        let unreadable = if terminal.wants_json {
            let health = job_type.health().await?;
            terminal.json(&health)?;
            health.unreadable().total()
        } else {
            let stock = Stock::take(job_type, usize::MAX, None).await?;
            let troubles = stock.survey.cases.values().flat_map(|it| &it.troubles);
            let count = troubles.filter(|it| matches!(it, Trouble::Unreadable(_))).count();
            stocks.push(stock);
            count as u64
        };
        if unreadable > 0 {
            terminal.complain(format_args!("{unreadable} of {} cannot be read", job_type.kind()));
        }
    }
    if terminal.wants_json {
        return Ok(());
    }
    let stocks: Vec<_> = stocks.iter().collect();
    let blocks = [counts(&stocks), waits(&stocks), attention(&stuck(&stocks))];
    for (index, table) in blocks.iter().flatten().enumerate() {
        if index > 0 {
            terminal.line("")?;
        }
        terminal.table(table)?;
    }
    if let Some(news) = all_clear(&stocks) {
        terminal.line("")?;
        terminal.line(news)?;
    }
    Ok(())
}

fn counts(stocks: &[&Stock<'_>]) -> Option<Table> {
    let mut table = Table::default();
    table.row(&[&"KIND", &"STATE", &"COUNT", &"OLDEST"]);
    for Stock { job_type, survey, states } in stocks {
        for census in states {
            let oldest = survey.oldest(census.state).map(|age| span(age).to_string());
            table.row(&[
                &job_type.kind(),
                &census.state.name(),
                &census.count,
                &oldest.unwrap_or_default(),
            ]);
        }
    }
    (!stocks.is_empty()).then_some(table)
}

/// Each further count, with the flags that list what it counts.
fn waits(stocks: &[&Stock<'_>]) -> Option<Table> {
    let (mut table, mut has_rows) = (Table::default(), false);
    table.row(&[&"KIND", &"ALSO", &"LIST THEM WITH"]);
    for stock in stocks {
        let tallies = stock.unswept().into_iter().chain(stock.unresolved()).chain(stock.waits());
        let rows = tallies.map(|Tally { count, words, filter }| {
            let flag = filter.needs.map(|it| format!("--needs {it}"));
            (format!("{count} {words}"), flag.or(filter.state.map(|it| format!("--state {it}"))))
        });
        for (what, flag) in rows.chain(stock.outbox().map(|it| (it, None))) {
            table.row(&[&stock.job_type.kind(), &what, &flag.unwrap_or_default()]);
            has_rows = true;
        }
    }
    has_rows.then_some(table)
}

fn attention(stuck: &[Stuck<'_>]) -> Option<Table> {
    let mut table = Table::default();
    table.row(&[&"STUCK FOR", &"KIND", &"ID", &"OWNER", &"WHAT IS THE MATTER"]);
    for Stuck { job_type, id, case, matters, age } in stuck {
        let age = age.map_or("-".into(), |age| span(age).to_string());
        let why: Vec<_> =
            matters.iter().map(|it| format!("{}: {}.", it.concern.title(), it.words)).collect();
        table.row(&[&age, &job_type.kind(), id, &case.owner, &why.join(" ")]);
    }
    (!stuck.is_empty()).then_some(table)
}
