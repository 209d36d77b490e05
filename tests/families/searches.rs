//! Searches through a tracker. The conformance suite checks how each pair of conditions combines.

use std::time::Duration;

use lifecycle_core::{
    Cause, Error, ErrorKind, Join, Pause, PauseReason, Search, Snapshot, State::*,
};

use crate::{
    kin::{Export, File, Kin, PARENT},
    sites::{START, Site, assert_refused},
};

const MINUTE: Duration = Duration::from_mins(1);

on_every_store!(
    conditions_follow_each_command,
    ready_work_waits_for_its_time,
    a_cursor_keeps_its_place_and_belongs_to_its_search,
    children_are_found_and_counted,
    paging_through_ready_work_finds_each_once,
    a_stranger_with_a_purged_childs_id_is_no_child,
);

async fn found(kin: &Kin, search: Search) -> Vec<String> {
    let page = kin.files.search(&search, None, 99).await.unwrap();
    let counted = kin.files.count_by_state(&search).await.unwrap().total();
    assert_eq!(counted, page.operations().len() as u64, "{search:?}");
    page.operations().iter().map(|op| op.id().into()).collect()
}

type Step = fn(&mut Snapshot<File>) -> Result<(), Error>;

/// A minute apart, each of the tenant "acme".
async fn create(site: &Site, files: &[(&str, Step)]) -> Kin {
    let kin = Kin::new(site);
    for (id, step) in files {
        kin.files.create(id, &File, "api").await.unwrap();
        kin.files.update(id, |op| op.link("tenant", "acme", "api").and(step(op))).await.unwrap();
        site.clock.advance(MINUTE);
    }
    kin
}

async fn conditions_follow_each_command(site: &Site) {
    let files: [(_, Step); 4] = [
        ("asks", |op| op.pause(Pause::approval(), "api").map(drop)),
        ("sleeps", |op| op.pause(Pause::new(PauseReason::ExternalSystem), "api").map(drop)),
        ("runs", |op| op.start("worker").map(drop)),
        ("dropped", |op| op.cancel("api").map(drop)),
    ];
    let kin = create(site, &files).await;
    let acme = || Search::newest().reference("tenant", "acme");
    assert_eq!(found(&kin, acme()).await, ["dropped", "runs", "sleeps", "asks"]);
    assert_eq!(found(&kin, acme().open().created(START + MINUTE..)).await, ["runs", "sleeps"]);
    assert_eq!(found(&kin, acme().changed(..START + MINUTE)).await, ["asks"]);
    assert_eq!(found(&kin, acme().cause(Cause::Requested)).await, ["dropped"]);
    let inbox = Search::oldest().paused_for(PauseReason::HumanInput);
    assert_eq!(found(&kin, inbox.clone()).await, ["asks"]);
    kin.files.update("asks", |op| op.cancel("api")).await.unwrap();
    assert!(found(&kin, inbox).await.is_empty());
    site.clock.advance(60 * MINUTE);
    assert_eq!(found(&kin, acme().overdue()).await, ["sleeps"]);
}

async fn ready_work_waits_for_its_time(site: &Site) {
    let files: [(_, Step); 3] = [
        ("backs off", |op| {
            op.start("worker")?;
            op.fail("busy", "worker")?;
            op.retry_after(10 * MINUTE, "worker").map(drop)
        }),
        ("queued", |op| op.enqueue("api").map(drop)),
        ("accepted", |_| Ok(())),
    ];
    let kin = create(site, &files).await;
    assert_eq!(found(&kin, Search::ready()).await, ["queued", "accepted"]);
    kin.files.claim("queued", "worker").await.unwrap();
    site.clock.advance(7 * MINUTE);
    assert_eq!(found(&kin, Search::ready()).await, ["accepted", "backs off"]);
}

async fn a_cursor_keeps_its_place_and_belongs_to_its_search(site: &Site) {
    let kin = create(site, &["a", "b", "c & d", "e"].map(|id| (id, (|_| Ok(())) as Step))).await;
    let search = Search::newest().reference("tenant", "acme");
    let first = kin.files.search(&search, None, 2).await.unwrap();
    let cursor = first.next().unwrap();
    assert!(cursor.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it)), "{cursor}");
    create(site, &[("newer", |_| Ok(()))]).await;
    let second = kin.files.search(&search, Some(cursor), 2).await.unwrap();
    assert_eq!(second.operations().iter().map(|op| op.id()).collect::<Vec<_>>(), ["b", "a"]);

    for other in [Search::newest().reference("tenant", "other"), Search::oldest()] {
        let refused = kin.files.search(&other, Some(cursor), 2).await;
        assert_refused(refused, ErrorKind::InvalidInput, "cursor");
    }
    let refused = kin.exports.search(&search, Some(cursor), 2).await;
    assert_refused(refused, ErrorKind::InvalidInput, "cursor");
    for damaged in
        (1..cursor.len()).map(|end| &cursor[..end]).chain(["é\0'", &cursor.to_lowercase()])
    {
        let refused = kin.files.search(&search, Some(damaged), 2).await;
        assert_refused(refused, ErrorKind::InvalidInput, "cursor");
    }
}

async fn children_are_found_and_counted(site: &Site) {
    let kin = Kin::joined(site, Join::all_end(), &["a", "b", "c"]).await;
    kin.files.create("stranger", &File, "api").await.unwrap();
    kin.report("b", Failed).await;
    let children = Search::oldest().children_of::<Export>(PARENT);
    let counts = kin.files.count_by_state(&children).await.unwrap();
    assert_eq!([Accepted, Failed, Running].map(|state| counts.of(state)), [2, 1, 0]);
    assert_eq!(found(&kin, children.state(Failed)).await, ["b"]);

    let read = kin.files.get_many(&["b", "none", "stranger"]).await.unwrap();
    let parents: Vec<_> = read.iter().map(|it| it.as_ref().ok().map(|op| op.parent())).collect();
    assert_eq!(parents, [Some(Some(("export", PARENT))), None, Some(None)]);
}

async fn a_stranger_with_a_purged_childs_id_is_no_child(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(3), &["a", "b", "c"]).await;
    for file in ["a", "b", "c"] {
        kin.report(file, Completed).await;
    }
    kin.files.purge("a").await.unwrap();
    site.clock.advance(MINUTE);
    assert_eq!(kin.files.drop_tombstones(kin.files.now()).await.unwrap(), 1);
    kin.files.create("a", &File, "api").await.unwrap();
    let children = || Search::oldest().children_of::<Export>(PARENT);
    assert_eq!(found(&kin, children()).await, ["b", "c"]);
    assert_eq!(found(&kin, children().state(Accepted)).await, [""; 0]);
}

async fn paging_through_ready_work_finds_each_once(site: &Site) {
    let untouched: Step = |_| Ok(());
    let kin = create(site, &[("a", untouched), ("b", untouched), ("c", untouched)]).await;
    let (mut seen, mut after) = (Vec::new(), None::<String>);
    while seen.is_empty() || after.is_some() {
        let page = kin.files.search(&Search::ready(), after.as_deref(), 1).await.unwrap();
        site.clock.advance(MINUTE);
        let id = page.operations()[0].id();
        kin.files.update(id, |op| op.enqueue("dispatcher")).await.unwrap();
        seen.push(id.to_owned());
        after = page.next().map(Into::into);
    }
    assert_eq!(seen, ["a", "b", "c"]);
}
