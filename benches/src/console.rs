//! What the console's pages cost in a store ten times the size, with the same open work.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Extension, Router,
    body::{Body, to_bytes},
    http::{Request, StatusCode},
};
use lifecycle_console::{Console, Operator};
use lifecycle_core::{Pause, Registry, Timestamp, Tracker};
use tokio::runtime::Runtime;
use tower::ServiceExt;

use crate::{
    allocator,
    counted::Counted,
    database::{Database, on_both},
    measure::{Result, Row, Target, Unit, medians},
    workload::{Export, WORKER, export, fill, id},
};

const LARGE: usize = 1_000_000;
const SMALL: usize = 100_000;
const OPEN: usize = 10_000;
const FAILED: usize = 100;
/// How many of the open have missed a deadline.
const OVERDUE: usize = 100;
const ROUND: Duration = Duration::from_millis(100);
const BASELINE: &str = "ours at 100,000";

const OVERVIEW: &str = "/overview?";
const PLAIN_LIST: &str = "/list?kind=export";
const OVERDUE_LIST: &str = "/list?kind=export&needs=overdue";

/// A page's name and its address.
const PAGES: [(&str, &str); 9] = [
    ("list", PLAIN_LIST),
    ("list of the open", "/list?kind=export&state=open"),
    ("list of the failed", "/list?kind=export&state=failed"),
    ("list of the overdue", OVERDUE_LIST),
    ("list of the contradicted", "/list?kind=export&needs=conflict"),
    ("operation", "/operation?kind=export"),
    ("inbox", "/inbox?kind=export"),
    ("overview", OVERVIEW),
    ("machine", "/machine?kind=export"),
];

struct Site<'a> {
    runtime: &'a Runtime,
    store: Arc<Counted>,
    pages: Router,
    size: usize,
}

impl<'a> Site<'a> {
    /// The open and the failed are spread evenly among the completed. Half of the open wait for a person.
    fn seeded(database: &Database<'a>, size: usize) -> Result<Self> {
        let (runtime, store) = (database.runtime, database.empty()?);
        let (seeder, mut ids) =
            (Tracker::new(store.clone()), (0..size).map(id).collect::<Vec<_>>());
        ids.sort_unstable();
        runtime.block_on(fill(size, |part| {
            let first = part.start;
            seeder.update_or_create_many(
                &ids[part],
                |_| export(),
                move |n, op| match (op.start(WORKER), first + n) {
                    (_, n) if n % (2 * size / OPEN) == 0 => {
                        op.pause(Pause::approval(), WORKER).map(drop)
                    }
                    (_, n) if n % (size / OVERDUE) == size / OPEN => {
                        op.mark_unknown(WORKER)?;
                        op.assign("exports", Timestamp::now() - Duration::from_secs(60), WORKER)?;
                        op.sweep(WORKER).map(drop)
                    }
                    (started, n) if n % (size / OPEN) == 0 => started.map(drop),
                    (_, n) if n % (size / FAILED) == 1 => op.fail("no space", WORKER).map(drop),
                    _ => op.complete("orders.csv".into(), WORKER).map(drop),
                },
                "api",
            )
        }))?;
        database.settle()?;
        let (store, mut registry) = (Arc::new(Counted::new(store)), Registry::new());
        registry.add(&Tracker::<Export, _>::new(store.clone()))?;
        let pages = Console::new(&registry).router().layer(Extension(Operator::new("operator")));
        Ok(Self { runtime, store, pages, size })
    }

    fn draw(&self, page: &str) -> Result<()> {
        // Only an operation's page looks at the id.
        let address = format!("{page}&id={}", id(fastrand::usize(..self.size)));
        self.runtime.block_on(async {
            let response =
                self.pages.clone().oneshot(Request::get(address).body(Body::empty())?).await?;
            let (status, html) =
                (response.status(), to_bytes(response.into_body(), usize::MAX).await?);
            if status == StatusCode::OK { Ok(()) } else { Err(format!("{page}: {html:?}").into()) }
        })
    }

    fn time(&self, page: &str) -> Result<f64> {
        // A quick page is drawn many times, so that one stall does not decide its figure.
        let (began, mut draws) = (Instant::now(), 0);
        while began.elapsed() < ROUND {
            self.draw(page)?;
            draws += 1;
        }
        Ok(began.elapsed().as_nanos() as f64 / f64::from(draws))
    }

    /// The most calls to the store, and the highest heap, that any page takes.
    fn worst(&self) -> Result<(f64, f64)> {
        let (mut calls, mut heap) = (0, 0);
        for (_, page) in PAGES {
            self.store.take_calls();
            let (drawn, usage) = allocator::watch(|| self.draw(page));
            drawn?;
            (calls, heap) = (calls.max(self.store.take_calls()), heap.max(usage.peak_bytes));
        }
        Ok((calls as f64, heap as f64))
    }
}

pub fn run() -> Result<Vec<Row>> {
    on_both(|database| {
        let (large, small) = (Site::seeded(database, LARGE)?, Site::seeded(database, SMALL)?);
        let mut rows = Vec::new();
        for (name, page) in PAGES {
            let [large, small] = medians(5, [&mut || large.time(page), &mut || small.time(page)])?;
            let work = format!("console's {name}, a million");
            let row = Row::new(work, Unit::Nanos, large, (BASELINE, small), Target::AtMost(2.0));
            rows.push(if page == OVERVIEW { row } else { row.guard() });
        }
        let [overdue, plain] =
            medians(5, [&mut || large.time(OVERDUE_LIST), &mut || large.time(PLAIN_LIST)])?;
        rows.push(Row::new(
            "console's list of the overdue, against a plain one",
            Unit::Nanos,
            overdue,
            ("a plain list", plain),
            Target::AtMost(3.0),
        ));
        let (large, small) = (large.worst()?, small.worst()?);
        rows.extend([
            Row::new(
                "most store calls for a page, a million",
                Unit::Count,
                large.0,
                (BASELINE, small.0),
                Target::AtMost(1.0),
            )
            .guard(),
            Row::new(
                "highest heap for a page, a million",
                Unit::Bytes,
                large.1,
                (BASELINE, small.1),
                Target::AtMost(1.2),
            )
            .guard(),
        ]);
        Ok(rows)
    })
}
