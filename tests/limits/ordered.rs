//! What an ordered database will not take, and counts in one that lie.

use lifecycle_core::{
    ErrorKind, Lifecycle, Parent, Search, Tracker, block_on,
    limits::MAX_ID,
    store::{Limits, OrderedStore},
};

use crate::{
    cap::{SMALL, assert_refused, capped},
    forged::{sealed, uint},
    jobs::Job,
    sites::map::{Map, TIGHT},
};

fn with_one_job(limits: Limits) -> (Map, Tracker<Job, OrderedStore<Map>>) {
    let map = Map::new(limits);
    block_on(Tracker::new(map.store()).create("job-1", &Job, "api")).unwrap();
    (map.clone(), Tracker::new(map.store()))
}

#[test]
fn the_bytes_in_a_key() {
    let (map, jobs) = with_one_job(Limits { key_bytes: 128, ..TIGHT });
    let (before, id) = (map.contents().keys.clone(), "x".repeat(MAX_ID));
    assert_refused(SMALL, 128, || block_on(jobs.create(&id, &Job, "api")));
    assert_refused(SMALL, 128, || block_on(jobs.get(&id)));
    assert_eq!(map.contents().keys, before);
}

#[test]
fn the_keys_in_a_batch() {
    let (map, jobs) = with_one_job(TIGHT);
    let (before, parent) = (map.contents().keys.clone(), Parent::new::<Job>("job-1"));
    let children = (0..TIGHT.batch_keys).map(|number| (number.to_string(), Job));
    // The batch is measured once it is made, which takes a few kilobytes for each child.
    assert_refused(TIGHT.batch_keys * SMALL, TIGHT.batch_keys, || {
        block_on(jobs.create_children(&parent, children, "api"))
    });
    assert_eq!(map.contents().keys, before);
}

#[test]
fn the_bytes_in_a_batch() {
    let (map, jobs) = with_one_job(Limits { batch_bytes: 65_536, ..TIGHT });
    let (before, text) = (map.contents().keys.clone(), "x".repeat(65_536));
    assert_refused(10 * text.len(), 65_536, || {
        block_on(jobs.update("job-1", |op| op.annotate(&text, "api")))
    });
    assert_eq!(map.contents().keys, before);
}

#[test]
fn an_overlong_id_in_an_index_does_not_end_a_search() {
    let (map, jobs) = with_one_job(Limits { key_bytes: 4 * MAX_ID, ..TIGHT });
    // It is dated before the sound one.
    let key = format!("lc\0\x01{}\0ia\0{}{}\0", Job::KIND, "\0".repeat(8), "x".repeat(2 * MAX_ID));
    map.contents().keys.insert(key.into_bytes(), Vec::new());
    let (mut ids, mut after) = (Vec::new(), None::<String>);
    for _ in 0..3 {
        let page = block_on(jobs.search(&Search::oldest(), after.as_deref(), 1)).unwrap();
        let (found, _, next) = page.into_parts();
        ids.extend(found.iter().map(|op| op.id().to_owned()));
        let Some(next) = next else { break };
        after = Some(next);
    }
    assert_eq!(ids, ["job-1"]);
}

/// Has each byte of the one value under `start` in turn give way to the greatest count of pieces.
fn with_lies(start: &str, check: impl Fn(&Tracker<Job, OrderedStore<Map>>)) {
    let (map, jobs) = with_one_job(TIGHT);
    let start = format!("lc\0\x01{}\0{start}", Job::KIND).into_bytes();
    let sound = map.contents().keys.clone();
    let (key, value) = sound.range(start..).next().unwrap();
    let frame = &value[..value.len() - 4];
    for at in 2..frame.len() {
        let forged = sealed([&frame[..at], &uint(u32::MAX.into()), &frame[at + 1..]].concat());
        map.contents().keys = sound.clone();
        map.contents().keys.insert(key.clone(), forged);
        capped(8 * SMALL, || check(&jobs));
    }
}

#[test]
fn a_lying_count_in_a_record() {
    with_lies("ojob-1\0\0", |jobs| {
        if let Err(error) = block_on(jobs.update("job-1", |op| op.fail("it broke", "api"))) {
            assert!(matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Newer), "{error}");
        }
    });
}

#[test]
fn a_lying_count_in_a_message() {
    with_lies("wjob-1\0", |jobs| {
        let sent = block_on(jobs.deliver(async |_, _| Ok(()))).unwrap();
        assert!(sent.failures().is_empty(), "{sent:?}");
    });
}
