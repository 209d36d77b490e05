//! Owns the workspace's examples and tests, and compiles the manual's snippets.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/guide/approvals.md")]
mod guide_approvals {}

#[cfg(doctest)]
#[doc = include_str!("../docs/guide/effects.md")]
mod guide_effects {}

#[cfg(doctest)]
#[doc = include_str!("../docs/guide/fan-out.md")]
mod guide_fan_out {}

#[cfg(doctest)]
#[doc = include_str!("../docs/guide/own-states.md")]
mod guide_own_states {}

#[cfg(doctest)]
#[doc = include_str!("../docs/guide/stores.md")]
mod guide_stores {}

#[cfg(doctest)]
#[doc = include_str!("../docs/guide/testing.md")]
mod guide_testing {}

#[cfg(doctest)]
#[doc = include_str!("../docs/guide/tutorial.md")]
mod guide_tutorial {}

#[cfg(doctest)]
#[doc = include_str!("../docs/guide/webhooks.md")]
mod guide_webhooks {}

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/console.md")]
mod reference_console {}

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/databases.md")]
mod reference_databases {}

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/integrations.md")]
mod reference_integrations {}

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/job-types.md")]
mod reference_job_types {}

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/operations.md")]
mod reference_operations {}

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/work.md")]
mod reference_work {}
