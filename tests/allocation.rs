//! What calls allocate. This is a binary of its own because it replaces the allocator.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use lifecycle_core::{Lifecycle, Operation, Outcome, Reason, Report, State, Timestamp};
use serde::{Deserialize, Serialize};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    static BYTES: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed unchanged to the system's allocator. The default `realloc` and
// `alloc_zeroed` go through `alloc`, so they are counted too.
#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        BYTES.set(BYTES.get() + layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
struct Export;

fn counted<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let before = ALLOCATIONS.get();
    (work(), ALLOCATIONS.get() - before)
}

fn report(state: State) -> Report<'static, Export> {
    Report::new(state, "provider").source("webhook").source_time(Timestamp::UNIX_EPOCH)
}

#[track_caller]
fn assert_free(op: &mut Operation<Export>, report: fn() -> Report<'static, Export>, is: Outcome) {
    assert_eq!(counted(|| op.observe(report()).unwrap()), (is, 0));
}

#[test]
fn building_and_observing_a_stale_or_duplicate_report_allocates_nothing() {
    use {Outcome::*, Reason::*, State::*};

    let (mut op, allocations) = counted(|| Export.accept("export-42", "api").unwrap().erase());
    assert!(allocations > 0, "the counter does not count");

    op.observe(report(Running).attempt(2).sequence(5).event("e1")).unwrap();
    assert_free(&mut op, || report(Running).attempt(2).event("e1"), Duplicate(KnownEvent));
    assert_free(&mut op, || report(Running).sequence(5), Duplicate(SameState));
    assert_free(&mut op, || report(Failed).attempt(1).reason("late"), Stale(EarlierAttempt));
    assert_free(&mut op, || report(Running).sequence(4).event("e2"), Stale(OldStamp));
    assert_free(&mut op, || report(Queued).source("poller"), Stale(Unproven));
    assert_free(&mut op, || report(Accepted), Stale(Behind));

    op.complete((), "worker-1").unwrap();
    op.observe(report(Failed)).unwrap();
    assert_free(&mut op, || report(Running), Stale(AlreadyEnded));
    assert_free(&mut op, || report(Failed).reason("again"), Duplicate(KnownConflict));
}

#[test]
fn a_batch_on_one_operation_allocates_in_proportion() {
    use lifecycle_core::{MemoryStore, Tracker, block_on};

    let allocated_for = |items| {
        let exports = Tracker::new(MemoryStore::new());
        block_on(exports.create("a", &Export, "api")).unwrap();
        let (ids, before) = (vec!["a"; items], BYTES.get());
        let batch = block_on(exports.update_many(&ids, |_, op| op.annotate("seen", "api")));
        assert!(batch.into_parts().0.iter().all(Result::is_ok));
        BYTES.get() - before
    };
    let (few, many) = (allocated_for(2_000), allocated_for(20_000));
    assert!(many < 15 * few, "{few} bytes, and then {many}");
}
