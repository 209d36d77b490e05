//! What a store has learnt of its server: the time, and the most that it takes at once.

use std::time::Instant;

use lifecycle_core::{
    Error, StoreFault, Timestamp,
    store::{Limits, ServerClock},
};
use sqlx::MySqlConnection;

use crate::{
    fault::failed,
    schema::KEY_BYTES,
    sql::{number, run},
};

const SMALLEST_PACKET: usize = 1 << 20;

/// It is shared by a store's clones and transactions.
#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) clock: ServerClock,
    /// The most bytes of SQL or of arguments to send at once. The server's `max_allowed_packet` is
    /// somewhat more, which leaves room for the words around them.
    pub(crate) room: usize,
}

impl Server {
    pub(crate) async fn ask(connection: &mut MySqlConnection) -> Result<Self, Error> {
        let rows = run(connection, "SELECT @@max_allowed_packet".into()).await;
        let packet = rows.and_then(|rows| number(&rows)).map_err(failed)?;
        let packet = usize::try_from(packet).unwrap_or_default();
        if packet < SMALLEST_PACKET {
            let cure =
                format!("max_allowed_packet is {packet}; raise it to {SMALLEST_PACKET} or more");
            return Err(Error::store(StoreFault::Other, cure));
        }
        let server = Self { clock: ServerClock::default(), room: packet / 16 * 15 };
        server.read_clock(connection).await.map_err(failed)?;
        Ok(server)
    }

    pub(crate) async fn read_clock(&self, connection: &mut MySqlConnection) -> sqlx::Result<()> {
        let ask = "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";
        let asked_at = Instant::now();
        let micros = number(&run(connection, ask.into()).await?)?;
        self.clock.note(Timestamp::from_unix_micros(micros), asked_at);
        Ok(())
    }

    /// A batch may take any number of statements, but a value must fit in one.
    pub(crate) fn limits(&self) -> Limits {
        Limits { key_bytes: KEY_BYTES, value_bytes: self.room / 4, ..Limits::NONE }
    }
}
