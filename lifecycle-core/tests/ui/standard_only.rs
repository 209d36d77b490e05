use lifecycle_core::{Effect, Lifecycle, MemoryStore, Operation, Parent, States, Tracker};
use serde::{Deserialize, Serialize};

#[derive(States)]
enum Payment {
    #[lifecycle(tag = 0, initial, to(Paid))]
    Pending,
    #[lifecycle(tag = 1, terminal)]
    Paid,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment)]
struct Order;

fn commands(op: &mut Operation<Order>) {
    let _ = op.heartbeat("worker");
}

async fn claims(orders: &Tracker<Order, MemoryStore>) {
    let _ = orders.claim("order-1", "worker").await;
}

fn parents() -> Parent {
    Parent::new::<Order>("order-1")
}

fn effects_with_no_state(op: &mut Operation<Order>) {
    let _ = op.begin_effect(&Effect::<()>::new("capture"), &(), "shop");
}

fn main() {}
