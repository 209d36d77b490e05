//! What cannot be done to a family is refused with its cause, and changes nothing.

use lifecycle_core::{
    ErrorKind::*, Join, Lifecycle, Parent, Registry, Search, State, Typed, limits::MAX_ANCESTORS,
};
use serde::{Deserialize, Serialize};

use crate::{
    kin::{Export, File, Kin, PARENT, parent},
    sites::{Site, assert_refused},
};

on_every_store!(
    a_typed_cancel_of_a_parent,
    a_parent_that_is_missing_or_purged,
    a_cycle_or_too_much_nesting,
    a_wrong_number
);

async fn files(kin: &Kin) -> u64 {
    kin.files.count_by_state(&Search::oldest()).await.unwrap().total()
}

async fn a_parent_that_is_missing_or_purged(site: &Site) {
    let kin = Kin::new(site);
    assert_refused(kin.add(&["a"]).await, NotFound, PARENT);
    kin.exports.create(PARENT, &Export, "api").await.unwrap();
    assert_refused(kin.add(&["a", "a"]).await, InvalidInput, "twice");
    let stranger = site.tracker().create_child(&parent(), "a", &File, "api").await;
    assert_refused(stranger, InvalidInput, "Registry");
    kin.cancel().await;
    kin.exports.purge(PARENT).await.unwrap();
    assert_refused(kin.add(&["a"]).await, Purged, PARENT);
    assert_eq!(files(&kin).await, 0);
}

#[tokio::test]
async fn a_child_whose_keys_would_recur_with_its_parents_id() {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "payroll", recurring_ids)]
    struct Payroll;

    let site = Site::memory();
    let (payrolls, files, mut registry) = (site.tracker(), site.tracker(), Registry::new());
    registry.add(&payrolls).unwrap();
    registry.add(&files).unwrap();
    payrolls.create("january", &Payroll, "api").await.unwrap();
    let january = Parent::new::<Payroll>("january");
    let refused = files.create_child(&january, "january/a", &File, "api").await;
    assert_refused(refused, InvalidInput, "add it to file");
    payrolls.create_child(&january, "january/b", &Payroll, "api").await.unwrap();
}

async fn a_typed_cancel_of_a_parent(site: &Site) {
    let kin = Kin::new(site);
    let typed = async || kin.exports.get_with_history(PARENT).await.unwrap().typed();
    kin.exports.create(PARENT, &Export, "api").await.unwrap();
    kin.add(&["a"]).await.unwrap();
    let Typed::Accepted(parent) = typed().await else { panic!() };
    assert_refused(parent.request_cancel("operator"), JoinPending, "erase");

    kin.join(Join::all_succeed()).await.unwrap();
    let Typed::Running(parent) = typed().await else { panic!() };
    let mut asked = parent.clone().erase();
    asked.request_cancel("operator").unwrap();
    assert_refused(parent.request_cancel("operator"), JoinPending, "erase");
    let Typed::Canceling(asked) = asked.typed() else { panic!() };
    assert_refused(asked.fail("too late", "operator"), JoinPending, "erase");

    kin.report("a", State::Failed).await;
    let Typed::Failed(parent) = typed().await else { panic!() };
    assert_refused(parent.clone().retry("operator"), JoinPending, "erase");
    assert_eq!(parent.restart("operator").unwrap().state(), State::Queued);
}

async fn a_cycle_or_too_much_nesting(site: &Site) {
    let exports = site.tracker();
    let adopt = async |parent: u8, child: u8| {
        let parent = Parent::new::<Export>(parent.to_string());
        exports.create_child(&parent, &child.to_string(), &Export, "api").await
    };
    exports.create("0", &Export, "api").await.unwrap();
    for depth in 0..MAX_ANCESTORS {
        adopt(depth, depth + 1).await.unwrap();
    }
    assert_refused(adopt(MAX_ANCESTORS, 99).await, Limit, "ancestors");
    for (parent, child) in [(0, 0), (3, 0), (3, 1)] {
        assert_refused(adopt(parent, child).await, InvalidInput, "cycle");
    }
    assert_refused(exports.get("99").await, NotFound, "99");
    assert_eq!(exports.get("3").await.unwrap().children().unwrap().created(), 1);
}

async fn a_wrong_number(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed(), &["a", "b"]).await;
    assert_refused(kin.expect(1).await, WrongCount, "2 children already");
    kin.expect(3).await.unwrap();
    assert_refused(kin.expect(4).await, WrongCount, "already said to have 3");
    assert_refused(kin.add(&["c", "d"]).await, WrongCount, "would make 4");
    assert_refused(kin.join(Join::all_end()).await, JoinPending, "other terms");
    assert_eq!((files(&kin).await, kin.state().await), (2, State::Running));
}
