//! What a page of a search costs, wherever it lies and however the search is written.

use std::{ops::Range, time::Duration};

use lifecycle_core::{
    Join, Lifecycle, ManualClock, Parent, Search, State, States, Timestamp, Tracker, store::Query,
};
use lifecycle_postgres::PostgresStore;
use lifecycle_sqlite::{SqliteStore, rusqlite::Connection};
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

/// The index that release 0.1.1 listed a state by, and its statements.
const BY_ID: &str = "CREATE INDEX by_id ON lifecycle_operations (kind, state_tag, id)";
const LIST_ON_SQLITE: &str = "SELECT id FROM lifecycle_operations INDEXED BY by_id \
    WHERE kind = 'part' AND state_tag = ? AND id > '' ORDER BY id";
const LIST_ON_POSTGRES: &str = "SELECT id FROM lifecycle_operations \
    WHERE kind = 'part' AND (state_tag, id) > ($1, '') AND state_tag <= $1 \
    ORDER BY state_tag, id LIMIT (SELECT $2)";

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
        Row::new(work, Unit::Nanos, times[0], (baseline, times[1]), target)
    }

    /// Times the first page, which must hold `count` operations.
    fn first_page(&self, search: &Search, count: usize) -> Result<f64> {
        each_of_20(count, || {
            Ok(self.runtime.block_on(self.large.search(search, None, PAGE))?.operations().len())
        })
    }

    /// `list` gives the first ids in one state.
    fn open_work(&self, list: impl Fn(u8) -> Result<Vec<String>>) -> Result<Row> {
        let mut by_id = || {
            each_of_20(PAGE, || {
                let open = State::all().filter(|state| !state.is_terminal());
                let lists = open.map(|state| list(state.tag()));
                let mut ids = lists.collect::<Result<Vec<_>>>()?.concat();
                ids.sort_unstable();
                ids.truncate(PAGE);
                Ok(self.runtime.block_on(self.large.get_many(&ids))?.len())
            })
        };
        let times =
            medians(11, [&mut || self.first_page(&Search::oldest().open(), PAGE), &mut by_id])?;
        Ok(self.row("a page of open work", "a list by id", times, Target::AtMost(2.0)))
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

    fn rows(&self, list: impl Fn(u8) -> Result<Vec<String>>) -> Result<Vec<Row>> {
        let mut rows = vec![
            self.open_work(list)?,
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
    let pair = Pair { name: "SQLite", runtime, large: open(LARGE)?, small: open(SMALL)? };
    let connection = Connection::open(path(LARGE))?;
    connection.execute_batch(BY_ID)?;
    pair.rows(|tag| {
        let mut select = connection.prepare_cached(LIST_ON_SQLITE)?;
        let ids = select.query_map([tag], |row| row.get(0))?.take(PAGE + 1);
        ids.map(|id| Ok(id?)).collect()
    })
}

fn on_postgres(runtime: &Runtime) -> Result<Vec<Row>> {
    let open = |size| {
        runtime.block_on(async {
            let pool = postgres::new_schema().await?;
            let parts = seeded(PostgresStore::open(pool.clone()).await?, size).await?;
            sqlx::raw_sql(BY_ID).execute(&pool).await?;
            let settle = "VACUUM ANALYZE \
                lifecycle_operations, lifecycle_log, lifecycle_references, lifecycle_children";
            sqlx::raw_sql(settle).execute(&pool).await?;
            Result::Ok(parts)
        })
    };
    let pair = Pair { name: "PostgreSQL", runtime, large: open(LARGE)?, small: open(SMALL)? };
    pair.rows(|tag| {
        let list = sqlx::query_scalar(LIST_ON_POSTGRES).bind(i16::from(tag)).bind(PAGE as i64 + 1);
        Ok(runtime.block_on(list.fetch_all(pair.large.store().pool()))?)
    })
}

pub fn run() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let mut rows = on_sqlite(&runtime)?;
    rows.extend(on_postgres(&runtime)?);
    Ok(rows)
}
