//! What sqlx writes to the application's log.

use std::{
    fmt::Debug,
    sync::{Arc, Mutex},
};

use lifecycle_core::{Tracker, store::FullStore};
use lifecycle_mysql::MySqlTransaction;
use tracing::{Event, Subscriber, field::Field};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

use super::store;
use crate::support::*;

/// The text of each event.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| text += &format!("{value:?} "));
        self.0.lock().unwrap().push(text);
    }
}

#[tokio::test]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn no_statement_that_can_wait_has_a_value_in_its_text() {
    // Without a global subscriber, other tests' threads would mark sqlx's events as unwanted.
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    let log = Log::default();
    let _logging = tracing_subscriber::registry().with(log.clone()).set_default();
    let (store, job) = (store().await, Export { rows: "z".repeat(16) });
    let with_the_value = || {
        let mut events = log.0.lock().unwrap().clone();
        events.retain(|text| text.contains(&"7a".repeat(16)));
        events
    };

    exports(store.clone()).create("on the pool", &job, "api").await.unwrap();
    assert_eq!(with_the_value(), [""; 0]);

    let mut transaction = store.begin().await.unwrap();
    let inside: Arc<dyn FullStore> = Arc::new(MySqlTransaction::new(&store, &mut transaction));
    Tracker::new(inside).create("inside", &job, "api").await.unwrap();
    let [only] = &with_the_value()[..] else { panic!("{:#?}", with_the_value()) };
    assert!(only.starts_with("\"SET @lifecycle =") && !only.contains(';'), "{only}");
}
