//! The store's one table.

use lifecycle_core::{Error, StoreFault};
use sqlx::MySqlConnection;

use crate::{
    fault::failed,
    sql::{column, run},
};

/// The statement that creates the store's table, for an application whose migration tool makes
/// its tables.
pub const SCHEMA: &str = include_str!("schema.sql");

/// The longest key that InnoDB can index, and so the width of the column.
pub(crate) const KEY_BYTES: usize = 3072;

/// Text columns would compare keys without case, and another engine has no transactions.
const DESCRIBE: &str = "SELECT CONCAT_WS(' ', column_name, column_type, is_nullable, NULLIF(column_key, ''),
    (SELECT engine FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'lifecycle_keys'))
    FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'lifecycle_keys'
    ORDER BY ordinal_position";
const DESCRIPTION: [&str; 2] =
    ["key_bytes varbinary(3072) NO PRI InnoDB", "value_bytes longblob YES InnoDB"];

/// What to do if there is no table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Fail,
}

/// It looks before it creates, so that an application which finds the table needs no right to make one.
pub(crate) async fn require(
    connection: &mut MySqlConnection,
    if_missing: IfMissing,
) -> Result<(), Error> {
    let mut columns = describe(connection).await.map_err(failed)?;
    if columns.is_empty() && if_missing == IfMissing::Create {
        run(connection, SCHEMA.into()).await.map_err(failed)?;
        columns = describe(connection).await.map_err(failed)?;
    }
    if columns == DESCRIPTION {
        return Ok(());
    }
    let cause = if columns.is_empty() {
        "it has no table lifecycle_keys; open it once with MySqlStore::open".to_owned()
    } else {
        format!("its table lifecycle_keys has {columns:?}, and should have {DESCRIPTION:?}")
    };
    Err(Error::store(StoreFault::Foreign, cause))
}

async fn describe(connection: &mut MySqlConnection) -> sqlx::Result<Vec<String>> {
    run(connection, DESCRIBE.into()).await?.iter().map(|row| column(row, 0)).collect()
}
