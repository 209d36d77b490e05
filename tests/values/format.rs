//! The frame of an operation, as docs/reference/format.md gives it. These bytes are in users' databases, so
//! a sample may be added but never changed.

use std::time::Duration;

use lifecycle_core::{
    By, Decision, Digest, Effect, EffectOutcome, Error, ErrorKind, Finding, Lifecycle, MemoryStore,
    Operation, Pause, PauseReason, Report, State, Timestamp, Tracker, block_on,
    store::{Loaded, Store},
};
use serde::{Deserialize, Serialize};

use crate::{
    other_log::OtherLog,
    support::{Plain, assert_error, job_bytes, sealed},
};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", output = String, checkpoint = u32, edits = u32, speculative)]
struct Export {
    dataset: String,
}

fn export() -> Export {
    Export { dataset: "orders".into() }
}

/// This many seconds into 2026.
fn time(seconds: i64) -> Timestamp {
    Timestamp::from_unix_micros((1_767_225_600 + seconds) * 1_000_000)
}

fn by(actor: &str, seconds: i64) -> By<'_> {
    By::new(actor).at(time(seconds))
}

fn plain() -> Result<Operation<Export>, Error> {
    let op = export().accept("export-42", by("api", 0))?.enqueue(by("api", 1))?;
    Ok(op.start(by("worker-1", 2))?.complete("orders.csv".into(), by("worker-1", 5))?.erase())
}

/// Has every section but the winner's, which only a completed operation has.
fn eventful() -> Result<Operation<Export>, Error> {
    let (api, worker) = (|at| by("api", at), |at| by("worker-1", at));
    let digest = Digest::from_bytes([0xdd; 32]);
    let mut op = export().accept("export-43", api(0).event("e1").note("n").trace("t"))?.erase();
    op.link("order", "7", api(1))?;
    op.set_budget(300, api(2))?;
    op.amend(State::Queued, "lost", api(3))?;
    let running = Report::new(State::Running, worker(4)).attempt(2).event("delivery-2");
    op.observe(running.source("queue").sequence(9).source_time(time(3)))?;
    op.spend(20, worker(5))?;
    op.checkpoint_with_digest(&500, digest, worker(6))?;
    let upload = Effect::<u8>::named("upload");
    let _ = op.begin_effect(&upload, "orders.csv", worker(7))?;
    op.finish_effect(&upload, &EffectOutcome::Succeeded(1), worker(8))?;
    op.fail("disk", worker(9))?;
    op.retry(api(10))?;
    op.start(worker(11))?;
    op.heartbeat(worker(12))?;
    op.pause(Pause::approval().digest(digest), worker(13))?;
    let pause = op.pending_pause().unwrap().id();
    op.decide(Decision::approve(pause).digest(digest).edits(5), by("reviewer", 14))?;
    let pause = Pause::new(PauseReason::ExternalSystem).prompt("ok?").digest(digest);
    op.pause(pause.timeout(Duration::from_secs(60)).always_resume(), api(15))?;
    op.observe(Report::new(State::Completed, worker(16)).attempt(3))?;
    op.mark_unknown(api(17))?;
    op.request_cancel(api(18))?;
    op.assign("ops", time(20), api(19))?;
    op.reconcile(Finding::CannotTell, api(20))?;
    op.sweep(api(21))?;
    Ok(op)
}

/// An earlier attempt wins, and the history is capped, so the frame holds a position.
fn won_and_capped() -> Result<Operation<Export>, Error> {
    let mut op = export().accept("export-44", by("api", 0))?.start(by("worker-1", 1))?.erase();
    op.retry(by("api", 2))?;
    op.observe(Report::new(State::Completed, by("worker-1", 3)).attempt(1))?;
    op.cap_history(1);
    Ok(op)
}

