use lifecycle_core::{
    Lifecycle, Parent, Search, Tracker,
    store::{Committed, KeyValue, KeyValueStore, StoreFuture, Swap},
};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "export", outbox)]
struct Export;

struct Table;

impl KeyValue for Table {
    fn get<'a>(&'a self, _: &'a str, _: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        unimplemented!()
    }

    fn compare_and_set<'a>(&'a self, _: Swap<'a>) -> StoreFuture<'a, Committed> {
        unimplemented!()
    }
}

type Exports = Tracker<Export, KeyValueStore<Table>>;

fn no_store() {
    Tracker::<Export, _>::new(Table);
}

fn no_family(exports: Exports) {
    exports.create_child(&Parent::new::<Export>("a"), "b", &Export, "api");
}

fn no_search(exports: Exports) {
    exports.count_by_state(&Search::oldest());
}

fn no_sweep(exports: Exports) {
    exports.sweep("sweeper");
}

fn no_outbox(exports: Exports) {
    exports.deliver(async |_, _| Ok(()));
}

fn main() {}
