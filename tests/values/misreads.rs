//! JSON that reads back without an error, but as another value.

use std::collections::{HashMap, HashSet};

use lifecycle_core::{ErrorKind, Lifecycle, Outcome};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::support::{Json, assert_error, load, store};

#[track_caller]
fn assert_misread<T: Serialize + DeserializeOwned>(value: T, words: &str) {
    assert_error(store(Json(value)), ErrorKind::Unencodable, words);
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Refund {
    Full { order: u32 },
    Partial { order: u32, cents: u64 },
}

#[test]
fn an_untagged_variant_that_an_earlier_one_takes_is_refused() {
    let (full, partial) =
        (|| Refund::Full { order: 7 }, || Refund::Partial { order: 7, cents: 25 });
    assert_misread(partial(), "without the field \"cents\"");
    assert_misread(vec![full(), partial()], "without the field \"cents\"");
    assert_misread(HashMap::from([("a".to_owned(), Some(partial()))]), "\"cents\"");
    store(Json(full())).unwrap();
}

#[test]
fn an_integer_that_a_float_variant_takes_is_refused() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Amount {
        Rough(f64),
        Exact(u64),
    }
    assert_misread(Amount::Exact(u64::MAX - 1), "as a float");
    assert_misread((1, Amount::Exact(5)), "as a float");
    store(Json(Amount::Rough(5.0))).unwrap();
}

#[test]
fn a_one_way_rename_is_refused() {
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all(serialize = "camelCase"))]
    struct Limits {
        max_cents: Option<u64>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        blocked_users: Vec<String>,
    }
    assert_misread(Limits { max_cents: Some(25), blocked_users: vec![] }, "read as \"max_cents\"");
    assert_misread(Limits { max_cents: None, blocked_users: vec!["a".into()] }, "\"blockedUsers\"");

    #[derive(Serialize, Deserialize)]
    enum Speed {
        #[serde(rename(serialize = "fast"))]
        Fast,
        #[serde(other)]
        Slow,
    }
    assert_misread(Speed::Fast, "as another");
}

#[test]
fn another_order_or_a_field_that_is_never_read_is_no_misread() {
    #[derive(Serialize, Deserialize, Default, PartialEq, Eq, Hash, Debug)]
    enum Tier {
        #[default]
        Free,
        Paid(u32),
    }
    #[derive(Serialize, Deserialize)]
    struct Mailing {
        #[serde(alias = "to")]
        tiers: HashSet<Tier>,
        weights: HashMap<u32, f64>,
        #[serde(skip_deserializing)]
        cached: Tier,
        #[serde(skip_deserializing, skip_serializing_if = "HashMap::is_empty")]
        seen: HashMap<u8, u8>,
        #[serde(skip_serializing, default)]
        _secret: Tier,
    }
    let tiers = || (0..40).map(Tier::Paid).chain([Tier::Free]).collect::<HashSet<_>>();
    let (weights, seen) = ((0..40).map(|n| (n, n.into())).collect(), [(1, 2)].into());
    let job = Mailing { tiers: tiers(), weights, cached: Tier::Paid(1), seen, _secret: Tier::Free };
    let read = load::<Json<Mailing>>(&store(Json(job)).unwrap()).unwrap().0;
    assert_eq!((read.tiers, read.cached), (tiers(), Tier::Free));
}

#[test]
fn completing_again_with_an_equal_map_or_set_is_a_duplicate() {
    type Totals = (HashMap<u32, u32>, HashSet<u32>, Vec<u32>);
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "count", output = Totals)]
    struct Count;

    let totals = |list: [u32; 2]| ((0..40).zip(1..).collect(), (0..40).collect(), list.into());
    let mut op = Count.accept("count-1", "api").unwrap().erase();
    let claim = op.claim("worker").unwrap().claimed().unwrap();
    let mut complete = |output| op.with_claim(&claim, |op| op.complete(output, "worker"));
    assert!(complete(totals([1, 2])).unwrap().is_applied());
    assert!(matches!(complete(totals([1, 2])).unwrap(), Outcome::Duplicate(_)));
    assert_error(complete(totals([2, 1])), ErrorKind::Superseded, "segment is over");
}
