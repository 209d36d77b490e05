//! Input past each stated limit is refused at once: under a cap on memory, and with a message that
//! names the limit.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    iter,
};

use lifecycle_core::{
    By, Effect, EffectOutcome, Error, ErrorKind, Finding, Lifecycle, MemoryStore, Operation, Pause,
    Report, State, Timestamp, Tracker, block_on, limits::*,
};
use serde::{Deserialize, Serialize, Serializer};

/// Room for a message, and far less than a copy of any input here.
const SMALL: usize = 16 * 1024;

thread_local! {
    /// How many more bytes this thread may take, while it is capped.
    static ALLOWANCE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Fails any allocation past the thread's allowance, which aborts the tests.
struct Capping;

#[global_allocator]
static ALLOCATOR: Capping = Capping;

fn exchange(freed: usize, taken: usize) -> bool {
    let Some(allowance) = ALLOWANCE.get() else { return true };
    let left = (allowance + freed).checked_sub(taken);
    ALLOWANCE.set(left.or(Some(allowance)));
    left.is_some()
}

// SAFETY: each call goes to `System` unchanged, or fails with null.
#[expect(unsafe_code, reason = "there is no safe way to write an allocator")]
unsafe impl GlobalAlloc for Capping {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !exchange(0, layout.size()) {
            return std::ptr::null_mut();
        }
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !exchange(layout.size(), size) {
            return std::ptr::null_mut();
        }
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        exchange(layout.size(), 0);
        unsafe { System.dealloc(block, layout) }
    }
}

fn capped<T>(cap: usize, work: impl FnOnce() -> T) -> T {
    ALLOWANCE.set(Some(cap));
    let result = work();
    ALLOWANCE.set(None);
    result
}

#[track_caller]
fn assert_refused<T>(cap: usize, limit: usize, work: impl FnOnce() -> Result<T, Error>) {
    let error = capped(cap, work).map(drop).expect_err("it is past the limit");
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    let message = error.to_string();
    assert!(message.split([' ', ';']).any(|word| word == limit.to_string()), "{message}");
    assert!(message.len() < 300, "the message quotes the input");
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job", output = String)]
struct Job;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job")]
struct Postcard<T>(T);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job", codec = json)]
struct Json<T>(T);

fn operation_in(state: State) -> Operation<Job> {
    Job.import("job-1", state, By::new("api").at(Timestamp::MIN)).unwrap()
}

/// Text at the limit is taken. One more byte, or a megabyte, is refused and changes nothing.
#[track_caller]
fn assert_text_limit<T>(
    limit: usize,
    state: State,
    verb: impl Fn(&mut Operation<Job>, &str) -> Result<T, Error>,
) {
    let mut op = operation_in(state);
    let before = op.to_bytes().unwrap();
    for text in ["x".repeat(limit + 1), "x".repeat(1 << 20)] {
        assert_refused(SMALL, limit, || verb(&mut op, &text));
        assert_eq!(op.to_bytes().unwrap(), before);
    }
    verb(&mut op, &"x".repeat(limit)).unwrap();
}

#[test]
fn the_cap_holds() {
    let reserve = |bytes| capped(SMALL, || Vec::<u8>::new().try_reserve_exact(bytes).is_ok());
    assert_eq!((reserve(SMALL), reserve(SMALL + 1)), (true, false));
}

#[test]
fn ids() {
    let by = || By::new("api");
    let report = || Report::new(State::Running, "webhook");
    assert_text_limit(MAX_ID, State::Queued, |_, id| Job.accept(id, "api"));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.start(by().event(id)));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.start(by().trace(id)));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.observe(report().event(id)));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.observe(report().source(id)));
    assert_text_limit(MAX_ID, State::Queued, |op, id| op.link("ticket", id, "api"));

    let jobs = Tracker::new(MemoryStore::new());
    assert_text_limit(MAX_ID, State::Queued, |_, id| block_on(jobs.create(id, &Job, "api")));
    assert_text_limit(MAX_ID, State::Queued, |_, id| block_on(jobs.get(id)));
    assert_text_limit(MAX_ID, State::Queued, |_, id| block_on(jobs.observe(id, report())));
}

#[test]
fn names() {
    assert_text_limit(MAX_NAME, State::Queued, |op, actor| op.start(actor));
    assert_text_limit(MAX_NAME, State::Queued, |op, actor| op.claim(actor));
    assert_text_limit(MAX_NAME, State::Queued, |op, name| op.link(name, "value", "api"));
    assert_text_limit(MAX_NAME, State::Unknown, |op, owner| {
        op.assign(owner, Timestamp::MAX, "api")
    });

    let effect = Effect::<()>::named("x".repeat(1 << 20));
    let mut op = operation_in(State::Running);
    assert_refused(SMALL, MAX_NAME, || op.begin_effect(&effect, &(), "worker-1"));
}

