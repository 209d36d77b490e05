//! The store on an ordered database.

mod contract;
mod costs;
mod jobs;
mod limits;
mod stored;

use lifecycle_core::store::OrderedStore;

use crate::{
    map::{Map, TIGHT},
    redb_adapter::Redb,
    suite::check_everything,
};

#[test]
fn it_conforms_within_tight_limits() {
    check_everything(Map::new(TIGHT).store()).unwrap();
}

#[test]
fn it_conforms_on_redb() {
    let folder = tempfile::tempdir().unwrap();
    check_everything(OrderedStore::new(Redb::open(folder.path().join("a.redb")).unwrap())).unwrap();
}
