//! Sending the outbox, from many hosts and in bulk.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use lifecycle_core::{
    Entry, Lifecycle, Snapshot, Timestamp, Tracker,
    store::{Sender, Settlement, Verdict},
};

use super::{AnyStore, Database};
use crate::{
    measure::{Result, Row, Target, Unit, medians, per_second},
    workload::{BATCH, WORKER, id, in_parallel},
};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "export", outbox, output = String)]
struct Announced;

/// How many moves each operation has.
const MOVES: usize = 4;

impl Database<'_> {
    fn with_moves(&self, store: AnyStore, moves: usize) -> Result<Tracker<Announced, AnyStore>> {
        let exports = Tracker::new(store);
        let live = |_, op: &mut Snapshot<Announced>| {
            op.enqueue("api")?;
            op.start(WORKER)?;
            op.complete("orders.csv".into(), WORKER)
        };
        for ids in (0..moves / MOVES).map(id).collect::<Vec<_>>().chunks(BATCH) {
            let batch = exports.update_or_create_many(ids, |_| Announced, live, "api");
            self.runtime
                .block_on(batch)
                .into_results()
                .into_iter()
                .try_for_each(|it| it.map(drop))?;
        }
        Ok(exports)
    }

    pub(super) fn many_senders(&self) -> Result<Row> {
        let hosts = self.hosts(6)?;
        self.with_moves(hosts[0].clone(), 600)?;
        let received = Arc::new(Mutex::new(HashMap::<String, Vec<u64>>::new()));
        self.runtime.block_on(in_parallel(hosts.len(), |host| {
            let (exports, received) =
                (Tracker::<Announced, _>::new(hosts[host].clone()), received.clone());
            async move {
                let send = move |id, entry: Entry| {
                    received.lock().unwrap().entry(id).or_default().push(entry.number());
                    async {
                        tokio::time::sleep(Duration::from_millis(1)).await;
                        Ok(())
                    }
                };
                Ok(exports.deliver(send).await.map(drop)?)
            }
        }))?;
        let received = received.lock().unwrap();
        let sends: usize = received.values().map(Vec::len).sum();
        if sends < 600 || !received.values().all(|numbers| numbers.is_sorted()) {
            return Err("a move was lost, or came after a later one".into());
        }
        let moves = ("moves", 600.0);
        Ok(Row::new(
            "sends by 6 hosts, in order",
            Unit::Count,
            sends as f64,
            moves,
            Target::AtMost(1.0),
        ))
    }

    pub(super) fn drain(&self) -> Result<Row> {
        const ROWS: usize = 20_000;
        let mut ours = || {
            let exports = self.with_moves(self.empty()?, ROWS)?;
            per_second(ROWS, || {
                let tally = self.runtime.block_on(exports.deliver(async |_, _| Ok(())))?;
                if tally.done() == ROWS as u64 { Ok(()) } else { Err("some were not sent".into()) }
            })
        };
        // Its rate is that of the disk's sync, so the first tenth of the rows tells it.
        let mut one_by_one = || {
            let store = self.empty()?;
            self.with_moves(store.clone(), ROWS)?;
            per_second(ROWS / 10, || {
                self.runtime.block_on(async {
                    let mut sender = Sender::new(Timestamp::now(), Timestamp::MAX);
                    let mut left = ROWS / 10;
                    while left > 0 {
                        let leased = store.lease(Announced::KIND, &sender, left).await?;
                        for row in sender.advance(leased) {
                            let sent = vec![Settlement::new(&row, Verdict::Sent)];
                            store.settle(Announced::KIND, &sender, sent).await?;
                            left -= 1;
                        }
                    }
                    Ok(())
                })
            })
        };
        let [ours, one_by_one] = medians(3, [&mut ours, &mut one_by_one])?;
        let (work, baseline) = ("drain an outbox of 20,000", ("a commit for each", one_by_one));
        Ok(Row::new(work, Unit::PerSecond, ours, baseline, Target::AtLeast(5.0)))
    }
}
