//! A sweep that goes a page at a time.

use lifecycle_core::{Search, State, block_on};

use crate::{
    jobs::{Payout, SILENCE},
    place::{Place, Stored},
};

scenarios!(stored: [a_pass_commits_each_page_and_stops_at_its_limit]);

fn a_pass_commits_each_page_and_stops_at_its_limit(place: &Stored) {
    let payouts = place.tracker::<Payout>();
    let ids: Vec<_> = (0..600).map(|number| format!("op-{number}")).collect();
    let pages_of = async |limit| {
        let (mut pass, mut pages) = (payouts.sweep_pass("sweeper").limit(limit), Vec::new());
        while let Some(page) = pass.next_page().await.unwrap() {
            let unknown = payouts
                .count_by_state(&Search::oldest().state(State::Unknown))
                .await
                .unwrap()
                .total();
            pages.push((page.written().len(), unknown));
        }
        pages
    };
    block_on(async {
        let _ = payouts.update_or_create_many(&ids, |_| Payout, |_, op| op.start("w"), "api").await;
        place.advance(SILENCE);
        assert_eq!(pages_of(0).await, []);
        assert_eq!(pages_of(300).await, [(256, 256), (44, 300)]);
        assert_eq!(pages_of(usize::MAX).await, [(256, 556), (44, 600)]);
        assert_eq!(pages_of(usize::MAX).await, []);
    });
}
