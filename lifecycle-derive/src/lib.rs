//! The derive macros of `lifecycle-core`, which re-exports them.
