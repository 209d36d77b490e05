//! Owns the workspace's examples and tests, and compiles the manual's snippets.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/approvals.md")]
mod approvals {}

#[cfg(doctest)]
#[doc = include_str!("../docs/attributes.md")]
mod attributes {}

#[cfg(doctest)]
#[doc = include_str!("../docs/changing-a-job-type.md")]
mod changing_a_job_type {}

#[cfg(doctest)]
#[doc = include_str!("../docs/effects.md")]
mod effects {}

#[cfg(doctest)]
#[doc = include_str!("../docs/families.md")]
mod families {}

#[cfg(doctest)]
#[doc = include_str!("../docs/finding.md")]
mod finding {}

#[cfg(doctest)]
#[doc = include_str!("../docs/job-queue.md")]
mod job_queue {}

#[cfg(doctest)]
#[doc = include_str!("../docs/monitoring.md")]
mod monitoring {}

#[cfg(doctest)]
#[doc = include_str!("../docs/mysql.md")]
mod mysql {}

#[cfg(doctest)]
#[doc = include_str!("../docs/ordering.md")]
mod ordering {}

#[cfg(doctest)]
#[doc = include_str!("../docs/own-machines.md")]
mod own_machines {}

#[cfg(doctest)]
#[doc = include_str!("../docs/own-table.md")]
mod own_table {}

#[cfg(doctest)]
#[doc = include_str!("../docs/postgres.md")]
mod postgres {}

#[cfg(doctest)]
#[doc = include_str!("../docs/protocols.md")]
mod protocols {}

#[cfg(doctest)]
#[doc = include_str!("../docs/redis.md")]
mod redis {}

#[cfg(doctest)]
#[doc = include_str!("../docs/running.md")]
mod running {}

#[cfg(doctest)]
#[doc = include_str!("../docs/sqlite.md")]
mod sqlite {}

#[cfg(doctest)]
#[doc = include_str!("../docs/states.md")]
mod states {}

#[cfg(doctest)]
#[doc = include_str!("../docs/steps.md")]
mod steps {}

#[cfg(doctest)]
#[doc = include_str!("../docs/status-column.md")]
mod status_column {}

#[cfg(doctest)]
#[doc = include_str!("../docs/stores.md")]
mod stores {}

#[cfg(doctest)]
#[doc = include_str!("../docs/telemetry.md")]
mod telemetry {}

#[cfg(doctest)]
#[doc = include_str!("../docs/timeouts-and-effects.md")]
mod timeouts_and_effects {}

#[cfg(doctest)]
#[doc = include_str!("../docs/upkeep.md")]
mod upkeep {}

#[cfg(doctest)]
#[doc = include_str!("../docs/webhooks.md")]
mod webhooks {}

#[cfg(doctest)]
#[doc = include_str!("../docs/writing-a-store.md")]
mod writing_a_store {}

#[cfg(doctest)]
#[doc = include_str!("../docs/workers.md")]
mod workers {}

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/console.md")]
mod console {}

#[cfg(doctest)]
#[doc = include_str!("../docs/other-crates.md")]
mod other_crates {}

#[cfg(doctest)]
#[doc = include_str!("../docs/tutorial.md")]
mod tutorial {}

#[cfg(doctest)]
#[doc = include_str!("../docs/upgrading.md")]
mod upgrading {}
