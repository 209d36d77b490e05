//! Stored bytes whose lengths lie, behind a valid checksum.

use std::{collections::BTreeMap, fs, path::Path};

use lifecycle_core::{
    By, Effect, Error, ErrorKind, Lifecycle, Operation, Pause, Report, State, Timestamp, Tracker,
    block_on,
};
use lifecycle_sqlite::SqliteStore;
use serde::Serialize;

use crate::{
    cap::{SMALL, capped},
    fixture_jobs::{Order, Payment, Render, payment},
    jobs::{Job, Postcard, operation_in},
};

/// A value's header in each codec. No test gets as far as postcard's digest.
pub const POSTCARD: &[u8] = &[0, 1, 0, 0, 0, 0];
pub const JSON: &[u8] = &[1, 1];

pub fn uint(number: u64) -> Vec<u8> {
    postcard::to_allocvec(&number).unwrap()
}

pub fn sealed(mut frame: Vec<u8>) -> Vec<u8> {
    frame.extend(crc32fast::hash(&frame).to_le_bytes());
    frame
}

/// An operation frame, up to its head sections.
type Frame<'a> = ([u8; 2], &'a str, &'a str, Option<()>, &'a [u8], Vec<(usize, Vec<u8>)>);

pub fn note_in<J: Lifecycle>(op: &Operation<J>, slot: usize) -> Option<Vec<u8>> {
    let bytes = op.to_bytes().unwrap();
    let (.., values): Frame = postcard::from_bytes(&bytes).unwrap();
    values.into_iter().find(|(known, _)| *known == slot).map(|(_, note)| note)
}

pub fn with_notes<J: Lifecycle>(
    op: &Operation<J>,
    notes: impl IntoIterator<Item = (usize, Vec<u8>)>,
) -> Operation<J> {
    let bytes = op.to_bytes().unwrap();
    let (mut frame, sections) =
        postcard::take_from_bytes::<Frame>(&bytes[..bytes.len() - 4]).unwrap();
    frame.5 = Vec::from_iter(BTreeMap::from_iter(frame.5.into_iter().chain(notes)));
    let frame = [&postcard::to_allocvec(&frame).unwrap(), sections].concat();
    Operation::from_bytes(&sealed(frame)).unwrap()
}

/// Each byte of a note in turn gives way to each lie. The note's own length stays true, so that the
/// lie gets as far as the code that needs the note.
pub fn with_lies_in<J: Lifecycle>(op: &Operation<J>, slot: usize) -> Vec<Operation<J>> {
    let note = note_in(op, slot).expect("it has that note");
    let forge =
        |(at, lie)| with_notes(op, [(slot, [&note[..at], &uint(lie), &note[at + 1..]].concat())]);
    (0..note.len()).flat_map(|at| LIES.map(|lie| (at, lie))).map(forge).collect()
}

/// An accepted `Job` with more values, each in its slot, and one head section.
pub fn accepted_with(
    values: impl IntoIterator<Item = (usize, Vec<u8>)>,
    tag: u8,
    section: &[u8],
) -> Vec<u8> {
    let bytes = Job.accept("job-1", By::new("api").at(Timestamp::MIN)).unwrap().to_bytes().unwrap();
    let mut frame: Frame = postcard::from_bytes(&bytes).unwrap();
    frame.5.extend(values);
    sealed(postcard::to_allocvec(&(frame, tag, section)).unwrap())
}

/// An accepted operation whose job is stored as `value`.
pub fn holding<T: Serialize + serde::de::DeserializeOwned>(value: &[u8]) -> Operation<Postcard<T>> {
    let start = b"\x01\x00\x03job\x05job-1\x00\x08\x00\x00\x0f\x00\x03api\x01\x00";
    Operation::from_bytes(&sealed([start, &uint(value.len() as u64)[..], value].concat())).unwrap()
}

pub const LIES: [u64; 4] = [1 << 20, u32::MAX as u64, 1 << 62, u64::MAX];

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

