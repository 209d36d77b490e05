//! The sqlite store for `lifecycle-core`.
