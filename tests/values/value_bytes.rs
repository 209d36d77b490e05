//! The bytes of one value, as docs/reference/format.md gives them.

use std::collections::{BTreeMap, BTreeSet};

use lifecycle_core::{Digest, Lifecycle};
use serde::{Deserialize, Serialize};

use crate::support::{Data, Json, Plain, job_bytes, reread, types};

/// The shape digest of these paths, from the specification alone.
fn shape(paths: &[Vec<u8>]) -> [u8; 4] {
    let hash = |path: &Vec<u8>| {
        let fnv = |x: u64, byte: &u8| (x ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        let x = path.iter().fold(0xcbf2_9ce4_8422_2325, fnv);
        let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ x >> 31
    };
    let sum =
        paths.iter().map(hash).collect::<BTreeSet<_>>().into_iter().fold(0, u64::wrapping_add);
    ((sum >> 32) as u32).to_le_bytes()
}

/// The value has these paths, and its payload is what postcard itself writes.
#[track_caller]
fn assert_paths<T: Data>(value: T, paths: &[&[u8]]) {
    let paths: Vec<_> = paths.iter().map(|path| path.to_vec()).collect();
    let payload = postcard::to_allocvec(&value).unwrap();
    assert_eq!(job_bytes(Plain(value.clone())), [&[0, 1], &shape(&paths)[..], &payload].concat());
    assert_eq!(reread::<T>(value.clone()).unwrap(), value);
}

#[test]
fn the_header_is_pinned() {
    types! { struct Export { dataset: String } }
    let export = Export { dataset: "orders".into() };
    assert_eq!(job_bytes(Plain(export.clone())), b"\x00\x01\x8d\xba\xff\xa6\x06orders");
    assert_eq!(job_bytes(Json(export)), b"\x01\x01{\"dataset\":\"orders\"}");

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "job", version = 300, codec = json)]
    struct Old(u8);
    assert_eq!(job_bytes(Old(7)), b"\x01\xac\x027");

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "job", version = 65535, codec = json)]
    struct Oldest(u8);
    assert_eq!(job_bytes(Oldest(7)), b"\x01\xff\xff\x037");
}

#[test]
fn every_scalar_has_its_mark() {
    assert_paths((), &[&[0]]);
    assert_paths(true, &[&[1]]);
    assert_paths(u8::MAX, &[&[2]]);
    assert_paths(i8::MIN, &[&[3]]);
    assert_paths(u16::MAX, &[&[4]]);
    assert_paths(u32::MAX, &[&[4]]);
    assert_paths(u64::MAX, &[&[4]]);
    assert_paths(i16::MIN, &[&[5]]);
    assert_paths(i32::MIN, &[&[5]]);
    assert_paths(i64::MIN, &[&[5]]);
    assert_paths(u128::MAX, &[&[6]]);
    assert_paths(i128::MIN, &[&[7]]);
    assert_paths(0.1_f32, &[&[8]]);
    assert_paths(0.1_f64, &[&[9]]);
    assert_paths('🦀', &[&[10]]);
    assert_paths("é".to_owned(), &[&[11]]);
    assert_paths(Digest::from_bytes([7; 32]), &[&[12]]);
}

#[test]
fn every_group_has_its_paths() {
    types! {
        struct Wrapper(bool);
        struct Row { id: u8, ok: Wrapper }
        enum Kind { Unit, New(bool), Pair(u8, bool), Named { ok: bool } }
    }
    assert_paths(None::<bool>, &[&[13]]);
    assert_paths(Some(true), &[&[13], &[13, 1]]);
    assert_paths(vec![Some(true), None, Some(false)], &[&[15], &[15, 13], &[15, 13, 1]]);
    assert_paths(BTreeMap::from([(1_u8, true)]), &[&[16], &[16, 19, 2], &[16, 20, 1]]);
    assert_paths((1_u8, true), &[&[17], &[17, 0, 0, 0, 0, 2], &[17, 1, 0, 0, 0, 1]]);
    let row = Row { id: 1, ok: Wrapper(true) };
    assert_paths(row, &[b"\x12", b"\x12\0\0\0\0id\xff\x02", b"\x12\x01\0\0\0ok\xff\x01"]);

    assert_paths(Kind::Unit, &[b"\x0e\0\0\0\0Unit\xff", b"\x0e\0\0\0\0Unit\xff\0"]);
    assert_paths(Kind::New(true), &[b"\x0e\x01\0\0\0New\xff", b"\x0e\x01\0\0\0New\xff\x01"]);
    let pair = |rest: &[u8]| [b"\x0e\x02\0\0\0Pair\xff", rest].concat();
    let (first, second) = (pair(&[17, 0, 0, 0, 0, 2]), pair(&[17, 1, 0, 0, 0, 1]));
    assert_paths(Kind::Pair(1, true), &[&pair(&[]), &pair(&[17]), &first, &second]);
    let named = |rest: &[u8]| [b"\x0e\x03\0\0\0Named\xff", rest].concat();
    let field = named(b"\x12\0\0\0\0ok\xff\x01");
    assert_paths(Kind::Named { ok: true }, &[&named(&[]), &named(&[18]), &field]);
}

#[test]
fn repeats_do_not_count_however_many_paths_there_are() {
    let digest = |rows: usize| job_bytes(Plain(vec![[[0_u8; 32]; 8]; rows]))[2..6].to_vec();
    let mut paths = vec![vec![15], vec![15, 17]];
    for outer in 0..8 {
        let inner = vec![15, 17, outer, 0, 0, 0, 17];
        paths.extend((0..32).map(|index| [&inner[..], &[index, 0, 0, 0, 2]].concat()));
        paths.push(inner);
    }
    assert_eq!(digest(1), shape(&paths));
    assert_eq!(digest(4), shape(&paths));
}
