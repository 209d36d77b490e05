//! A health report's lists, in words and most urgent first.

use lifecycle_core::{
    __console::{AnyOperation, Erased, Survey, span},
    Health, Timestamp,
    health::Listing,
};

use crate::filter::Need;

/// One reason for attention, and the operations that have it.
pub struct Concern {
    pub title: &'static str,
    pub total: u64,
    /// The first few ids, each with what is the matter.
    pub cases: Vec<(String, String)>,
    /// The filter that lists them all.
    pub need: Option<Need>,
}

impl Concern {
    fn of<T>(
        title: &'static str,
        need: Option<Need>,
        listing: &Listing<T>,
        case: impl Fn(&T) -> (&str, String),
    ) -> Self {
        let cases =
            listing.items().iter().map(case).map(|(id, matter)| (id.into(), matter)).collect();
        Self { title, total: listing.total(), cases, need }
    }
}

pub fn concerns(health: &Health<Erased>) -> Vec<Concern> {
    let ago = |time: Timestamp| span(health.as_of().since(time));
    let all = [
        Concern::of("Effect in doubt", Some(Need::Effect), health.effects_in_doubt(), |it| {
            (
                it.id(),
                format!("{} began {} ago, and may have happened", it.effect(), ago(it.begun_at())),
            )
        }),
        Concern::of("Contradicted", Some(Need::Conflict), health.conflicts(), |it| {
            let [state, claimed] = it.state_names().map(|name| name.to_string());
            let claimed = if claimed == state { "otherwise of that" } else { &claimed };
            (it.id(), format!("it is {state}, and a report says {claimed}"))
        }),
        Concern::of("Unknown too long", Some(Need::Overdue), health.overdue_unknowns(), |it| {
            (
                it.id(),
                format!(
                    "its owner, {}, was to find out {} ago",
                    it.owner(),
                    ago(it.reconcile_by())
                ),
            )
        }),
        Concern::of("Overdue", Some(Need::Overdue), health.missed_deadlines(), |it| {
            (it.id(), format!("its {} deadline passed {} ago", it.overdue(), ago(it.deadline())))
        }),
        Concern::of("Stranded", None, health.stranded(), |it| (it.id(), it.way_out().into())),
        Concern::of("Dated in the future", None, health.future_dated(), |it| {
            (it.id(), format!("its last news is dated {}", it.dated()))
        }),
        Concern::of("Unreadable", None, health.unreadable(), |it| {
            (it.id(), it.error().to_string())
        }),
    ];
    all.into_iter().filter(|concern| concern.total > 0).collect()
}

/// The start of why it failed or was canceled, for a row of a list.
pub fn brief_reason(operation: &AnyOperation) -> Option<String> {
    const LONGEST: usize = 120;
    let mut letters = operation.reason().filter(|it| !it.is_empty())?.chars();
    let start: String = letters.by_ref().take(LONGEST).collect();
    Some(if letters.next().is_some() { start + "…" } else { start })
}

/// What is wrong with the job type's upkeep, rather than with one operation.
pub fn upkeep_faults(Survey { health, unswept, .. }: &Survey) -> Vec<String> {
    let (failing, set_aside) = health.outbox().map_or((0, 0), |it| (it.failing(), it.set_aside()));
    let counts = [
        (*unswept, "due for a sweep for over a minute; is anything sweeping?"),
        (failing, "failing in the outbox"),
        (set_aside, "set aside in the outbox"),
    ];
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect()
}