/// Each byte of the frame in turn gives way to each lie, so every length and count is reached.
/// Returns how many of the lies were read as lengths.
pub fn read_with_lies<T>(
    cap: usize,
    bytes: &[u8],
    read: impl Fn(&[u8]) -> Result<T, Error>,
) -> usize {
    capped(cap, || read(bytes)).expect("it reads without a lie");
    let frame = &bytes[..bytes.len() - 4];
    let mut past_the_end = 0;
    for (at, lie) in (2..frame.len()).flat_map(|at| LIES.map(|lie| (at, lie))) {
        let forged = sealed([&frame[..at], &uint(lie), &frame[at + 1..]].concat());
        let Err(error) = capped(cap, || read(&forged)) else { continue };
        assert!(matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Newer), "{error}");
        past_the_end += usize::from(error.to_string().contains("runs past the end"));
    }
    past_the_end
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

    let lengths = read_with_lies(SMALL, &op.to_bytes().unwrap(), Operation::<Job>::from_bytes);
    assert!(lengths >= 15 * LIES.len(), "only {lengths} lies were read as lengths");
}

/// Between them, these fixtures hold every section and note that release 0.1.1 added.
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/0.1.1");

/// A note is decoded only when it is needed, so `use_notes` goes on to need them.
fn assert_lies_are_caught<J: Lifecycle>(use_notes: impl Fn(&mut Operation<J>)) {
    let read = |bytes: &[u8]| {
        let mut op = Operation::<J>::from_bytes(bytes)?;
        use_notes(&mut op);
        Ok(op.status(Timestamp::MAX).to_string())
    };
    let files = fs::read_dir(Path::new(FIXTURES).join("bytes").join(J::KIND)).unwrap();
    // Packed, the large one has no section that the others lack.
    let paths: Vec<_> = files
        .map(|file| file.unwrap().path())
        .filter(|path| !path.ends_with("large.bin"))
        .collect();
    assert!(!paths.is_empty());
    for path in paths {
        let lengths = read_with_lies(SMALL, &fs::read(&path).unwrap(), read);
        assert!(lengths >= 5 * LIES.len(), "only {lengths} lies were read as lengths in {path:?}");
    }
}

#[test]
fn a_lying_length_in_the_standard_lifecycles_sections() {
    assert_lies_are_caught::<Render>(|op| drop((op.edits_to("buy"), op.error())));
}

#[test]
fn a_lying_length_in_an_own_machines_sections() {
    let by = By::new("bank").at(Timestamp::MAX);
    let news = Report::new(Payment::Captured, by).sequence(9).data::<payment::Captured>(&1);
    assert_lies_are_caught::<Order>(|op| drop(op.observe(&news)));
}

#[test]
fn a_lying_length_in_a_frame_that_names_blobs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("operations.db");
    fs::copy(Path::new(FIXTURES).join("sqlite.db"), &path).unwrap();
    let renders = Tracker::<Render, _>::new(SqliteStore::open(&path).unwrap());
    let connection = rusqlite::Connection::open(&path).unwrap();
    connection.pragma_update(None, "synchronous", "off").unwrap();

    for column in ["head", "small_values"] {
        let select = format!("SELECT {column} FROM lifecycle_operations WHERE id = 'large'");
        let update = format!("UPDATE lifecycle_operations SET {column} = ? WHERE id = 'large'");
        let frame: Vec<u8> = connection.query_row(&select, [], |row| row.get(0)).unwrap();
        // The operation's own values take about 35 KiB.
        let lengths = read_with_lies(16 * SMALL, &frame, |forged| {
            connection.execute(&update, [forged]).unwrap();
            block_on(renders.get("large"))
        });
        assert!(lengths >= 3 * LIES.len(), "only {lengths} lies were read as lengths in {column}");
        connection.execute(&update, [frame]).unwrap();
    }
}