/// Reads a listing: hexadecimal bytes and quoted text, with comments after `#`.
fn bytes_of(listing: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for line in listing.lines() {
        for (index, part) in line.split('#').next().unwrap().split('"').enumerate() {
            if index % 2 == 1 {
                bytes.extend(part.bytes());
            } else {
                let digits: Vec<_> = part.replace(' ', "").chars().collect();
                let byte = |pair| u8::from_str_radix(&String::from_iter(pair), 16).unwrap();
                bytes.extend(digits.chunks(2).map(byte));
            }
        }
    }
    bytes
}

fn samples() -> [Vec<u8>; 3] {
    let (_, example) =
        include_str!("../../docs/reference/format.md").rsplit_once("```text").unwrap();
    let (plain, _) = example.split_once("```").unwrap();
    [plain, include_str!("samples/eventful.txt"), include_str!("samples/won_and_capped.txt")]
        .map(bytes_of)
}

fn read(bytes: &[u8]) -> Result<Operation<Export>, Error> {
    Operation::from_bytes(bytes)
}

/// Edits a sample, and gives it a checksum that matches.
fn edited(sample: &[u8], edit: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = sample[..sample.len() - 4].to_vec();
    edit(&mut bytes);
    sealed(&bytes)
}

/// The sample, with the notes in slots 11 and 272 that releases before 0.2 did not write.
fn eventful_with_its_notes() -> Vec<u8> {
    let question = format!("9002 27 0d 00 00 01 {} 00 00 00\n8004 07", "dd".repeat(32));
    let listing = include_str!("samples/eventful.txt").replace("8004 07", &question);
    let listing = listing.replace("15 04 \"disk", "0b 09 0f c0c3c3b1f4e8c171 15 04 \"disk");
    let listing = listing.replace(
        "05                                                               # 5 values",
        "07",
    );
    edited(&bytes_of(&listing), |_| ())
}

#[test]
fn the_samples_are_written_and_read_to_the_byte() -> Result<(), Error> {
    let [first, _, last] = samples();
    let written = [first, eventful_with_its_notes(), last];
    let ops = [plain()?, eventful()?, won_and_capped()?];
    for ((op, sample), written) in ops.iter().zip(samples()).zip(written) {
        assert_eq!(op.to_bytes()?, written, "{}", op.id());
        let stored = read(&sample)?;
        assert_eq!(stored.to_bytes()?, sample);
        assert_eq!(stored.job()?.dataset, "orders");
        assert_eq!((stored.state(), stored.attempt()), (op.state(), op.attempt()));
        let history = |op: &Operation<Export>| op.history().collect::<Vec<_>>();
        assert_eq!(history(&stored), history(op));
    }
    Ok(())
}

#[test]
fn the_frames_that_a_store_keeps_are_written_to_the_byte() -> Result<(), Error> {
    let op = export().accept("export-45", by("api", 0))?;
    let op = op.start(by("worker-1", 1).event("e1").note("n"))?;
    let tracker = Tracker::<Export, _>::new(MemoryStore::new());
    block_on(tracker.insert(op))?;

    let loaded = block_on(tracker.store().load("export", &["export-45"]))?;
    let [Loaded::Found { head, values, .. }] = &loaded[..] else { panic!("{loaded:?}") };
    let entries = block_on(tracker.store().log("export", "export-45", 0, 10))?.concat();
    let frames = [&head[..], values, &entries].concat();
    assert_eq!(frames, bytes_of(include_str!("samples/in_a_store.txt")));
    Ok(())
}

#[test]
fn the_idempotency_key_is_pinned() -> Result<(), Error> {
    let key = plain()?.idempotency_key("upload");
    assert_eq!([key.as_str(), key.as_ref()], ["6c0d926c-1419-83b0-945b-2d80def063f4"; 2]);
    Ok(())
}

