//! The ways in which a server can lose what it has acknowledged, and how to tell from its settings.

use std::collections::HashMap;

use lifecycle_core::{Error, StoreFault};
use redis::{ErrorKind, InfoDict, RedisResult, ServerErrorKind, aio::MultiplexedConnection};

use crate::fault::failed;

/// A way in which a server can lose what it has acknowledged. A store refuses such a server unless
/// it was told to [accept](crate::RedisOptions::accept) the risk.
///
/// After such a loss, work that had finished may run again, and an effect may be sent twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Risk {
    /// When memory is full, the server may drop the whole store. It does so if it has a `maxmemory`,
    /// and a `maxmemory-policy` that begins with `allkeys`.
    Eviction,
    /// A crash loses the latest writes, or all of them. It does so unless the server has
    /// `appendonly yes`, `appendfsync always` and `no-appendfsync-on-rewrite no`.
    UnsyncedWrites,
    /// The server has replicas. It answers before they have a write, so one that is promoted may
    /// lack the latest.
    Failover,
}

impl Risk {
    const ALL: [Self; 3] = [Self::Eviction, Self::UnsyncedWrites, Self::Failover];

    /// `None` if the server does not tell.
    fn is_run_by(self, server: &Settings) -> Option<bool> {
        Some(match self {
            Self::Eviction => {
                server.get("maxmemory_policy")?.starts_with("allkeys")
                    && server.get("maxmemory")? != "0"
            }
            Self::UnsyncedWrites => {
                server.get("aof_enabled")? != "1"
                    || server.get("appendfsync")? != "always"
                    || server.get("no-appendfsync-on-rewrite")? != "no"
            }
            Self::Failover => server.get("connected_slaves")? != "0",
        })
    }

    /// What the server may do, and the cure.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Eviction => ("evict the store's keys", "set maxmemory-policy noeviction"),
            Self::UnsyncedWrites => (
                "lose acknowledged writes in a crash",
                "set appendonly yes, appendfsync always and no-appendfsync-on-rewrite no",
            ),
            Self::Failover => ("lose acknowledged writes in a failover", "run it without replicas"),
        }
    }
}

/// Refuses a server that is too old, is a replica, or runs a risk that is not among `accepted`.
pub(crate) async fn check(
    connection: &mut MultiplexedConnection,
    accepted: &[Risk],
) -> Result<(), Error> {
    let server = Settings::ask(connection).await.map_err(failed)?;
    // While it replays its log, it says that it keeps none.
    if server.get("loading").is_some_and(|loading| loading == "1") {
        return Err(Error::store(StoreFault::Disconnected, "the server is still loading its data"));
    }
    let version = server.get("redis_version").unwrap_or_default();
    if version
        .split('.')
        .next()
        .and_then(|major| major.parse().ok())
        .is_some_and(|major: u32| major < 7)
    {
        return Err(Error::store(
            StoreFault::Other,
            format!("it is Redis {version}, and needs to be 7 or later"),
        ));
    }
    if server.get("role").is_some_and(|role| role != "master") {
        return Err(Error::store(StoreFault::ReadOnly, "the server is a replica; use its primary"));
    }

    let refused = Risk::ALL.into_iter().filter(|risk| !accepted.contains(risk));
    let complaints: Vec<_> = refused
        .filter_map(|risk| {
            let (harm, cure) = risk.words();
            let complaint = match risk.is_run_by(&server) {
                Some(false) => return None,
                Some(true) => format!("the server may {harm}: {cure}"),
                None => format!(
                    "the server does not tell whether it may {harm}: allow INFO and CONFIG GET"
                ),
            };
            Some(format!("{complaint}, or open with RedisOptions::accept(Risk::{risk:?})"))
        })
        .collect();
    if complaints.is_empty() {
        Ok(())
    } else {
        Err(Error::store(StoreFault::Other, complaints.join("; ")))
    }
}

/// What the server tells of itself. A hosted one often has `CONFIG` turned off.
struct Settings {
    info: Option<InfoDict>,
    config: HashMap<String, String>,
}

impl Settings {
    async fn ask(connection: &mut MultiplexedConnection) -> RedisResult<Self> {
        let info = unless_forbidden(redis::cmd("INFO").query_async(connection).await)?;
        let mut ask = redis::cmd("CONFIG");
        ask.arg(&["GET", "*appendfsync*"]);
        let config = unless_forbidden(ask.query_async(connection).await)?;
        Ok(Self { info, config: config.unwrap_or_default() })
    }

    fn get(&self, name: &str) -> Option<String> {
        self.config.get(name).cloned().or_else(|| self.info.as_ref()?.get(name))
    }
}

fn unless_forbidden<T>(answer: RedisResult<T>) -> RedisResult<Option<T>> {
    use ServerErrorKind::{NoPerm, ResponseError};
    match answer {
        Err(error) if matches!(error.kind(), ErrorKind::Server(NoPerm | ResponseError)) => Ok(None),
        answer => answer.map(Some),
    }
}