#[test]
fn notes() {
    assert_text_limit(MAX_NOTE, State::Queued, |op, text| op.annotate(text, "api"));

    assert_text_limit(MAX_NOTE, State::Completed, |op, reason| {
        op.amend(State::Failed, reason, "operator")
    });
}

#[test]
fn text_that_is_cut_is_not_copied_whole() {
    let (text, cap) = ("x".repeat(1 << 24), 8 * MAX_NOTE);
    let (pause, finding) = (Pause::approval().prompt(&text), Finding::Failed(text.clone()));
    let mut op = operation_in(State::Running);
    capped(cap, || op.clone().pause(pause, "worker-1")).unwrap();
    capped(cap, || op.clone().observe(Report::new(State::Failed, "webhook").reason(&text)))
        .unwrap();
    capped(cap, || op.fail(&text, "worker-1")).unwrap();
    capped(cap, || operation_in(State::Unknown).reconcile(finding, "probe")).unwrap();
}

#[test]
fn one_large_value() {
    let text = || "x".repeat(MAX_VALUE + 1);
    let (postcard, json, output) = (Postcard(text()), Json(text()), text());
    assert_refused(SMALL, MAX_VALUE, || postcard.accept("job-1", "api"));
    assert_refused(SMALL, MAX_VALUE, || json.accept("job-1", "api"));
    let mut op = operation_in(State::Running);
    assert_refused(SMALL, MAX_VALUE, || op.complete(output, "worker-1"));
}

/// Serializes as a sequence of `self.1` copies, without holding them.
#[derive(Deserialize)]
struct Repeated<T>(T, usize);

impl<T: Serialize> Serialize for Repeated<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(iter::repeat_n(&self.0, self.1))
    }
}

#[test]
fn a_value_of_many_small_parts() {
    let terabyte = || Repeated("x".repeat(1 << 20), 1 << 20);
    let (postcard, json) = (Postcard(terabyte()), Json(terabyte()));
    // postcard writes as it goes, into a buffer that doubles.
    assert_refused(2 * MAX_VALUE, MAX_VALUE, || postcard.accept("job-1", "api"));
    assert_refused(SMALL, MAX_VALUE, || json.accept("job-1", "api"));
}

#[test]
fn a_value_that_is_only_large_as_json() {
    let escapes = Json("\u{1}".repeat(MAX_VALUE / 6 + 1));
    assert_refused(SMALL, MAX_VALUE, || escapes.accept("job-1", "api"));
    let quotes = Json("\"".repeat(MAX_VALUE / 2 + 1));
    assert_refused(SMALL, MAX_VALUE, || quotes.accept("job-1", "api"));
    let floats = Json(Repeated(f64::MIN, MAX_VALUE / 20));
    assert_refused(SMALL, MAX_VALUE, || floats.accept("job-1", "api"));
}

#[test]
fn all_values_together() {
    let result = EffectOutcome::Succeeded("x".repeat(MAX_VALUE - 1024));
    let mut op = operation_in(State::Running);
    let mut run = |number: usize| {
        let effect = Effect::named(number.to_string());
        let _ = op.begin_effect(&effect, &(), "worker-1").unwrap();
        op.finish_effect(&effect, &result, "worker-1").unwrap();
        op.effect_result(&effect).map(drop).map_err(|error| error.kind())
    };
    let room = MAX_VALUES / MAX_VALUE;
    (0..room).for_each(|number| run(number).unwrap());
    assert_eq!(run(room), Err(ErrorKind::Limit));

    // The value is encoded and read back before it is counted.
    let output = "x".repeat(MAX_VALUE - 1024);
    assert_refused(2 * MAX_VALUE, MAX_VALUES, || op.complete(output, "worker-1"));
    op.fail("x".repeat(MAX_NOTE), "worker-1").unwrap();
    assert_eq!(op.reason().map(str::len), Some(MAX_NOTE));
}

#[derive(Serialize, Deserialize)]
enum Nest {
    End,
    In(Box<Nest>),
}

