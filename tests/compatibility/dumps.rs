//! All that a database holds, in the form that [`Fixtures`](crate::fixtures::Fixtures) opens.

use std::{fs, path::Path, process::Command};

use lifecycle_redis::redis;
use serde::Serialize;
use sqlx::{Connection, MySqlConnection};

use crate::fixtures::{Keys, output_of};

pub fn table(table: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(table).unwrap()
}

/// The file as it is once its write-ahead log has been moved into it.
pub fn sqlite(path: &Path) -> Vec<u8> {
    let connection = rusqlite::Connection::open(path).unwrap();
    let is_busy = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    assert_eq!(is_busy, Ok(false));
    fs::read(path).unwrap()
}

pub fn postgres(url: &str) -> String {
    let dump = output_of(Command::new("pg_dump").args(["--no-owner", url]));
    // An older psql does not know these.
    let is_newer = |line: &str| line.starts_with("\\restrict") || line.starts_with("\\unrestrict");
    dump.split_inclusive('\n').filter(|line| !is_newer(line)).collect()
}

/// What `mysqldump` prints is not always read by the other of MariaDB and MySQL.
pub async fn mysql(url: &str) -> String {
    let connection = &mut MySqlConnection::connect(url).await.unwrap();
    let tables = sqlx::query("SHOW TABLES").fetch_all(&mut *connection).await.unwrap();
    assert_eq!(tables.len(), 1);
    let definition = sqlx::query_as("SHOW CREATE TABLE lifecycle_keys");
    let (_, create): (String, String) = definition.fetch_one(&mut *connection).await.unwrap();
    let rows = sqlx::query_as("SELECT * FROM lifecycle_keys ORDER BY key_bytes");
    let rows: Vec<(Vec<u8>, Option<Vec<u8>>)> = rows.fetch_all(connection).await.unwrap();
    let rows = Vec::from_iter(rows.iter().map(|(key, value)| {
        format!("({},{})", literal(key), value.as_deref().map_or("NULL".into(), literal))
    }));
    format!("{create};\nINSERT INTO lifecycle_keys VALUES\n{};\n", rows.join(",\n"))
}

fn literal(bytes: &[u8]) -> String {
    format!("x'{}'", String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))
}

/// Each key, with what `DUMP` gives for it.
pub fn redis(url: &str) -> Vec<u8> {
    let connection = &mut redis::Client::open(url).unwrap().get_connection().unwrap();
    let keys: Vec<Vec<u8>> = redis::cmd("KEYS").arg("*").query(connection).unwrap();
    let dump = |key: Vec<u8>| (key.clone(), redis::cmd("DUMP").arg(key).query(connection).unwrap());
    table(&Keys::from_iter(keys.into_iter().map(dump)))
}