#[test]
fn every_truncation_flipped_bit_and_trailing_byte_is_corrupt() {
    for sample in samples() {
        for len in 0..sample.len() {
            assert_error(read(&sample[..len]), ErrorKind::Corrupt, "corrupt");
        }
        for bit in 0..sample.len() * 8 {
            let mut flipped = sample.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_error(read(&flipped), ErrorKind::Corrupt, "checksum");
        }
        for byte in 0..=u8::MAX {
            assert_error(read(&[&sample[..], &[byte]].concat()), ErrorKind::Corrupt, "checksum");
        }
    }
}

#[test]
fn damage_behind_a_good_checksum_is_refused_or_kept_whole() {
    for sample in samples() {
        for at in 0..sample.len() - 4 {
            let flips = (0..8).map(|bit| edited(&sample, |bytes| bytes[at] ^= 1 << bit));
            for damaged in flips.chain([edited(&sample, |bytes| bytes.truncate(at))]) {
                let Ok(mut op) = read(&damaged) else { continue };
                let _ = (op.job(), op.output(), op.last_checkpoint(), op.edits(), op.due_at());
                let _ = (op.sweep(by("api", 100)), op.cancel(by("api", 101)));
                let again = read(&op.to_bytes().unwrap()).unwrap();
                assert_eq!((again.state(), again.entry_count()), (op.state(), op.entry_count()));
            }
        }
    }
}