#[test]
fn depth() {
    let nest = || (0..10 * MAX_DEPTH).fold(Nest::End, |inner, _| Nest::In(Box::new(inner)));
    let (postcard, json) = (Postcard(nest()), Json(nest()));
    assert_refused(SMALL, MAX_DEPTH, || postcard.accept("job-1", "api"));
    assert_refused(SMALL, MAX_DEPTH, || json.accept("job-1", "api"));

    let (postcard, json) = (vec![1; 1 << 20], r#"{"In":"#.repeat(1 << 18));
    for value in [[POSTCARD, &postcard].concat(), [JSON, json.as_bytes()].concat()] {
        let op = holding::<Nest>(&value);
        assert_refused(SMALL, MAX_DEPTH, || op.job());
    }
}

#[test]
fn references() {
    let mut op = operation_in(State::Running);
    for number in 0..MAX_REFERENCES {
        op.link("ticket", number.to_string(), "api").unwrap();
    }
    assert_refused(SMALL, MAX_REFERENCES, || op.link("ticket", "one more", "api"));
}

#[test]
fn effects() {
    let mut op = operation_in(State::Running);
    let mut begin =
        |number: usize| op.begin_effect(&Effect::<()>::named(number.to_string()), &(), "worker-1");
    for number in 0..MAX_EFFECTS {
        let _ = begin(number).unwrap();
    }
    assert_refused(SMALL, MAX_EFFECTS, || begin(MAX_EFFECTS));
}

#[test]
fn attempt_jumps() {
    let mut op = operation_in(State::Running);
    let mut jump = |to: u32| op.observe(Report::new(State::Running, "webhook").attempt(to));
    for attempt in [MAX_ATTEMPT_JUMP + 2, u32::MAX] {
        assert_refused(SMALL, MAX_ATTEMPT_JUMP as usize, || jump(attempt));
    }
    capped(SMALL, || jump(MAX_ATTEMPT_JUMP + 1)).unwrap();
}

/// A value's header in each codec. No test gets as far as postcard's digest.
const POSTCARD: &[u8] = &[0, 1, 0, 0, 0, 0];
const JSON: &[u8] = &[1, 1];

fn uint(number: u64) -> Vec<u8> {
    postcard::to_allocvec(&number).unwrap()
}

fn sealed(mut frame: Vec<u8>) -> Vec<u8> {
    frame.extend(crc32fast::hash(&frame).to_le_bytes());
    frame
}

/// An accepted operation whose job is stored as `value`.
fn holding<T: Serialize + serde::de::DeserializeOwned>(value: &[u8]) -> Operation<Postcard<T>> {
    let start = b"\x01\x00\x03job\x05job-1\x00\x08\x00\x00\x0f\x00\x03api\x01\x00";
    Operation::from_bytes(&sealed([start, &uint(value.len() as u64)[..], value].concat())).unwrap()
}

const LIES: [u64; 4] = [1 << 20, u32::MAX as u64, 1 << 62, u64::MAX];

#[test]
fn a_large_stored_value() {
    let op = holding::<String>(&[POSTCARD, &vec![0; MAX_VALUE]].concat());
    assert_refused(SMALL, MAX_VALUE, || op.job());
}

#[test]
fn a_lying_length_inside_a_value() {
    fn assert_unreadable<T: Serialize + serde::de::DeserializeOwned>() {
        for lie in LIES {
            let op = holding::<T>(&[POSTCARD, &uint(lie), b"abc"].concat());
            let error = capped(SMALL, || op.job()).map(drop).unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::TypeChanged | ErrorKind::Limit), "{error}");
        }
    }
    assert_unreadable::<String>();
    assert_unreadable::<Vec<u64>>();
    assert_unreadable::<Vec<Vec<String>>>();
    assert_unreadable::<Vec<()>>();
    assert_unreadable::<std::collections::HashMap<u64, u64>>();
}

#[test]
fn a_lying_length_anywhere_behind_a_valid_checksum() {
    let by = || By::new("worker-1").at(Timestamp::MIN);
    let mut op = operation_in(State::Queued);
    op.observe(Report::new(State::Running, by()).sequence(1).event("event-1")).unwrap();
    op.link("ticket", "7", by()).unwrap();
    let _ = op.begin_effect(&Effect::<()>::new("charge"), &(), by()).unwrap();
    op.pause(Pause::approval().prompt("Go on?"), by().note("a note")).unwrap();
    op.cap_history(2);
    let bytes = op.to_bytes().unwrap();
    let frame = &bytes[..bytes.len() - 4];

    // Each byte in turn gives way to the lie, so every length and count is reached.
    let mut past_the_end = 0;
    for (at, lie) in (2..frame.len()).flat_map(|at| LIES.map(|lie| (at, lie))) {
        let forged = sealed([&frame[..at], &uint(lie), &frame[at + 1..]].concat());
        let Err(error) = capped(SMALL, || Operation::<Job>::from_bytes(&forged)) else { continue };
        assert!(matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Newer), "{error}");
        past_the_end += usize::from(error.to_string().contains("runs past the end"));
    }
    assert!(past_the_end >= 15 * LIES.len(), "only {past_the_end} lies were read as lengths");
}
