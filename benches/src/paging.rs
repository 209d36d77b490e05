//! What a page of a search costs, wherever it lies and however the search is written.

use std::{ops::Range, time::Duration};

use lifecycle_core::{
    Join, Lifecycle, ManualClock, Parent, Search, Timestamp, Tracker, store::Query,
};
use lifecycle_postgres::PostgresStore;
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::{
    measure::{Result, Row, Target, Unit, medians, nanos_each},
    postgres,
    workload::{BATCH, fill, id, runtime},
};

const LARGE: usize = 19_000;
const SMALL: usize = 1_900;
const PAGE: usize = 100;
const PARENT: &str = "parent";

#[derive(Clone, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "part", deadlines(total = 1h))]
struct Part;

/// Stores `size` canceled operations, and then a parent with as many children, all of one tenant.
/// The last has an order too. The tracker that it gives finds the children overdue.
async fn seeded<S: Query>(store: S, size: usize) -> Result<Tracker<Part, S>> {
    let parts = Tracker::new(store);
    let ids = |indexes: Range<usize>| indexes.map(id).collect::<Vec<_>>();
    let (ended, children) = (ids(0..size), ids(size..2 * size));
    fill(size, |part| {
        parts.update_or_create_many(&ended[part], |_| Part, |_, op| op.cancel("api"), "api")
    })
    .await?;
    parts.create(PARENT, &Part, "api").await?;
    parts.update(PARENT, |op| op.join(Join::all_succeed().of(size as u64), "api")).await?;
    for ids in children.chunks(BATCH) {
        let jobs = ids.iter().map(|id| (id, Part));
        parts.create_children(&Parent::new::<Part>(PARENT), jobs, "api").await?;
    }
    fill(size, |part| parts.update_many(&children[part], |_, op| op.link("tenant", "acme", "api")))
        .await?;
    parts.update(&children[size - 1], |op| op.link("work_order", "7", "api")).await?;
    Ok(parts.with_clock(ManualClock::new(Timestamp::now() + Duration::from_hours(2))))
}

struct Pair<'a, S> {
    name: &'static str,
    runtime: &'a Runtime,
    large: Tracker<Part, S>,
    small: Tracker<Part, S>,
}

impl<S: Query> Pair<'_, S> {
    fn row(&self, work: &str, baseline: &'static str, times: [f64; 2], target: Target) -> Row {
        let work = format!("{}: {work}", self.name);
        Row::new(work, Unit::Nanos, times[0], (baseline, times[1]), target).guard()
    }

    /// Times the first page, which must hold `count` operations.
    fn first_page(&self, search: &Search, count: usize) -> Result<f64> {
        each_of_20(count, || {
            Ok(self.runtime.block_on(self.large.search(search, None, PAGE))?.operations().len())
        })
    }

    fn every_page(&self, what: &str, search: &Search) -> Result<Row> {
        let time = |parts: &Tracker<Part, S>, size| {
            nanos_each(1, || {
                let (mut found, mut after) = (0, None::<String>);
                loop {
                    let page =
                        self.runtime.block_on(parts.search(search, after.as_deref(), PAGE))?;
                    found += page.operations().len();
                    after = page.into_parts().2;
                    if after.is_none() {
                        return if found >= size { Ok(()) } else { Err("some were missed".into()) };
                    }
                }
            })
        };
        let times =
            medians(7, [&mut || time(&self.large, LARGE), &mut || time(&self.small, SMALL)])?;
        let work = format!("paging through 19,000 {what}");
        Ok(self.row(&work, "through 1,900", times, Target::AtMost(12.0)))
    }

    /// The rare reference's name sorts last, so the common one is sampled first.
    fn two_references(&self) -> Result<[Row; 2]> {
        let of_order = Search::oldest().reference("work_order", "7");
        let rare_first = of_order.clone().reference("tenant", "acme");
        let rare_last = Search::oldest().reference("tenant", "acme").reference("work_order", "7");
        let time = |search| self.first_page(search, 1);
        let [last, first, alone] = medians(
            21,
            [&mut || time(&rare_last), &mut || time(&rare_first), &mut || time(&of_order)],
        )?;
        Ok([
            self.row("a tenant, then an order", "the reverse", [last, first], Target::AtMost(1.2)),
            self.row("an order, then a tenant", "the order alone", [first, alone], Target::None),
        ])
    }

    fn rows(&self) -> Result<Vec<Row>> {
        let mut rows = vec![
            self.every_page("children", &Search::oldest().children_of::<Part>(PARENT))?,
            self.every_page("open", &Search::oldest().open())?,
            self.every_page("overdue", &Search::oldest().overdue())?,
        ];
        rows.extend(self.two_references()?);
        Ok(rows)
    }
}

/// Nanoseconds for a call, which must find `count` operations.
fn each_of_20(count: usize, call: impl Fn() -> Result<usize>) -> Result<f64> {
    nanos_each(20, || {
        (0..20).try_for_each(|_| match call()? {
            found if found == count => Ok(()),
            found => Err(format!("{found} were found, and not {count}").into()),
        })
    })
}

fn on_sqlite(runtime: &Runtime) -> Result<Vec<Row>> {
    let folder = tempfile::tempdir()?;
    let path = |size: usize| folder.path().join(format!("{size}.db"));
    let open = |size| runtime.block_on(seeded(SqliteStore::open(path(size))?, size));
    Pair { name: "SQLite", runtime, large: open(LARGE)?, small: open(SMALL)? }.rows()
}

fn on_postgres(runtime: &Runtime) -> Result<Vec<Row>> {
    let open = |size| {
        runtime.block_on(async {
            let pool = postgres::new_schema().await?;
            let parts = seeded(PostgresStore::open(pool.clone()).await?, size).await?;
            let settle = "VACUUM ANALYZE \
                lifecycle_operations, lifecycle_log, lifecycle_references, lifecycle_children";
            sqlx::raw_sql(settle).execute(&pool).await?;
            Result::Ok(parts)
        })
    };
    Pair { name: "PostgreSQL", runtime, large: open(LARGE)?, small: open(SMALL)? }.rows()
}

pub fn run() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let mut rows = on_sqlite(&runtime)?;
    rows.extend(on_postgres(&runtime)?);
    Ok(rows)
}
