//! The library beside other people's software: agent protocols, their SDKs, and an HTTP service.

mod a2a_tasks;
mod answers;
mod export_service;
mod live_exports;
mod mcp_tasks;
mod service;
mod support;
mod workers;
