//! Nothing is written that cannot be read back.

use std::collections::BTreeMap;

use lifecycle_core::ErrorKind;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use crate::support::{Data, Json, Plain, assert_error, load, reread, store, types};

/// postcard refuses the value and points to JSON, which carries it.
#[track_caller]
fn assert_needs_json<T: Data>(value: T, cause: &str) {
    assert_error(store(Plain(value.clone())), ErrorKind::Unencodable, cause);
    assert_error(store(Plain(value.clone())), ErrorKind::Unencodable, "`codec = json`");
    assert_eq!(load::<Json<T>>(&store(Json(value.clone())).unwrap()).unwrap().0, value);
}

#[test]
fn a_nested_json_value_needs_json() {
    #[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
    struct Call {
        arguments: Value,
    }
    for arguments in [json!({"path": ["a", 1, 2.5, null]}), json!(null), json!(0)] {
        assert_needs_json(vec![Call { arguments }], "serde_json::Value");
    }
}

#[test]
fn flatten_needs_json() {
    types! {
        struct Outer { #[serde(flatten)] inner: Inner }
        struct Inner { rows: u32 }
    }
    assert_needs_json(Outer { inner: Inner { rows: 1 } }, "flatten");
}

#[test]
fn untagged_and_internally_tagged_enums_need_json() {
    types! {
        #[serde(untagged)]
        enum Untagged { Number(u32), Text(String) }
        #[serde(tag = "type")]
        enum Tagged { Csv { rows: u32 } }
        #[serde(tag = "type", content = "body")]
        enum Adjacent { Csv(u32) }
    }
    assert_needs_json(Untagged::Text("a".into()), "untagged");
    assert_needs_json(Tagged::Csv { rows: 1 }, "internally tagged");
    assert_needs_json(Adjacent::Csv(1), "would not read back");
}

#[test]
fn a_skipped_field_is_refused_even_where_its_neighbour_decodes_in_its_place() {
    types! {
        struct Named {
            #[serde(default, skip_serializing_if = "Option::is_none")]
            limit: Option<u8>,
            rest: Vec<u32>,
        }
        struct Positional(#[serde(skip_serializing_if = "Option::is_none")] Option<u8>, Vec<u32>);
    }
    let positional = (Positional(None, vec![128]), vec![0_u8]);
    let bytes = postcard::to_allocvec(&positional).unwrap();
    let misread = (Positional(Some(128), vec![1]), Vec::<u8>::new());
    assert_eq!(postcard::take_from_bytes(&bytes), Ok((misread, &[][..])));

    assert_error(store(Plain(positional)), ErrorKind::Unencodable, "does not write");
    assert_needs_json((Named { limit: None, rest: vec![128] }, vec![0_u8]), "left out \"limit\"");
}

#[test]
fn a_skipped_variant_that_shifts_the_others_needs_json() {
    types! { enum Level { #[serde(skip)] _Unset, Low, High } }
    assert_needs_json(Level::Low, "other variants");
}

#[test]
fn a_type_that_tidies_itself_on_reading_is_stored() {
    fn empty_is_none<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
        Ok(Option::<String>::deserialize(input)?.filter(|text| !text.is_empty()))
    }
    types! {
        struct Form {
            #[serde(deserialize_with = "empty_is_none")]
            title: Option<String>,
            #[serde(skip)]
            cache: u32,
        }
    }
    let form = Form { title: Some(String::new()), cache: 5 };
    assert_eq!(reread::<Form>(form).unwrap(), Form { title: None, cache: 0 });
}

#[test]
fn json_refuses_what_it_would_lose() {
    fn assert_needs_postcard<T: Data>(value: T, cause: &str) {
        assert_error(store(Json(value.clone())), ErrorKind::Unencodable, cause);
        let read_back = reread::<T>(value.clone()).unwrap();
        assert_eq!(format!("{read_back:?}"), format!("{value:?}"));
    }
    assert_needs_postcard(f64::NAN, "NaN");
    assert_needs_postcard(Some(f64::NAN), "NaN");
    assert_needs_postcard(vec![Some(f32::INFINITY)], "infinity");
    assert_needs_postcard(Some(None::<u32>), "would read back as `None`");
    assert_needs_postcard(Some(()), "would read back as `None`");
    assert_needs_postcard(BTreeMap::from([((1, 2), 3)]), "key must be a string");
}

#[test]
fn json_takes_what_the_type_itself_keeps_from_being_lost() {
    fn always_some<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Option<u8>>, D::Error> {
        Option::deserialize(input).map(Some)
    }
    fn spelled<S: Serializer>(number: &f64, out: S) -> Result<S::Ok, S::Error> {
        if out.is_human_readable() { out.collect_str(number) } else { number.serialize(out) }
    }
    fn parsed<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
    #[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
    struct Patch {
        #[serde(deserialize_with = "always_some")]
        limit: Option<Option<u8>>,
        #[serde(serialize_with = "spelled", deserialize_with = "parsed")]
        ceiling: f64,
        ratio: f32,
    }
    let patch = Patch { limit: Some(None), ceiling: f64::INFINITY, ratio: 0.5 };
    assert_eq!(load::<Json<Patch>>(&store(Json(patch.clone())).unwrap()).unwrap().0, patch);
}

#[test]
fn the_applications_own_error_is_passed_on_short_and_printable() {
    fn refuse<S: Serializer>(_: &u8, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom(format!("sealed\n{}", "é".repeat(10_000))))
    }
    types! { struct Secret(#[serde(serialize_with = "refuse")] u8); }
    for refused in [store(Plain(Secret(1))), store(Json(Secret(1)))] {
        assert!(refused.as_ref().is_err_and(|error| error.to_string().len() < 600));
        assert_error(refused, ErrorKind::Unencodable, "sealed\\n");
    }
}
