//! The operator's console: its pages, its commands, a real browser, and its example.

#[macro_use]
#[path = "../support/sites.rs"]
#[allow(dead_code, reason = "other suites use the rest")]
mod sites;
#[path = "../support/programs.rs"]
mod programs;
#[path = "../support/wrapper.rs"]
mod wrapper;

mod acting;
mod browser;
mod clearing;
mod client;
mod commands;
mod cost;
mod example;
mod gateway;
mod office;
mod overview;
mod reading;
mod settling;
mod telling;
mod webdriver;
