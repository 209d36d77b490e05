//! States, times and operations as columns of the application's own tables.

use lifecycle_core::{Operation, State, Timestamp};
use sqlx::{Connection, PgConnection};

use crate::support::{Grid, Order, Payment, completed_grid, minute};

type Row = (State, Payment, Timestamp, Operation<Grid>);

fn times() -> [Timestamp; 5] {
    let fine = "2026-03-01T10:00:00.000001Z".parse().unwrap();
    [Timestamp::MIN, Timestamp::from_unix_micros(-1), minute(0), fine, Timestamp::MAX]
}

fn assert_whole(rows: &[Row], written: &Operation<Grid>) {
    assert_eq!(rows.iter().map(|row| row.2).collect::<Vec<_>>(), times());
    for (state, payment, _, operation) in rows {
        assert_eq!((*state, *payment), (State::AwaitingApproval, Payment::Captured));
        assert_eq!(operation.to_bytes().unwrap(), written.to_bytes().unwrap());
    }
}

#[test]
fn through_rusqlite() {
    let (db, op) = (rusqlite::Connection::open_in_memory().unwrap(), completed_grid());
    db.execute_batch("CREATE TABLE jobs (state TEXT, payment TEXT, at TEXT, op BLOB) STRICT")
        .unwrap();
    for time in times().into_iter().rev() {
        let row = (State::AwaitingApproval, Payment::Captured, time, &op);
        db.execute("INSERT INTO jobs VALUES (?, ?, ?, ?)", row).unwrap();
    }
    let query =
        "SELECT * FROM jobs WHERE state = 'awaiting_approval' AND payment = 'PAID' ORDER BY at";
    let mut query = db.prepare(query).unwrap();
    let rows: Vec<Row> =
        query.query_map((), |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    assert_whole(&rows, &op);

    let an_hour_on = db.query_row("SELECT datetime(?, '+1 hour')", [minute(0)], |row| row.get(0));
    assert_eq!(an_hour_on, Ok(minute(60)));

    fn refusal<T: rusqlite::types::FromSql>(db: &rusqlite::Connection, query: &str) -> String {
        db.query_row(query, (), |row| row.get::<_, T>(0)).err().unwrap().to_string()
    }
    assert!(refusal::<Payment>(&db, "SELECT 'REFUNDED'").contains("REFUNDED"));
    assert!(refusal::<Timestamp>(&db, "SELECT 1772359200").contains("any unit"));
    assert!(refusal::<Operation<Order>>(&db, "SELECT op FROM jobs").contains("grid"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn through_sqlx() {
    let url = std::env::var("LIFECYCLE_POSTGRES_URL").expect("run under scripts/with-postgres");
    let (db, op) = (&mut PgConnection::connect(&url).await.unwrap(), completed_grid());
    let create =
        "CREATE TEMPORARY TABLE jobs (state text, payment varchar(20), at timestamptz, op bytea)";
    sqlx::raw_sql(create).execute(&mut *db).await.unwrap();
    for time in times().into_iter().rev() {
        let insert = sqlx::query("INSERT INTO jobs VALUES ($1, $2, $3, $4)");
        let insert =
            insert.bind(State::AwaitingApproval).bind(Payment::Captured).bind(time).bind(&op);
        insert.execute(&mut *db).await.unwrap();
    }
    let query =
        "SELECT * FROM jobs WHERE state = 'awaiting_approval' AND payment = 'PAID' ORDER BY at";
    assert_whole(&sqlx::query_as::<_, Row>(query).fetch_all(&mut *db).await.unwrap(), &op);

    let any = "SELECT array_agg(payment), array_agg(at ORDER BY at) FROM jobs
        WHERE state = ANY($1) AND at = ANY($2)";
    let any = sqlx::query_as(any).bind(vec![State::Queued, State::AwaitingApproval]).bind(times());
    let arrays: (Vec<Payment>, Vec<Timestamp>) = any.fetch_one(&mut *db).await.unwrap();
    assert_eq!(arrays, (vec![Payment::Captured; 5], times().to_vec()));

    let as_text = "SET TIME ZONE 'Asia/Kolkata'; SELECT '2026-03-01T10:00:00.000001Z'::timestamptz";
    let row = sqlx::raw_sql(as_text).fetch_one(&mut *db).await.unwrap();
    assert_eq!(sqlx::Row::get::<Timestamp, _>(&row, 0), times()[3]);

    let unknown = sqlx::query_scalar::<_, Payment>("SELECT 'REFUNDED'").fetch_one(&mut *db).await;
    assert!(unknown.unwrap_err().to_string().contains("REFUNDED"));
    let other =
        sqlx::query_scalar::<_, Operation<Order>>("SELECT op FROM jobs").fetch_one(&mut *db).await;
    assert!(other.unwrap_err().to_string().contains("grid"));
    for endless in ["SELECT 'infinity'::timestamptz", "SELECT '-infinity'::timestamptz"] {
        let read = sqlx::query_scalar::<_, Timestamp>(endless).fetch_one(&mut *db).await;
        assert!(read.is_err(), "{read:?}");
    }
}
