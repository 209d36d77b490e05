//! The operator's console: its pages, its commands, a real browser, and its example.

#[macro_use]
#[path = "../support/sites.rs"]
#[allow(dead_code, reason = "other suites use the rest")]
mod sites;
#[path = "../support/programs.rs"]
mod programs;

mod acting;
mod browser;
mod client;
mod commands;
mod example;
mod office;
mod reading;
mod webdriver;
