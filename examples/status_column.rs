//! Guards a plain status column with a state enum: no operation, no store, one `UPDATE`.
//!
//! A carrier's webhooks arrive late and twice, and the order still ends up delivered.

use lifecycle_core::States;
use rusqlite::{Connection, params};

#[derive(States, Clone, Copy)]
enum Shipment {
    #[lifecycle(tag = 0, initial, to(Shipped, Canceled))]
    Ordered,
    #[lifecycle(tag = 1, to(OutForDelivery), alias = "in_transit")]
    Shipped,
    #[lifecycle(tag = 2, to(Delivered), back(Shipped))]
    OutForDelivery,
    #[lifecycle(tag = 3, terminal)]
    Delivered,
    #[lifecycle(tag = 4, terminal, alias = "cancelled")]
    Canceled,
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// `Shipment::advance`, decided by the database, so that concurrent webhooks cannot race.
fn advance(db: &Connection, order: &str, next: Shipment) -> Result<bool> {
    let earlier = serde_json::to_string(&next.predecessors().collect::<Vec<_>>())?;
    // In PostgreSQL the last condition is `status = ANY($3)`.
    let changed = db.execute(
        "UPDATE orders SET status = ?1
         WHERE id = ?2 AND status IN (SELECT value FROM json_each(?3))",
        params![next.name(), order, earlier],
    )?;
    Ok(changed == 1)
}

fn status(db: &Connection, order: &str) -> Result<Shipment> {
    let name: String =
        db.query_row("SELECT status FROM orders WHERE id = ?1", [order], |row| row.get(0))?;
    Ok(name.parse()?)
}

fn main() -> Result<()> {
    let db = Connection::open_in_memory()?;
    db.execute("CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT NOT NULL)", [])?;
    db.execute("INSERT INTO orders VALUES ('order-7', ?1)", [Shipment::initial().name()])?;

    for webhook in ["OUT-FOR-DELIVERY", "in_transit", "delivered", "delivered", "shipped"] {
        let verdict = if advance(&db, "order-7", webhook.parse()?)? { "taken" } else { "ignored" };
        println!("{webhook:<18}{verdict:<9}now {}", status(&db, "order-7")?);
    }

    // The application's own decisions are strict, and a refusal says why.
    if let Err(refusal) = status(&db, "order-7")?.move_to(Shipment::Canceled) {
        println!("\n{refusal}");
    }
    println!("\n{}", Shipment::MACHINE.mermaid());
    Ok(())
}
