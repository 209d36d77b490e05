//! Equal arguments have equal digests, and different ones never do.

use std::collections::{BTreeMap, HashMap, HashSet};

use lifecycle_core::{Digest, ErrorKind, limits::MAX_DEPTH};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::support::{assert_error, reread, types};

fn of(value: impl Serialize) -> Digest {
    Digest::of(&value).unwrap()
}

fn sha256(message: &[u8]) -> Digest {
    Digest::from_bytes(Sha256::digest(message).into())
}

/// A string's canonical encoding.
fn string(text: &str) -> Vec<u8> {
    [b"s", &(text.len() as u64).to_le_bytes()[..], text.as_bytes()].concat()
}

#[test]
fn the_hash_is_sha256_at_every_length_around_its_blocks() {
    let mut random = fastrand::Rng::with_seed(1);
    for len in (0..300).chain([100_000]) {
        let text: String = (0..len).map(|_| random.alphanumeric()).collect();
        assert_eq!(Digest::of(text.as_str()).unwrap(), sha256(&string(&text)), "length {len}");
    }
}

#[test]
fn the_canonical_encoding_is_pinned() {
    let value = json!({"aa": [null, true, false, -12, 0.5], "b": {}});
    let half = 0.5_f64.to_le_bytes();
    let parts: [&[u8]; 7] = [b"{", &string("b"), b"{}", &string("aa"), b"[ntfi-12;d", &half, b"]}"];
    assert_eq!(of(value), sha256(&parts.concat()));
    assert_eq!(of(Some(Some(()))), sha256(b"??n"));
}

#[test]
fn a_value_and_its_json_have_one_digest() {
    #[derive(Serialize)]
    struct Payment {
        to: Account,
        cents: u32,
        rate: f32,
        memo: Option<char>,
        #[serde(skip_serializing_if = "Option::is_none")]
        absent: Option<u8>,
        methods: Vec<Method>,
        fees: HashMap<i8, (u128, ())>,
        flags: BTreeMap<bool, Option<u8>>,
        #[serde(flatten)]
        extra: HashMap<String, Digest>,
    }
    types! {
        struct Account(String);
        enum Method { Cash, Card(u16), Split(u8, u8), Wire { iban: String, bic: String } }
    }
    let wire = Method::Wire { iban: "x".into(), bic: "y".into() };
    let payment = Payment {
        to: Account("shop".into()),
        cents: 1_000,
        rate: 0.1,
        memo: Some('é'),
        absent: None,
        methods: vec![Method::Cash, Method::Card(4), Method::Split(1, 2), wire],
        fees: (-20..20).map(|n| (n, (7, ()))).collect(),
        flags: BTreeMap::from([(true, None), (false, Some(1))]),
        extra: HashMap::from([("invoice".into(), of(1))]),
    };
    assert_eq!(of(&payment), of(serde_json::to_value(&payment).unwrap()));
    assert_eq!(of(7_u8), of(7_i128));
    assert_eq!(of(0.0), of(-0.0));
}

#[test]
fn values_that_look_alike_do_not_collide() {
    #[rustfmt::skip]
    let values = json!([
        null, true, false, 0, 1, -1, 1.0, 10, "", "1", "n", "true", [], {}, [null], [[]], [[], []],
        [[[]]], [1, 0], [0, 1], [[1], 0], [1, [0]], ["ab", "c"], ["a", "bc"], ["a", 1], {"a": 1},
        {"a": null}, {"a": {}}, {"a": {"b": 1}, "c": 2}, {"a": {"b": 1, "c": 2}},
        {"a": 1, "b": 2}, {"a": 2, "b": 1},
    ]);
    let mut digests: Vec<_> = values.as_array().unwrap().iter().map(of).collect();
    digests.extend([of(Some(None::<u8>)), of(Some(Some(()))), of(u64::MAX), of(u128::MAX)]);
    digests.extend([of(BTreeMap::from([((1, 2), 3)])), of(BTreeMap::from([("[1,2]", 3)]))]);
    assert_eq!(digests.iter().collect::<HashSet<_>>().len(), digests.len());
}

#[test]
fn what_has_no_one_meaning_has_no_digest() {
    assert_error(Digest::of(&Some(f64::NAN)), ErrorKind::Unencodable, "NaN");
    assert_error(Digest::of(&f32::INFINITY), ErrorKind::Unencodable, "infinity");

    #[derive(Serialize)]
    struct Twice {
        cents: u32,
        #[serde(flatten)]
        extra: Value,
    }
    let twice = Twice { cents: 10, extra: json!({"cents": 1_000}) };
    assert_error(Digest::of(&twice), ErrorKind::Unencodable, "one key twice");

    let deep = (0..=MAX_DEPTH).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    assert_error(Digest::of(&deep), ErrorKind::Limit, "nested deeper");
}

#[test]
fn a_digest_is_hexadecimal_in_text_and_bytes_elsewhere() {
    let digest = Digest::from_bytes(std::array::from_fn(|i| i as u8 * 8));
    let hex = "0008101820283038404850586068707880889098a0a8b0b8c0c8d0d8e0e8f0f8";
    assert_eq!(format!("{digest} {digest:?}"), format!("{hex} {hex}"));
    assert_eq!(hex.to_uppercase().parse::<Digest>().unwrap(), digest);
    assert_eq!(serde_json::to_value(digest).unwrap(), hex);
    assert_eq!(serde_json::from_value::<Digest>(json!(hex)).unwrap(), digest);
    assert_eq!(postcard::to_allocvec(&digest).unwrap()[1..], *digest.as_bytes());
    assert_eq!(reread::<Digest>(digest).unwrap(), digest);

    for bad in ["", &hex[1..], &format!("{hex}0"), &format!("+{}", &hex[1..]), &"é".repeat(32)] {
        assert_error(bad.parse::<Digest>(), ErrorKind::InvalidInput, "64 hexadecimal digits");
    }
}
