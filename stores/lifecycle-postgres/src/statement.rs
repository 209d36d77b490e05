//! SQL with its arguments, sent so that it cannot run as another statement.
//!
//! sqlx gives SQL a name in one round trip, and runs that name in a later one. Outside a
//! transaction, a pooler such as PgBouncer may send the two to different server connections. If
//! another client has given the same name to other SQL there, and the arguments fit, that runs.

use std::hash::{DefaultHasher, Hasher};

use sqlx::{
    Connection, Encode, PgConnection, Postgres, SqlSafeStr, Type,
    postgres::{PgArguments, PgRow},
    query::Query,
};

pub(crate) const BEGIN_READ_COMMITTED: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// Each holds two bits, so two statements share a fingerprint once in 16 million.
const FINGERPRINT_ARGUMENTS: u32 = 12;

/// A statement that is ready to run.
///
/// It has no lifetime, because the compiler cannot prove a future `Send` that holds a closure
/// returning a type with a lifetime in it, even `'static`.
pub(crate) struct Statement {
    /// A hash of its SQL.
    fingerprint: u64,
    query: Query<'static, Postgres, PgArguments>,
}

#[expect(clippy::disallowed_methods, reason = "every statement is made here")]
pub(crate) fn query(sql: impl SqlSafeStr) -> Statement {
    let (sql, mut hasher) = (sql.into_sql_str(), DefaultHasher::new());
    hasher.write(sql.as_str().as_bytes());
    Statement { fingerprint: hasher.finish(), query: sqlx::query(sql) }
}

impl Statement {
    pub(crate) fn bind<'t>(self, value: impl Encode<'t, Postgres> + Type<Postgres>) -> Self {
        Self { query: self.query.bind(value), ..self }
    }

    /// Runs it in the connection's transaction, or else commits it by itself.
    ///
    /// A pooler can follow the names of cached statements from one server connection to the next.
    /// With sqlx's cache off every statement has the empty name, which no pooler follows, so a
    /// transaction must hold on to one server connection. sqlx does not say whether its cache is
    /// on, but one that holds anything is.
    pub(crate) async fn run(self, connection: &mut PgConnection) -> sqlx::Result<Vec<PgRow>> {
        if connection.is_in_transaction() || connection.cached_statements_size() > 0 {
            self.send(connection).await
        } else {
            self.run_read_committed(connection).await
        }
    }

    /// Commits it in a transaction of its own. The future is boxed, because it is large and rare.
    pub(crate) fn run_read_committed(
        self,
        connection: &mut PgConnection,
    ) -> impl Future<Output = sqlx::Result<Vec<PgRow>>> + Send {
        Box::pin(async move {
            let mut transaction = connection.begin_with(BEGIN_READ_COMMITTED).await?;
            let rows = self.send(&mut transaction).await?;
            transaction.commit().await?;
            Ok(rows)
        })
    }

    /// Reads on until the server is ready again. Rows arrive before a statement has committed.
    pub(crate) async fn send(self, connection: &mut PgConnection) -> sqlx::Result<Vec<PgRow>> {
        self.with_fingerprint().query.fetch_all(connection).await
    }

    /// Appends unused arguments whose lengths spell a hash of the SQL. The server checks the length
    /// of each, so any other statement refuses them.
    ///
    /// This is for a pooler that does not follow names, which looks like no pooler at all until it
    /// mixes two up.
    fn with_fingerprint(self) -> Self {
        let hash = self.fingerprint;
        (0..FINGERPRINT_ARGUMENTS).fold(self, |statement, place| match (hash >> (2 * place)) & 3 {
            0 => statement.bind(false),
            1 => statement.bind(0_i16),
            2 => statement.bind(0_i32),
            _ => statement.bind(0_i64),
        })
    }
}
