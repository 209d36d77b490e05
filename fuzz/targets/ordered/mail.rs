//! A job type with an outbox, and all that a host does with one.

use std::hint::black_box;

use lifecycle_core::{
    By, Delivery, Error, Lifecycle, ManualClock, Registry, State, States, Timestamp, Tracker,
    block_on,
};
use lifecycle_fuzz::{
    host::{AnyStore, Errand},
    inspect,
    parts::filler,
    script::{START, pick, time},
};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "mail", outbox)]
pub struct Mail;

#[derive(Clone, Copy)]
pub enum Chore {
    Create,
    Move,
    Deliver,
    FailToDeliver,
    SetAside,
    PutBack,
    Discard,
    Inspect,
    Purge,
    Pass,
}

const CHORES: [Chore; 10] = {
    use Chore::*;
    [Create, Move, Deliver, FailToDeliver, SetAside, PutBack, Discard, Inspect, Purge, Pass]
};

pub struct PostOffice {
    pub mails: Tracker<Mail, AnyStore>,
    clock: ManualClock,
}

impl PostOffice {
    pub fn new(store: AnyStore, clock: &ManualClock) -> Self {
        Self { mails: Tracker::new(store).with_clock(clock.clone()), clock: clock.clone() }
    }

    pub fn run(&self, [chore, which, argument, when]: Errand) -> Result<(), Error> {
        let (mails, id, number) = (&self.mails, pick(&["m", "n"], which), u64::from(argument % 4));
        self.clock.set(time(START, when));
        let deliver = |delivery, is_up: bool| {
            let send = async |_, entry| {
                inspect::entry(&entry);
                if is_up { Ok(()) } else { Err("it is down".into()) }
            };
            block_on(mails.deliver_with(delivery, send)).map(|tally| drop(format!("{tally:?}")))
        };
        match pick(&CHORES, chore) {
            Chore::Create => block_on(mails.create(id, &Mail, "api")).map(drop),
            Chore::Move => {
                // A long note makes a message of several pieces.
                let note = filler(if argument >= 240 { 17 } else { 0 });
                let (state, by) =
                    (State::from_tag(argument % 8).unwrap(), By::new("api").note(&note));
                block_on(mails.observe(id, lifecycle_core::Report::new(state, by))).map(drop)
            }
            Chore::Deliver => deliver(Delivery::new(), true),
            Chore::FailToDeliver => deliver(Delivery::new(), false),
            Chore::SetAside => deliver(Delivery::new().max_tries(1), false),
            Chore::PutBack => block_on(mails.put_back(id, number)).map(drop),
            Chore::Discard => block_on(mails.discard(id, number)).map(drop),
            Chore::Inspect => {
                let mut last = None;
                while let Some(next) = block_on(mails.list_set_aside(last.as_ref(), 1))?.pop() {
                    last = Some(black_box(next));
                }
                block_on(mails.health()).map(|health| drop(health.to_string()))
            }
            Chore::Purge => {
                let _ = block_on(mails.purge_ended(Timestamp::MAX))?;
                block_on(mails.drop_tombstones(Timestamp::MAX)).map(drop)
            }
            Chore::Pass => {
                let mut registry = Registry::new();
                registry.add(mails)?.deliver(Delivery::new(), async |_, _| Ok(()));
                block_on(registry.run_once("upkeep", |error| drop(error.to_string())));
                Ok(())
            }
        }
    }
}
