//! Size and depth are bounded on writing, and on reading bytes that no writer made.

use std::{cell::Cell, collections::BTreeMap, fmt};

use lifecycle_core::{
    ErrorKind,
    limits::{MAX_DEPTH, MAX_VALUE},
};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::support::{Data, Json, Plain, assert_error, load, reread, store, types, with_job};

/// Reads a postcard payload under a digest that is never reached.
fn read_postcard<T: Data>(payload: &[u8]) -> Result<Plain<T>, lifecycle_core::Error> {
    load(&with_job(&[&[0, 1, 0, 0, 0, 0], payload].concat()))
}

fn read_json<T: Data>(payload: &str) -> Result<Plain<T>, lifecycle_core::Error> {
    load(&with_job(&[&[1, 1], payload.as_bytes()].concat()))
}

types! {
    enum Nest { End, In(Box<Nest>) }
    struct Chain(Option<Box<Chain>>);
}

fn nest(depth: usize) -> Nest {
    (0..depth).fold(Nest::End, |inner, _| Nest::In(Box::new(inner)))
}

#[test]
fn the_largest_value_is_stored_and_one_more_byte_is_not() {
    // The header takes six bytes and the length four.
    let largest = "a".repeat(MAX_VALUE - 10);
    assert!(reread::<String>(largest.clone()).unwrap() == largest);
    assert_error(store(Plain(largest + "a")), ErrorKind::Limit, &MAX_VALUE.to_string());
}

#[test]
fn the_largest_json_is_stored_and_one_more_byte_is_not() {
    types! { enum Tile { A, Unassigned, Labeled { description: u8 } } }
    let tiles = vec![[Tile::A, Tile::Unassigned, Tile::Labeled { description: 7 }]; 10];
    // The header takes two bytes.
    let room = MAX_VALUE - 2 - serde_json::to_vec(&(&tiles, "")).unwrap().len();
    let padded = |len| Json((tiles.clone(), "a".repeat(len)));
    store(padded(room)).unwrap();
    assert_error(store(padded(room + 1)), ErrorKind::Limit, &MAX_VALUE.to_string());
}

#[test]
fn json_counts_its_escapes() {
    let escaped = "\u{1}".repeat(MAX_VALUE / 6 + 1);
    assert_error(store(Json(escaped)), ErrorKind::Limit, &MAX_VALUE.to_string());
}

