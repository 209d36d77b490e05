//! Gives the rows of an existing `orders` table ordering, history and timeouts, with two more columns.
//! `operation` holds the library's bytes, and `due_at` says when a sweep next has something to do. The
//! old `status` column stays up to date, in its old spellings, for the code that still reads it.
//!
//! - Stop the old code from writing `status` before you adopt the rows. An operation is read from its
//!   bytes, so such a write would be overwritten.
//! - For a new order, insert the row and then call `create`. With no row, the call fails as
//!   `Contended`. If a crash comes between the two, `adopt` picks the row up: it is safe to repeat.
//! - Searches, health, the outbox and families need a full store.

use lifecycle_core::{
    BoxError, By, Error, Lifecycle, States, StoreFault, Timestamp, Tracker, block_on,
    store::{Committed, KeyValue, KeyValueStore, StoreFuture, Swap},
};
use rusqlite::{Connection, OptionalExtension};
use std::{future::ready, sync::Mutex};

#[derive(States)]
#[lifecycle(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    #[lifecycle(tag = 0, initial, to(Captured, Expired), after(30m, to = Expired))]
    AwaitingPayment,
    #[lifecycle(tag = 1, terminal, rename = "PAID")]
    Captured,
    #[lifecycle(tag = 2, terminal, alias = "TIMED_OUT")]
    Expired,
}

/// The row has the rest.
#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "order", states = Status)]
struct Order;

struct Table(Mutex<Connection>);
type Orders = Tracker<Order, KeyValueStore<Table>>;

impl KeyValue for Table {
    fn get<'a>(&'a self, _kind: &'a str, id: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        let db = self.0.lock().unwrap();
        let row = db.query_row("SELECT operation FROM orders WHERE id = ?", [id], |row| row.get(0));
        let bytes = row.optional().map(Option::flatten);
        Box::pin(ready(bytes.map_err(|error| Error::store(StoreFault::Other, error))))
    }

    fn compare_and_set<'a>(&'a self, swap: Swap<'a>) -> StoreFuture<'a, Committed> {
        // A purge has no projection, and leaves the status as it is.
        let status = swap.projection().map(|it| it.state());
        let due_at = swap.projection().and_then(|it| it.due_at()).map(|it| it.unix_micros());
        // In PostgreSQL: operation IS NOT DISTINCT FROM $5
        let changed = self.0.lock().unwrap().execute(
            "UPDATE orders SET operation = ?1, status = coalesce(?2, status), due_at = ?3
             WHERE id = ?4 AND operation IS ?5",
            (swap.bytes(), status, due_at, swap.id(), swap.expected_bytes()),
        );
        Box::pin(ready(match changed {
            Ok(0) => Ok(Committed::Conflict),
            Ok(_) => Ok(Committed::Written),
            Err(error) => Err(Error::maybe_committed(StoreFault::Other, error)),
        }))
    }
}

/// Gives an operation to each row that has none. Its stay counts from the row's last change.
async fn adopt(orders: &Orders) -> Result<(), BoxError> {
    let rows: Vec<(String, String, String)> = (orders.store().database().0.lock().unwrap())
        .prepare("SELECT id, status, updated_at FROM orders WHERE operation IS NULL")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    for (id, status, updated_at) in rows {
        let by = By::new("migration").at(updated_at.parse::<Timestamp>()?);
        orders.insert(Order.import(id, status.parse()?, by)?).await?;
    }
    Ok(())
}

async fn sweep(orders: &Orders) -> Result<(), BoxError> {
    let due: Vec<String> = (orders.store().database().0.lock().unwrap())
        .prepare("SELECT id FROM orders WHERE due_at <= ? ORDER BY due_at LIMIT 1000")?
        .query_map([orders.now().unix_micros()], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    for result in orders.update_many(&due, |_, op| op.sweep("sweeper")).await.into_results() {
        result?;
    }
    Ok(())
}

fn main() -> Result<(), BoxError> {
    let db = Connection::open_in_memory()?;
    db.execute_batch(
        "CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT, updated_at TEXT);
         INSERT INTO orders VALUES ('a', 'AWAITING_PAYMENT', '2020-03-01T10:00:00Z'),
                                   ('b', 'PAID', '2020-03-01T10:05:00Z');
         ALTER TABLE orders ADD operation BLOB;
         ALTER TABLE orders ADD due_at INTEGER;
         CREATE INDEX orders_due ON orders (due_at) WHERE due_at IS NOT NULL",
    )?;
    let orders = Tracker::new(KeyValueStore::new(Table(Mutex::new(db))));
    block_on(adopt(&orders))?;
    block_on(sweep(&orders))?;

    let db = orders.store().database().0.lock().unwrap();
    let all: String =
        db.query_row("SELECT group_concat(status) FROM orders", [], |row| row.get(0))?;
    assert_eq!(all, "EXPIRED,PAID");
    println!("After the sweep, the old column reads {all}.");
    Ok(())
}