#[test]
fn a_frame_that_no_writer_makes_says_what_is_wrong() {
    let accepted = r#"08 00 00 0f 00 03 "api""#;
    for (log, values, fault) in [
        ("00", "00", "the history is empty"),
        ("04 00 00 00 00", "00", "an actor that is not there"),
        (accepted, "02 00 00 00 00", "values are out of order"),
    ] {
        let frame = bytes_of(&format!(r#"01 00 06 "export" 02 "id" 00 {log} {values}"#));
        assert_error(read(&sealed(&frame)), ErrorKind::Corrupt, fault);
    }

    let [.., capped] = samples();
    let (number, attempt) = (20, 30);
    for at in [number, attempt] {
        let zeroed = edited(&capped, |bytes| bytes[at] = 0);
        assert_error(read(&zeroed), ErrorKind::Corrupt, "numbered 0");
    }
}

#[test]
fn work_with_a_result_in_a_newer_codec_is_not_claimed() -> Result<(), Error> {
    const PAY: Effect<String> = Effect::new("pay");
    let mut op = export().accept("export-46", by("api", 0))?.start(by("worker", 1))?.erase();
    let _ = op.begin_effect(&PAY, &(), by("worker", 2))?;
    op.finish_effect(&PAY, &EffectOutcome::Succeeded("receipt".into()), by("worker", 3))?;
    op.release(by("worker", 4))?;
    let newer = edited(&op.to_bytes()?, |bytes| {
        // The codec, the version, the shape's four bytes and the length come before the text.
        let text = bytes.windows(7).position(|it| it == b"receipt").unwrap();
        bytes[text - 7] = 2;
    });
    let claim = Operation::<Export>::from_bytes(&newer)?.claim(by("worker", 3600));
    assert_error(claim, ErrorKind::Newer, "an effect's result");
    Ok(())
}

/// Stores an operation with one byte of its second entry changed, behind a good checksum.
fn with_edited_entry(
    op: Operation<Export>,
    at: usize,
    byte: u8,
) -> Result<Tracker<Export, OtherLog>, Error> {
    let heads = MemoryStore::new();
    let stored = block_on(Tracker::new(&heads).insert(op))?;
    let mut rows = block_on(heads.log("export", stored.operation().id(), 0, 10))?;
    rows[1] = edited(&rows[1], |bytes| bytes[at] = byte);
    Ok(Tracker::new(OtherLog { heads, rows }))
}

#[test]
fn a_stored_entry_that_is_out_of_place_is_corrupt() -> Result<(), Error> {
    let (number, top_of_time, attempt) = (2, 15, 18);
    for (at, byte, fault) in [
        (number, 0, "numbered 0"),
        (attempt, 0, "numbered 0"),
        (number, 3, "does not lead to its head"),
        (top_of_time, 0x70, "does not lead to its head"),
    ] {
        let mut op = export().accept("export-46", by("api", 0))?.erase();
        op.annotate("first", by("api", 1))?;
        op.annotate("second", by("api", 2))?;
        let tracker = with_edited_entry(op, at, byte)?;
        assert_error(block_on(tracker.get_with_history("export-46")), ErrorKind::Corrupt, fault);
    }
    Ok(())
}

#[test]
fn a_stored_entry_with_an_unknown_cause_is_newer() -> Result<(), Error> {
    let op = export().accept("export-47", by("api", 0))?.cancel(by("api", 1))?;
    let qualifier = 17;
    let tracker = with_edited_entry(op.erase(), qualifier, 5)?;
    assert_error(block_on(tracker.history("export-47", 0, 10)), ErrorKind::Newer, "a code newer");
    Ok(())
}

#[test]
fn a_newer_format_says_that_it_is_newer() {
    let [plain, ..] = samples();
    assert_error(read(&edited(&plain, |bytes| bytes[0] = 2)), ErrorKind::Newer, "a format newer");
}

#[test]
fn an_unknown_section_is_refused_and_never_dropped() {
    for sample in samples() {
        for tag in [9, 31, 63, 255] {
            let grown = edited(&sample, |bytes| bytes.extend([tag, 1, 0]));
            assert_error(read(&grown), ErrorKind::Newer, "a section newer");
        }
    }

    let [_, eventful, _] = samples();
    let trace = eventful.windows(4).position(|bytes| bytes == b"\x02\x02\x01t").unwrap();
    let in_entry = edited(&eventful, |bytes| bytes[trace] = 7);
    assert_error(read(&in_entry), ErrorKind::Newer, "a section newer");
}

#[test]
fn an_unknown_cause_or_pause_reason_is_newer() {
    let frame = |state: &str, qualifier: &str, then: &str| {
        let log = bytes_of(&format!(r#"01 {state} 1f 00 03 "api" {qualifier} {then}"#));
        let start = bytes_of(&format!(r#"01 00 06 "export" 02 "id" 00 {:02x}"#, log.len()));
        sealed(&[start, log, bytes_of("01 00 00")].concat())
    };
    let amended_to_queued = "05 01 20 00 01";
    for (state, last_known, unknown) in [("06", "04", "05"), ("03", "03", "04")] {
        for then in ["", amended_to_queued] {
            read(&frame(state, last_known, then)).unwrap();
            assert_error(read(&frame(state, unknown, then)), ErrorKind::Newer, "a code newer");
        }
    }
}

#[test]
fn another_kind_of_job_is_refused() {
    let [plain, ..] = samples();
    assert_error(Operation::<Plain<String>>::from_bytes(&plain), ErrorKind::WrongKind, "export");
}

#[test]
fn an_entry_takes_at_most_8_bytes_when_the_actor_repeats() -> Result<(), Error> {
    let mut op = export().accept("export-42", by("worker-17", 0))?.erase();
    let first = op.to_bytes()?.len();
    for entry in 1..=1_000 {
        let by = by("worker-17", entry * 5);
        if entry % 2 == 1 { op.start(by) } else { op.retry(by) }?;
    }
    let size = op.to_bytes()?.len();
    assert!(size - first <= 8 * 1_000, "1,000 entries take {} bytes", size - first);
    Ok(())
}

#[test]
fn five_entries_take_at_most_69_bytes_apart_from_id_kind_and_values() -> Result<(), Error> {
    let worker = |seconds| by("worker-17", seconds);
    let mut op = Plain(()).accept("id", worker(0))?.erase();
    op.enqueue(worker(5))?;
    op.start(worker(10))?;
    op.retry(worker(15))?;
    op.start(worker(20))?;
    assert_eq!(op.entry_count(), 5);
    let size = op.to_bytes()?.len() - "id".len() - "job".len() - job_bytes(Plain(())).len();
    assert!(size <= 69, "they take {size} bytes");
    Ok(())
}
