//! Generated code with the library under another name, no prelude, and strict lints.
#![no_implicit_prelude]
#![deny(warnings, clippy::pedantic)]

// The usual name leads nowhere useful, so generated code that used it would not compile.
#[allow(unused_extern_crates)]
extern crate core as lifecycle_core;
extern crate lifecycle_core as jobs;

use ::jobs::{Lifecycle, States};
use ::serde::{Deserialize, Serialize};

#[derive(States)]
#[lifecycle(crate = ::jobs)]
enum Door {
    #[lifecycle(tag = 0, initial, to(Shut))]
    Open,
    #[lifecycle(tag = 1, terminal, data(ty = u32, version = 2, migrate_from = u8))]
    Shut,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(crate = ::jobs, kind = "visit", states = Door)]
struct Visit;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(crate = ::jobs, kind = "count", guard = allow, owner = "operator", budget = 9)]
#[lifecycle(output(ty = u32, version = 2, migrate_from = u8), codec = postcard)]
#[lifecycle(deadlines(silence = 30s))]
struct Count;

fn allow(command: &::jobs::Command<'_, Count>) -> ::core::result::Result<(), ::jobs::BoxError> {
    let Count = command.job()?;
    ::core::result::Result::Ok(())
}

#[::core::prelude::v1::test]
fn both_derives_follow_the_crate_setting() {
    let visit = Visit.accept("visit-1", "api").unwrap().to::<door::Shut>(7, "porter").unwrap();
    ::core::assert_eq!(visit.data::<door::Shut>().unwrap().unwrap(), 7);

    let count = Count.accept("count-1", "api").unwrap().start("worker-1").unwrap();
    ::core::assert_eq!(count.complete(3, "worker-1").unwrap().output().unwrap().unwrap(), 3);
}
