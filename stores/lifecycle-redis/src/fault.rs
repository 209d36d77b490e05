//! Says which fault a client's error is, and whether the write may have happened.

use lifecycle_core::{Error, StoreFault};
use redis::RedisError;

/// The error of a call that writes nothing.
pub(crate) fn failed(error: RedisError) -> Error {
    Error::store(classify(&error), error)
}

pub(crate) fn classify(error: &RedisError) -> StoreFault {
    match refusal(error) {
        Some(fault) => fault,
        None if error.is_io_error() || error.is_unrecoverable_error() => StoreFault::Disconnected,
        None => StoreFault::Other,
    }
}

/// The fault, if the error is one that comes before a script's first change. The server gives these
/// before it starts a script that declares its flags, and `write.lua` gives the rest before it writes.
pub(crate) fn refusal(error: &RedisError) -> Option<StoreFault> {
    Some(match error.code()? {
        // Another client's script is running.
        "BUSY" => StoreFault::Locked,
        // It is at `maxmemory`, or cannot save to its disk.
        "OOM" | "MISCONF" => StoreFault::Full,
        "READONLY" | "NOREPLICAS" | "NOPERM" => StoreFault::ReadOnly,
        "WRONGTYPE" => StoreFault::Foreign,
        "HALFGONE" => StoreFault::Corrupt,
        "LOADING" | "NOAUTH" | "MASTERDOWN" | "CLUSTERDOWN" => StoreFault::Disconnected,
        // Another node of the cluster has the keys, or is getting them.
        "MOVED" | "ASK" | "TRYAGAIN" => StoreFault::Disconnected,
        "NOSCRIPT" => StoreFault::Other,
        _ => return None,
    })
}
