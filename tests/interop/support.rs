//! A standard job, an own machine and a clock.

use std::{collections::BTreeMap, time::Duration};

use lifecycle_core::{Lifecycle, Operation, States, Timestamp};
use serde::{Deserialize, Serialize};

/// A job whose output postcard can hold and JSON cannot.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "grid", output = BTreeMap<(u8, u8), u8>)]
pub struct Grid;

#[derive(States, Clone, Copy, Debug, PartialEq)]
#[lifecycle(sqlx, rusqlite, schemars, rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Payment {
    #[lifecycle(tag = 0, initial, to(OnHold, Expired), after(30m, to = Expired))]
    Pending,
    #[lifecycle(tag = 1, to(Captured, Expired), overdue = 1h, data(ty = u64, latest))]
    OnHold,
    #[lifecycle(tag = 2, terminal, rename = "PAID")]
    Captured,
    #[lifecycle(tag = 3, terminal)]
    Expired,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment)]
pub struct Order;

pub fn completed_grid() -> Operation<Grid> {
    let op = Grid.accept("grid-1", "api").unwrap().start("worker-1").unwrap();
    op.complete(BTreeMap::from([((0, 0), 1)]), "worker-1").unwrap().erase()
}

pub fn minute(minutes: u64) -> Timestamp {
    "2026-03-01T10:00:00Z".parse::<Timestamp>().unwrap() + Duration::from_mins(minutes)
}
