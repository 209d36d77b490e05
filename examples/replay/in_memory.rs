//! The replay example without its databases, which take most of its time to build.

mod apply;
mod families;
mod input;
mod line;
mod options;
mod output;
mod program;
mod tree;

mod stores {
    use std::sync::Arc;

    use lifecycle_core::{BoxError, MemoryStore};

    use super::{options::StoreChoice, program::AnyStore};

    pub async fn open_store(choice: &StoreChoice) -> Result<AnyStore, BoxError> {
        let database = match choice {
            StoreChoice::Memory => return Ok(Arc::new(MemoryStore::default())),
            StoreChoice::Sqlite(path) | StoreChoice::Redb(path) => format!("{path:?}"),
            StoreChoice::Postgres(_url) => "PostgreSQL".into(),
            StoreChoice::MySql(_url) => "MySQL".into(),
            StoreChoice::Redis(_url) => "Redis".into(),
        };
        Err(format!("this build cannot open {database}; use `cargo run --example replay`").into())
    }
}

fn main() -> std::process::ExitCode {
    program::main()
}
