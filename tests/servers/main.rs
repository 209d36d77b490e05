//! The MySQL and Redis stores against real servers. Run these with `scripts/with-mysql` and
//! `scripts/with-redis`.

mod on_mysql;
mod on_redis;
mod outages;
mod proxy;
#[path = "../support/servers.rs"]
mod servers;
mod support;
