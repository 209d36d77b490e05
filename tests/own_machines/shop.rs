//! One order of the `orders` example, and the example itself.

use std::time::Duration;

use lifecycle_core::{Action, Entry, Error, Operation, Outcome, Report, Tracker};

use crate::{
    order::{CAPTURE, Order, Payment},
    programs::example,
    sites::{AnyStore, Site},
};

pub const ID: &str = "order-1";
pub const DAY: Duration = Duration::from_hours(24);

pub struct Shop {
    pub orders: Tracker<Order, AnyStore>,
}

impl Shop {
    pub async fn pending(site: &Site) -> Self {
        let orders = site.tracker();
        orders.create(ID, &Order { cents: 9000 }, "checkout").await.unwrap();
        Self { orders }
    }

    pub async fn authorized(site: &Site) -> Self {
        let shop = Self::pending(site).await;
        shop.command(Payment::Authorized).await.unwrap();
        shop
    }

    pub async fn get(&self) -> Operation<Order> {
        self.orders.get_with_history(ID).await.unwrap()
    }

    pub async fn state(&self) -> Payment {
        self.get().await.state()
    }

    pub async fn entries(&self, action: Action) -> Vec<Entry<Payment>> {
        self.get().await.history().filter(|entry| entry.action() == action).collect()
    }

    pub async fn command(&self, to: Payment) -> Result<Outcome, Error> {
        Ok(self.orders.update(ID, |op| op.move_to(to, "clerk")).await?.into_value())
    }

    pub async fn observe(&self, report: Report<'_, Order>) -> Outcome {
        self.orders.observe(ID, report).await.unwrap().into_value()
    }

    pub async fn capture(&self) -> Result<String, Error> {
        self.orders.effect(ID, &CAPTURE, &9000, |_| async { Ok("receipt".into()) }, "shop").await
    }

    /// Says whether there was anything to do.
    pub async fn sweep(&self) -> bool {
        let swept = self.orders.sweep("sweeper").await.unwrap();
        assert!(swept.failures().is_empty(), "{swept:?}");
        !swept.written().is_empty()
    }
}

pub fn webhook(sequence: u64, state: Payment) -> Report<'static, Order> {
    Report::new(state, "provider").sequence(sequence)
}

on_both_databases!(the_example_tells_its_story);

async fn the_example_tells_its_story(site: &Site) {
    let output = example("orders").arg(&site.address).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let story = String::from_utf8(output.stdout).unwrap();
    assert_eq!(story.matches("the provider takes").count(), 1, "{story}");
    assert!(story.contains("Closed, with 4500 of 9000 refunded"), "{story}");
    assert!(story.contains("swept: order-2 is Expired"), "{story}");
    assert!(story.ends_with("order-3 is Expired, and the provider says Captured\n"), "{story}");
}
