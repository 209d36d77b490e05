//! Machines of an application's own: timeouts, strict paths, changing data and effects.

#[macro_use]
#[path = "../support/sites.rs"]
mod sites;
#[path = "../../examples/orders/order.rs"]
#[allow(dead_code, reason = "its `Order` has no outbox")]
mod example_order;
mod order;
#[path = "../support/programs.rs"]
mod programs;

mod asking;
mod capture_race;
mod effects;
mod news;
mod our_moves;
mod quiet;
mod shop;
mod timeouts;
mod unplaced;
mod wrong_dates;
