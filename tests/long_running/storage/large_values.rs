//! Values that are kept apart, and the cache that saves reading them.

use lifecycle_core::{Effect, ErrorKind, State, Tracker, block_on, store::Query};

use super::{Large, claimed, metered::Metered, text};
use crate::{
    jobs::{SECOND, SILENCE},
    place::{ID, Place, Stored},
};

scenarios!(stored: [
    a_small_write_moves_no_large_value,
    effects_cost_in_proportion,
    the_cache_holds_no_more_than_its_size,
    a_worker_skips_the_read_and_still_sees_another_hosts_write,
    a_purged_operation_does_not_come_back_from_the_cache,
    a_read_that_loses_its_blob_to_a_writer_reads_again,
    values_outlast_a_sweep_a_retry_and_a_restart,
]);

fn metered(place: &Stored) -> Tracker<Large, Metered> {
    Tracker::new(Metered::new(place.store.clone())).with_clock(place.clock().clone())
}

fn a_small_write_moves_no_large_value(place: &Stored) {
    let reports = metered(place);
    block_on(async {
        let claim = claimed(&reports, ID, &Large(text('j'))).await;
        reports.store().take_bytes();
        place.advance(SECOND);
        claim.heartbeat(&reports).await.unwrap();
        let saved = claim.checkpoint(&reports, &"page 1".into()).await.unwrap();
        reports.update(ID, |op| op.annotate("looked at it", "operator")).await.unwrap();
        assert!(reports.store().take_bytes() < 2_000);
        assert_eq!(saved.operation().job().unwrap(), Large(text('j')));
    });
    assert_eq!(place.read::<Large>().last_checkpoint().unwrap().unwrap(), "page 1");
}

fn effects_cost_in_proportion(place: &Stored) {
    let reports = metered(place);
    let call = |number: usize| Effect::<String>::named(format!("call-{number}"));
    let result = |number: usize| format!("{number:04}").repeat(2_500);
    let moved_by = |id: &str, effects| {
        block_on(async {
            let claim = claimed(&reports, id, &Large(String::new())).await;
            for number in 0..effects {
                let act = async |_| Ok(result(number));
                claim.effect(&reports, &call(number), &number, act).await.unwrap();
            }
        });
        reports.store().take_bytes()
    };
    let (few, many) = (moved_by("few", 20), moved_by(ID, 200));
    assert!(many < 15 * few, "{few} bytes, and then {many}");
    let op = place.read::<Large>();
    assert!(
        (0..200).all(|number| op.effect_result(&call(number)).unwrap() == Some(result(number)))
    );
}

fn the_cache_holds_no_more_than_its_size(place: &Stored) {
    let reports = metered(place).with_cache_size(350_000);
    let ids = ["a", "b", "c", "d", "e", "f"];
    block_on(async {
        for id in ids {
            reports.create(id, &Large(text('j')), "api").await.unwrap();
        }
        let mut cached = 0;
        for id in ids.into_iter().rev() {
            reports.store().take_bytes();
            assert_eq!(reports.get(id).await.unwrap().job().unwrap(), Large(text('j')));
            cached += usize::from(reports.store().take_bytes() < 100_000);
        }
        assert!((1..=3).contains(&cached), "{cached} were cached");
    });
}

fn a_worker_skips_the_read_and_still_sees_another_hosts_write(place: &Stored) {
    let [here, there] = [(); 2].map(|()| Tracker::new(Metered::new(place.store.clone())));
    block_on(async {
        let claim = claimed(&here, ID, &Large(text('j'))).await;
        claim.checkpoint(&here, &"page 1".into()).await.unwrap();
        here.store().take_loads();
        claim.checkpoint(&here, &text('a')).await.unwrap();
        assert_eq!(here.store().take_loads(), 0);
        let mut runs = 0;
        let count = |_: &mut _| {
            runs += 1;
            Ok(())
        };
        claim.update(&here, count).await.unwrap();
        assert_eq!((runs, here.store().take_loads()), (1, 1));
        claim.checkpoint(&here, &text('a')).await.unwrap();
        claim.checkpoint(&there, &text('b')).await.unwrap();
        let seen = claim.update(&here, |op| op.last_checkpoint()).await.unwrap();
        assert_eq!(seen.into_value(), Some(text('b')));

        claim.checkpoint(&here, &text('c')).await.unwrap();
        there.update(ID, |op| op.cancel("owner")).await.unwrap();
        let late = claim.checkpoint(&here, &text('d')).await;
        assert_eq!(late.unwrap_err().kind(), ErrorKind::Superseded);
        assert_eq!(there.get(ID).await.unwrap().last_checkpoint().unwrap(), Some(text('c')));
    });
}

fn a_purged_operation_does_not_come_back_from_the_cache(place: &Stored) {
    reuse_an_id("stopped-clock", &place.tracker(), &place.tracker());
    reuse_an_id("real-clock", &Tracker::new(&place.store), &Tracker::new(&place.store));
}

fn reuse_an_id<S: Query>(id: &str, here: &Tracker<Large, S>, there: &Tracker<Large, S>) {
    block_on(async {
        let claim = claimed(here, id, &Large(text('a'))).await;
        claim.checkpoint(here, &"page 1".into()).await.unwrap();
        there.update(id, |op| op.cancel("owner")).await.unwrap();
        there.purge(id).await.unwrap();
        assert_eq!(there.get(id).await.unwrap_err().kind(), ErrorKind::Purged);

        // The id and the version come round again with another job, and on a stopped clock the head too.
        assert_eq!(there.drop_tombstones(there.now() + SECOND).await.unwrap(), 1);
        let next = claimed(there, id, &Large(text('b'))).await;
        next.checkpoint(there, &"page 1".into()).await.unwrap();
        let saved = next.checkpoint(here, &"page 2".into()).await.unwrap();
        assert!(saved.operation().job().unwrap() == Large(text('b')));
        assert!(there.get(id).await.unwrap().job().unwrap() == Large(text('b')));
    });
}

fn a_read_that_loses_its_blob_to_a_writer_reads_again(place: &Stored) {
    let (reader, writer) = (metered(place), place.tracker());
    let claim = block_on(claimed(&writer, ID, &Large(text('j'))));
    block_on(claim.checkpoint(&writer, &text('a'))).unwrap();
    // A metered store yields after each load, and so before the blobs are fetched.
    let mut read = Box::pin(reader.get(ID));
    while reader.store().take_bytes() == 0 {
        assert!(futures_util::FutureExt::now_or_never(&mut read).is_none());
    }
    block_on(claim.checkpoint(&writer, &text('b'))).unwrap();
    assert!(block_on(read).unwrap().last_checkpoint().unwrap() == Some(text('b')));
    assert_eq!(reader.store().take_loads(), 2);
}

fn values_outlast_a_sweep_a_retry_and_a_restart(place: &Stored) {
    // The job and the checkpoint are one blob, which must outlive either.
    let (case, claim) = place.claimed(Large(text('j')));
    case.through(&claim, |op, by| op.checkpoint(&text('j'), by));
    place.advance(SILENCE);
    assert!(case.sweep());
    case.through(&claim, |op, by| op.retry(by));
    assert_eq!(case.get().last_checkpoint().unwrap(), Some(text('j')));

    case.claim("worker-2");
    case.run(|op, by| op.restart(by));
    let op = case.get();
    assert_eq!((op.state(), op.last_checkpoint().unwrap()), (State::Queued, None));
    assert_eq!(op.job().unwrap(), Large(text('j')));
}
