//! The library beside other people's software: agent protocols, other crates' types, and an HTTP service.

mod a2a_tasks;
mod columns;
mod export_service;
mod fields;
mod live_exports;
mod mcp_tasks;
mod metered;
mod schemas;
mod service;
mod support;
mod times;
mod workers;
