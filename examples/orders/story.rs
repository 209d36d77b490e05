//! What happens to three orders.

use std::{sync::Arc, time::Duration};

use lifecycle_core::{
    Error, IdempotencyKey, ManualClock, Report, Search, Timestamp, Tracker, store::FullStore,
};

use crate::order::{CAPTURE, Order, Payment, payment, refund};

const CENTS: u64 = 9000;
const DAY: Duration = Duration::from_hours(24);

struct Shop {
    orders: Tracker<Order, Arc<dyn FullStore>>,
    clock: ManualClock,
}

pub async fn tell(store: Arc<dyn FullStore>) -> Result<(), Error> {
    let clock = ManualClock::new("2026-03-01T10:00:00Z".parse::<Timestamp>()?);
    let shop = Shop { orders: Tracker::new(store).with_clock(clock.clone()), clock };
    shop.an_order_is_paid_refunded_and_disputed().await?;
    shop.an_order_is_abandoned().await?;
    shop.a_capture_arrives_too_late().await
}

impl Shop {
    async fn an_order_is_paid_refunded_and_disputed(&self) -> Result<(), Error> {
        let id = &self.scene("An order is paid, partly refunded and disputed").await?;
        self.webhook(id, 2, "authorized", None).await?;
        self.webhook(id, 1, "pending", None).await?;

        for _click in 0..2 {
            println!("  capture: {}", self.capture(id).await?);
        }
        for (refund_id, cents, total) in [("refund-a", 2000, 2000), ("refund-b", 2500, 4500)] {
            let provider = |_key| async move { Ok(total) };
            let effect = refund(refund_id);
            let total = self.orders.effect(id, &effect, &cents, provider, "support").await?;
            println!("  refund of {cents}: {total} so far");
        }

        self.webhook(id, 6, "disputed", None).await?;
        self.webhook(id, 5, "refunded", Some(4500)).await?;
        self.webhook(id, 3, "paid", None).await?;
        self.webhook(id, 4, "refunded", Some(2000)).await?;
        self.webhook(id, 7, "closed", None).await?;
        let op = self.orders.get(id).await?;
        let refunded = op.data::<payment::Refunded>()?.unwrap_or(0);
        println!("  {:?}, with {refunded} of {CENTS} refunded", op.state());
        Ok(())
    }

    async fn an_order_is_abandoned(&self) -> Result<(), Error> {
        let id = &self.scene("An order is abandoned").await?;
        println!("  {}", self.orders.get(id).await?.status(self.orders.now()).sentence());
        self.clock.advance(Duration::from_mins(30));
        self.sweep().await
    }

    async fn a_capture_arrives_too_late(&self) -> Result<(), Error> {
        let id = &self.scene("A capture arrives after the expiry").await?;
        self.webhook(id, 1, "authorized", None).await?;
        self.clock.advance(7 * DAY);
        // The shop's own capture is refused, though no sweep has run.
        if let Err(refusal) = self.capture(id).await {
            println!("  capture: {refusal}");
        }
        self.sweep().await?;

        // But someone captured it in the provider's dashboard, so money has moved.
        self.webhook(id, 2, "paid", None).await?;
        for conflict in self.orders.health().await?.conflicts().items() {
            let (id, state, claimed) = (conflict.id(), conflict.state(), conflict.claimed());
            println!("  for a person: {id} is {state:?}, and the provider says {claimed:?}");
        }
        Ok(())
    }

    /// Places an order under a new id, so that the story can be told again in the same database.
    async fn scene(&self, title: &str) -> Result<String, Error> {
        println!("{title}");
        let placed = self.orders.count_by_state(&Search::oldest()).await?.total();
        let id = format!("order-{}", placed + 1);
        self.orders.create(&id, &Order { cents: CENTS }, "checkout").await?;
        Ok(id)
    }

    async fn capture(&self, id: &str) -> Result<String, Error> {
        let provider = |_key: IdempotencyKey| async {
            println!("  (the provider takes {CENTS} cents)");
            Ok(format!("receipt for {id}"))
        };
        self.orders.effect(id, &CAPTURE, &CENTS, provider, "warehouse").await
    }

    async fn webhook(
        &self,
        id: &str,
        sequence: u64,
        status: &str,
        refunded: Option<u64>,
    ) -> Result<(), Error> {
        let mut report = Report::new(status.parse::<Payment>()?, "provider").sequence(sequence);
        if let Some(total) = refunded {
            report = report.data::<payment::Refunded>(&total);
        }
        let (outcome, op) = self.orders.observe(id, report).await?.into_parts();
        println!("  webhook {sequence}, {status}: {:?} ({outcome})", op.state());
        Ok(())
    }

    async fn sweep(&self) -> Result<(), Error> {
        for op in self.orders.sweep("sweeper").await?.written().iter().map(|it| it.operation()) {
            println!("  swept: {} is {:?}", op.id(), op.state());
        }
        Ok(())
    }
}
