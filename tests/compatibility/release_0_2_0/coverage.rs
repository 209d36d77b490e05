//! The fixtures hold all that the format's page lists and the earlier releases lacked.

use std::collections::BTreeSet;

use lifecycle_core::{Error, Lifecycle, store::Loaded};
use serde::Deserialize;

use super::{
    FIXTURES,
    jobs::{Subscription, Trip},
    packed,
};
use crate::{cells::Cells, fixtures::AnyStore};

const FORMAT: &str = include_str!("../../../docs/reference/format.md");

/// Put what a later release adds here, and in that release's fixtures.
fn is_section_of_another_release(tag: u64) -> bool {
    matches!(tag, 1..=8 | 16..=23 | 32..=51 | 96..=98)
}

fn is_slot_of_another_release(slot: u64) -> bool {
    matches!(slot, 0..=11 | 16)
}

fn is_action_of_another_release(code: u64) -> bool {
    code <= 46
}

/// The numbers in the first column of the table under this heading.
fn documented(heading: &str) -> BTreeSet<u64> {
    let (_, rest) = FORMAT.split_once(&format!("\n## {heading}\n")).unwrap();
    let lines = rest.lines().skip_while(|it| !it.starts_with('|'));
    let cells = lines.map_while(|it| it.split('|').nth(1)).skip(2);
    let numbers = cells.flat_map(|it| it.split(" +").next().unwrap().split(", "));
    numbers.map(|it| it.trim().replace(',', "").parse().unwrap()).collect()
}

fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> T {
    let (value, rest) = postcard::take_from_bytes(bytes).unwrap();
    *bytes = rest;
    value
}

fn body(frame: &[u8]) -> &[u8] {
    &frame[2..frame.len() - 4]
}

#[derive(Default)]
struct Found {
    sections: BTreeSet<u64>,
    slots: BTreeSet<u64>,
    /// The sorts of item in the values frames that have blobs.
    items: BTreeSet<u8>,
}

impl Found {
    async fn add(&mut self, store: &AnyStore, kind: &str, id: &str) -> Result<(), Error> {
        let Loaded::Found { head, values, .. } = &store.load(kind, &[id]).await?[0] else {
            panic!("{id} is missing");
        };
        // The position.
        let head = &mut body(head);
        take::<(u64, u64, u8, u64, Option<u8>, u64, u8, Option<u8>, u8, &str, [u64; 6])>(head);
        take::<Vec<(u8, u8, u64)>>(head);
        while !head.is_empty() {
            self.sections.insert(take::<(u8, &[u8])>(head).0.into());
        }

        let values = &mut body(values);
        self.slots.extend(take::<Vec<(u64, &[u8])>>(values).iter().map(|(slot, _)| slot));
        let mut items = if values.is_empty() { &[] } else { take::<(u8, &[u8])>(values).1 };
        while !items.is_empty() {
            let sort = take(&mut items);
            match sort {
                0 => _ = take::<(u64, &[u8])>(&mut items),
                1 => _ = take::<(u64, [u8; 32])>(&mut items),
                _ => _ = take::<[u8; 32]>(&mut items),
            }
            self.items.insert(sort);
        }
        Ok(())
    }
}

#[tokio::test]
async fn every_new_section_and_slot_is_there() -> Result<(), Error> {
    let (store, contents, mut found) = (FIXTURES.load_map(), packed(&FIXTURES)?, Found::default());
    for op in &contents.trips {
        found.add(&store, Trip::KIND, op.id()).await?;
    }
    for op in &contents.subscriptions {
        found.add(&store, Subscription::KIND, op.id()).await?;
    }
    found.add(&Cells::holding(FIXTURES.table("cells.bin")).store(), Trip::KIND, "album").await?;

    let (sections, slots) = (documented("Head sections"), documented("Values"));
    assert!(sections.is_superset(&found.sections) && slots.contains(&16_384));
    let sections =
        sections.difference(&found.sections).filter(|it| !is_section_of_another_release(**it));
    let slots = slots.difference(&found.slots).filter(|it| !is_slot_of_another_release(**it));
    assert_eq!((Vec::from_iter(sections), Vec::from_iter(slots)), (vec![], vec![]));
    assert_eq!(found.items, [0, 1, 2, 3].into());
    Ok(())
}

#[test]
fn every_new_code_is_there() {
    let contents = FIXTURES.text("contents.txt");
    let (_, codes) = FORMAT.split_once("\n## Codes\n").unwrap();
    for (kind, label, is_of_another_release) in [
        ("action", "action", is_action_of_another_release as fn(u64) -> bool),
        ("effect state", "effect", |code| code <= 5),
        ("sort of step", "sort", |_| false),
    ] {
        let row = codes.lines().find_map(|it| it.strip_prefix(&format!("| {kind} | "))).unwrap();
        for (code, name) in row.split(", ").map(|it| it.split_once(' ').unwrap()) {
            let is_there =
                contents.contains(&format!(" {label}={:?}", name.trim_matches(['`', ' ', '|'])));
            assert!(is_there || is_of_another_release(code.parse().unwrap()), "{kind} {name}");
        }
    }
}

#[test]
fn every_new_column_is_in_use() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("operations.db");
    std::fs::copy(FIXTURES.path("sqlite.db"), &copy).unwrap();
    let connection = rusqlite::Connection::open(copy).unwrap();
    for rows in [
        "lifecycle_operations WHERE flagged",
        "lifecycle_children WHERE is_waiting AND created_at",
        "lifecycle_recounts",
        "lifecycle_outbox WHERE asleep_until",
    ] {
        let query = format!("SELECT EXISTS (SELECT 1 FROM {rows})");
        assert_eq!(connection.query_row(&query, [], |row| row.get(0)), Ok(true), "{rows}");
    }
}
