//! Our types in other crates' places: columns, fields, schemas, times and metrics.

mod columns;
mod dependencies;
mod fields;
mod metered;
mod schemas;
mod support;
mod times;
