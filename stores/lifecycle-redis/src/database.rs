//! Ordered keys and atomic batches, as two scripts. Nothing else runs on the server meanwhile.

use std::{
    iter,
    sync::{Arc, LazyLock},
    time::Duration,
};

use lifecycle_core::{
    Error, StoreFault, Timestamp,
    store::{Batch, Committed, Direction, Limits, Ordered, Pair, Scan, StoreFuture},
};
use redis::{FromRedisValue, RedisResult, Script, ScriptInvocation};

use crate::{
    fault::{classify, failed, refusal},
    link::{Line, Link},
};

/// With the first line, the server refuses a script that it could not finish (for lack of memory,
/// or as a replica) before it starts, and never midway.
static WRITE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!("#!lua\n", include_str!("prelude.lua"), include_str!("write.lua")))
});
static READ: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(
        "#!lua flags=no-writes\n",
        include_str!("prelude.lua"),
        include_str!("read.lua")
    ))
});

/// A value is the least that `proto-max-bulk-len` can be. A batch is well within the default
/// `client-query-buffer-limit`, and does not hold up the server's other clients for long.
const LIMITS: Limits = Limits {
    batch_keys: 250_000,
    batch_bytes: 256 << 20,
    key_bytes: 1 << 16,
    value_bytes: 1 << 20,
};

/// A script takes no further batch once it has this many keys or bytes, so that others get a turn.
const SCRIPT_KEYS: usize = 10_000;
const SCRIPT_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct Database {
    pub(crate) link: Arc<Link>,
    /// The names of the sorted set and of the hash.
    pub(crate) keys: [String; 2],
    pub(crate) time_limit: Duration,
}

impl Database {
    fn reading(&self, scans: &[Scan]) -> ScriptInvocation<'static> {
        let mut script = READ.key(&self.keys[..]);
        for scan in scans {
            let direction = match scan.direction {
                Direction::Ascending => "ascending",
                Direction::Descending => "descending",
            };
            match scan.only_key() {
                Some(key) => script.arg("key").arg(key),
                None => {
                    script.arg(direction).arg(&scan.start[..]).arg(&scan.end[..]).arg(scan.limit)
                }
            };
        }
        script
    }

    /// The script for as many of the batches as one takes, and how many that is.
    fn writing(&self, batches: &[Batch]) -> (ScriptInvocation<'static>, usize) {
        let mut script = WRITE.key(&self.keys[..]);
        let (mut count, mut keys, mut bytes) = (0, 0, 0);
        for batch in batches {
            for list in [&batch.expected, &batch.changes] {
                script.arg(list.len());
                for (key, value) in list {
                    match value {
                        Some(value) => script.arg(&key[..]).arg("some").arg(&value[..]),
                        None => script.arg(&key[..]).arg("none"),
                    };
                    bytes += key.len() + value.as_ref().map_or(0, Vec::len);
                }
                keys += list.len();
            }
            count += 1;
            if keys >= SCRIPT_KEYS || bytes >= SCRIPT_BYTES {
                break;
            }
        }
        (script, count)
    }
}

async fn invoke<T: FromRedisValue>(line: &Line, script: &ScriptInvocation<'_>) -> RedisResult<T> {
    line.watch(script.invoke_async(&mut line.connection())).await
}

fn pairs(by_turns: Vec<Vec<u8>>) -> Vec<Pair> {
    let mut parts = by_turns.into_iter();
    iter::from_fn(|| parts.next().zip(parts.next())).collect()
}

impl Ordered for Database {
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
        Box::pin(async move {
            let script = self.reading(scans);
            let mut answers = invoke::<Vec<_>>(&*self.link.line().await?, &script).await;
            if answers.as_ref().is_err_and(|error| classify(error) == StoreFault::Disconnected) {
                // Most likely the server has restarted, and a new connection will do.
                answers = invoke(&*self.link.line().await?, &script).await;
            }
            Ok(answers.map_err(failed)?.into_iter().map(pairs).collect())
        })
    }

    fn write<'a>(&'a self, mut batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        Box::pin(async move {
            let (line, mut answers) = (self.link.line().await?, Vec::new());
            while !batches.is_empty() {
                let (script, count) = self.writing(batches);
                let written: Vec<bool> =
                    invoke(&line, &script).await.map_err(|error| match refusal(&error) {
                        Some(fault) if !answers.contains(&Committed::Written) => {
                            Error::store(fault, error)
                        }
                        _ => Error::maybe_committed(classify(&error), error),
                    })?;
                let answer =
                    |is_written| if is_written { Committed::Written } else { Committed::Conflict };
                answers.extend(written.into_iter().map(answer));
                batches = &batches[count..];
            }
            Ok(answers)
        })
    }

    fn limits(&self) -> Limits {
        LIMITS
    }

    fn time_limit(&self) -> Duration {
        self.time_limit
    }

    fn server_time(&self) -> Option<Timestamp> {
        self.link.clock.now()
    }
}