#[test]
fn a_huge_value_is_given_up_at_the_limit() {
    thread_local!(static MEGABYTES: Cell<usize> = const { Cell::new(0) });
    fn gigabyte<S: Serializer>(_: &[String], out: S) -> Result<S::Ok, S::Error> {
        let megabyte = "a".repeat(1 << 20);
        out.collect_seq((0..1024).map(|_| {
            MEGABYTES.set(MEGABYTES.get() + 1);
            &megabyte
        }))
    }
    types! { struct Huge(#[serde(serialize_with = "gigabyte")] Vec<String>); }

    assert_error(store(Plain(Huge(vec![]))), ErrorKind::Limit, "larger than the limit");
    assert_eq!(MEGABYTES.take(), MAX_VALUE >> 20);
    assert_error(store(Json(Huge(vec![]))), ErrorKind::Limit, "larger than the limit");
    assert_eq!(MEGABYTES.take(), MAX_VALUE >> 20);
}

#[test]
fn a_huge_display_is_given_up_at_the_limit() {
    thread_local!(static MEGABYTES: Cell<usize> = const { Cell::new(0) });
    fn displayed<S: Serializer>(_: &str, out: S) -> Result<S::Ok, S::Error> {
        struct Text;
        impl fmt::Display for Text {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let megabyte = "a".repeat(1 << 20);
                (1..=64).try_for_each(|count| f.write_str(&megabyte).map(|()| MEGABYTES.set(count)))
            }
        }
        out.collect_str(&Text)
    }
    types! { struct Huge(#[serde(serialize_with = "displayed")] String); }

    assert_error(store(Plain(Huge(String::new()))), ErrorKind::Limit, "larger than the limit");
    assert_eq!(MEGABYTES.take(), MAX_VALUE >> 20);
}

#[test]
fn a_wide_value_is_neither_deep_nor_empty() {
    let options = vec![Some(7_u8); 2 * MAX_DEPTH];
    assert_eq!(reread::<Vec<Option<u8>>>(options.clone()).unwrap(), options);
    assert_eq!(reread::<Option<Vec<Option<u8>>>>(Some(options.clone())).unwrap(), Some(options));
    let lists = vec![Vec::<u8>::new(); 5000];
    assert_eq!(reread::<Vec<Vec<u8>>>(lists.clone()).unwrap(), lists);
}

#[test]
fn both_codecs_take_the_deepest_value_and_no_deeper() {
    let deepest = nest(MAX_DEPTH);
    assert_eq!(reread::<Nest>(deepest.clone()).unwrap(), deepest);
    assert_eq!(load::<Json<Nest>>(&store(Json(deepest.clone())).unwrap()).unwrap().0, deepest);
    assert_error(store(Plain(nest(MAX_DEPTH + 1))), ErrorKind::Limit, "nested deeper");
    assert_error(store(Json(nest(MAX_DEPTH + 1))), ErrorKind::Limit, "nested deeper");

    let arrays = |depth| (0..depth).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    store(Json(arrays(MAX_DEPTH))).unwrap();
    assert_error(store(Json(arrays(MAX_DEPTH + 1))), ErrorKind::Limit, "nested deeper");
}

#[test]
fn endlessly_nested_bytes_do_not_overflow_the_stack() {
    types! {
        struct Tree { children: Vec<Tree> }
        struct Index(BTreeMap<u8, Index>);
        enum Pairs { End, Tuple(Box<Pairs>, u8) }
    }
    let ones = vec![1; 1 << 20];
    assert_error(read_postcard::<Nest>(&ones), ErrorKind::Limit, "nested deeper");
    assert_error(read_postcard::<Chain>(&ones), ErrorKind::Limit, "nested deeper");
    assert_error(read_postcard::<Tree>(&ones), ErrorKind::Limit, "nested deeper");
    assert_error(read_postcard::<Index>(&ones), ErrorKind::Limit, "nested deeper");
    assert_error(read_postcard::<Pairs>(&ones), ErrorKind::Limit, "nested deeper");

    assert_error(read_json::<Value>(&"[".repeat(1 << 20)), ErrorKind::Limit, "nested deeper");
    assert_error(read_json::<Nest>(&r#"{"In":"#.repeat(1000)), ErrorKind::Limit, "nested deeper");
    assert_error(read_json::<Chain>("1"), ErrorKind::Limit, "nested deeper");
}

#[test]
fn a_length_that_the_bytes_do_not_back_is_refused() {
    let huge = postcard::to_allocvec(&(u64::from(u32::MAX))).unwrap();
    assert_error(read_postcard::<Vec<u64>>(&huge), ErrorKind::TypeChanged, "end too soon");
    assert_error(read_postcard::<String>(&huge), ErrorKind::TypeChanged, "end too soon");
    assert_error(read_postcard::<Vec<()>>(&huge), ErrorKind::Limit, "take no bytes");
    assert_error(read_postcard::<BTreeMap<(), ()>>(&huge), ErrorKind::Limit, "take no bytes");
}

#[test]
fn items_that_take_no_bytes_are_bounded_on_writing_too() {
    assert_eq!(reread::<Vec<()>>(vec![(); 1026]).unwrap().len(), 1026);
    assert_error(store(Plain(vec![(); 1027])), ErrorKind::Limit, "take no bytes");
    assert_error(store(Plain(vec![vec![(); 1000]; 1000])), ErrorKind::Limit, "take no bytes");

    #[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
    struct Endless(#[serde(serialize_with = "endless")] Vec<()>);
    fn endless<S: Serializer>(_: &[()], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(std::iter::repeat_n((), usize::MAX))
    }
    assert_error(store(Plain(Endless(vec![]))), ErrorKind::Limit, "larger than the limit");
}

#[test]
fn a_damaged_or_newer_header_says_so() {
    for header in [&[][..], &[0], &[0, 1, 0, 0, 0], &[0, 0xff, 0xff, 0xff], &[1]] {
        assert_error(load::<Plain<()>>(&with_job(header)), ErrorKind::Corrupt, "header");
    }
    assert_error(load::<Plain<()>>(&with_job(&[2, 1])), ErrorKind::Newer, "codec 2");
    assert_error(read_json::<u32>("1 2"), ErrorKind::TypeChanged, "trailing");
}

#[test]
fn bounding_the_depth_leaves_serde_jsons_reading_as_it_is() {
    assert_eq!(read_json::<Nest>(r#"{"End":null}"#).unwrap().0, Nest::End);
    assert_error(read_json::<u32>("true"), ErrorKind::TypeChanged, "expected u32");
}
