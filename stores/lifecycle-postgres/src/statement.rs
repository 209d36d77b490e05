//! SQL with its arguments.

use sqlx::{
    Encode, PgConnection, Postgres, Type,
    postgres::{PgArguments, PgRow},
    query::Query,
};

/// A newtype, because the compiler cannot prove a future `Send` that holds a closure returning a
/// type with a lifetime in it, even `'static`.
pub(crate) struct Statement(Query<'static, Postgres, PgArguments>);

pub(crate) fn query(sql: &'static str) -> Statement {
    Statement(sqlx::query(sql))
}

impl Statement {
    pub(crate) fn bind<'t>(self, value: impl Encode<'t, Postgres> + Type<Postgres>) -> Self {
        Self(self.0.bind(value))
    }

    /// Reads on until the server is ready again. Rows arrive before a statement has committed.
    pub(crate) async fn run(self, connection: &mut PgConnection) -> sqlx::Result<Vec<PgRow>> {
        self.0.fetch_all(connection).await
    }
}
