//! An application with a console over it.

use std::time::Duration;

use lifecycle_console::Console;
use lifecycle_core::{
    Action, BoxError, Command, Digest, Effect, Entry, Failure, Join, Lifecycle, Parent, Pause,
    Registry, State, States, Tracker,
};
use serde::{Deserialize, Serialize};

use crate::sites::{AnyStore, Site};

pub const SECRET: &str = "card 4242";

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", outbox, guard = no_interns, checkpoint = u32, deadlines(silence = 60s, parked = 1h))]
#[lifecycle(edits = u64, backoff(initial = 1m, max = 1h))]
pub struct Refund {
    pub card: String,
}

fn no_interns(command: &Command<'_, Refund>) -> Result<(), BoxError> {
    if command.actor() == "intern" && matches!(command.action(), Action::Decide | Action::Dismiss) {
        return Err("interns decide nothing".into());
    }
    Ok(())
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
pub struct Export;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "file")]
pub struct File;

#[derive(States, Clone, Copy, Debug, PartialEq)]
pub enum Payment {
    #[lifecycle(tag = 0, initial, to(Paid, Expired), after(30m, to = Expired))]
    Pending,
    #[lifecycle(tag = 1, terminal, rename = "<paid>")]
    Paid,
    #[lifecycle(tag = 2, terminal)]
    Expired,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment)]
pub struct Order;

pub struct Office {
    pub refunds: Tracker<Refund, AnyStore>,
    pub exports: Tracker<Export, AnyStore>,
    pub files: Tracker<File, AnyStore>,
    pub orders: Tracker<Order, AnyStore>,
    pub console: Console,
    _registry: Registry,
}

impl Office {
    pub fn new(site: &Site) -> Self {
        let (refunds, exports) = (site.tracker(), site.tracker());
        let (files, orders, mut registry) = (site.tracker(), site.tracker(), Registry::new());
        registry.add(&refunds).unwrap();
        registry.add(&exports).unwrap();
        registry.add(&files).unwrap();
        registry.add(&orders).unwrap();
        Self {
            refunds,
            exports,
            files,
            orders,
            console: Console::new(&registry),
            _registry: registry,
        }
    }

    pub async fn running(&self, id: &str) {
        self.refunds.create(id, &Refund { card: SECRET.into() }, "api").await.unwrap();
        self.refunds.update(id, |op| op.start("agent")).await.unwrap();
    }

    pub async fn failed(&self, id: &str) {
        self.running(id).await;
        self.refunds.update(id, |op| op.fail("the bank is closed", "agent")).await.unwrap();
    }

    pub async fn failed_for_good(&self, id: &str) {
        self.running(id).await;
        let failure = Failure::new("no such card").permanent();
        self.refunds.update(id, |op| op.fail_with(&failure, "agent")).await.unwrap();
    }

    pub async fn asking(&self, id: &str, prompt: &str) {
        self.running(id).await;
        self.ask(id, prompt).await;
    }

    pub async fn ask(&self, id: &str, prompt: &str) {
        let pause = Pause::approval().prompt(prompt).digest(Digest::of(prompt).unwrap());
        self.pause(id, pause.timeout(Duration::from_hours(24))).await;
    }

    pub async fn pause(&self, id: &str, pause: Pause) {
        self.refunds.update(id, |op| op.pause(pause.clone(), "agent")).await.unwrap();
    }

    /// Works on a refund that needs two approvers, and to be told that it is due in 3 days.
    pub async fn plan(&self, id: &str) -> State {
        const PAY: Effect<()> = Effect::new("pay").needs_approvers(2);
        self.refunds.create(id, &Refund { card: SECRET.into() }, "api").await.unwrap();
        let reply = self.refunds.run(id, "agent", async |work| {
            let cents = work.approval(&PAY, 25, Pause::from("Pay?").excluding("requester")).await;
            assert_eq!(work.ask::<u8>("days", "In how many days?").await?, 3);
            Ok(work.effect(&PAY, &cents?, async |_| Ok(())).await?)
        });
        reply.await.state().unwrap()
    }

    /// An export that waits for its files, `{id}/1` and so on.
    pub async fn family(&self, id: &str, size: u64) {
        self.exports.create(id, &Export, "api").await.unwrap();
        self.exports.update(id, |op| op.start("planner")).await.unwrap();
        let files = (1..=size).map(|number| (format!("{id}/{number}"), File));
        self.files.create_children(&Parent::new::<Export>(id), files, "planner").await.unwrap();
        self.exports
            .update(id, |op| op.join(Join::all_succeed().of(size), "planner"))
            .await
            .unwrap();
    }

    pub async fn state(&self, refund: &str) -> State {
        self.refunds.get(refund).await.unwrap().state()
    }

    pub async fn last_entry(&self, refund: &str) -> Entry<State> {
        self.refunds.history(refund, 0, 1000).await.unwrap().pop().unwrap()
    }

    pub async fn assert_family_is(&self, state: State, id: &str, size: u64) {
        assert_eq!(self.exports.get(id).await.unwrap().state(), state);
        for number in 1..=size {
            assert_eq!(self.files.get(&format!("{id}/{number}")).await.unwrap().state(), state);
        }
    }
}
