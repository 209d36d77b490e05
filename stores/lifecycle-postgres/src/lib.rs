//! The postgres store for `lifecycle-core`.
