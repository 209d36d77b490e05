//! Job types that share a kind, or whose machine has lost a state.

use lifecycle_core::{ErrorKind, Lifecycle, Search, States, Tracker, block_on};
use serde::{Deserialize, Serialize};

use crate::{
    jobs::{Plain, START, YEAR},
    place::{ID, Stored},
};

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Before {
    #[lifecycle(tag = 0, initial, to(Held, Closed))]
    Open,
    /// Its tag is that of `completed`.
    #[lifecycle(tag = 4, to(Closed))]
    Held,
    #[lifecycle(tag = 9, terminal)]
    Closed,
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum After {
    #[lifecycle(tag = 0, initial, to(Closed))]
    Open,
    #[lifecycle(tag = 9, terminal)]
    Closed,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "plain", states = Before)]
struct Ticket;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "plain", states = After)]
struct SimplerTicket;

fn with_a_held_ticket(
    place: &Stored,
) -> Tracker<Ticket, impl lifecycle_core::store::Query + use<>> {
    let tickets = Tracker::new(place.store.clone());
    block_on(tickets.create(ID, &Ticket, "api")).unwrap();
    block_on(tickets.update(ID, |op| op.to::<before::Held>((), "api"))).unwrap();
    tickets
}

#[test]
fn a_standard_job_neither_joins_nor_purges_an_own_machines_kind() {
    let scenario = |place: &Stored| {
        let (tickets, jobs) = (with_a_held_ticket(place), place.tracker());
        block_on(async {
            let refused = jobs.create("other", &Plain, "api").await.unwrap_err();
            assert_eq!(refused.kind(), ErrorKind::WrongKind);
            let purged = jobs.purge_ended(START + 100 * YEAR).await;
            assert_eq!(purged.map_or(0, |tally| tally.done()), 0);
            assert_eq!(tickets.get(ID).await.unwrap().state(), Before::Held);
        });
    };
    scenario(&Stored::memory());
    Stored::on_sqlite(scenario);
}

#[test]
fn an_operation_in_a_removed_state_is_listed_as_unreadable() {
    let scenario = |place: &Stored| {
        with_a_held_ticket(place);
        let tickets = Tracker::<SimplerTicket, _>::new(place.store.clone());
        block_on(async {
            let page = tickets.search(&Search::oldest().open(), None, 10).await.unwrap();
            let [(id, error)] = page.unreadable() else { panic!("{page:?}") };
            assert_eq!((id.as_str(), error.kind()), (ID, ErrorKind::Newer));
            tickets.purge_unreadable(ID, ErrorKind::Newer).await.unwrap();
            assert_eq!(tickets.count_by_state(&Search::oldest().open()).await.unwrap().total(), 0);
        });
    };
    scenario(&Stored::memory());
    Stored::on_sqlite(scenario);
}
