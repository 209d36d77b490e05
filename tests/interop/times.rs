//! Times from chrono, from jiff and from providers.

use lifecycle_core::{Timestamp, unix};
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json, to_value};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Event {
    #[serde(with = "unix::seconds")]
    created: Timestamp,
    #[serde(with = "unix::millis::option", default)]
    captured: Option<Timestamp>,
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

#[test]
fn chrono_and_jiff_agree_on_the_instant() {
    for text in
        ["0001-01-01T00:00:00Z", "1969-12-31T23:59:59.999999Z", "2026-03-01T12:00:00.25+02:00"]
    {
        let (ours, theirs) = (time(text), chrono::DateTime::parse_from_rfc3339(text).unwrap());
        assert_eq!((Timestamp::from(theirs), ours.into()), (ours, theirs.to_utc()));
        let theirs: jiff::Timestamp = text.parse().unwrap();
        assert_eq!((Timestamp::from(theirs), ours.into()), (ours, theirs));
    }
    assert_eq!(Timestamp::from(chrono::DateTime::<chrono::Utc>::MAX_UTC), Timestamp::MAX);
    assert_eq!(Timestamp::from(jiff::Timestamp::MIN), Timestamp::MIN);
    assert_eq!(jiff::Timestamp::from(Timestamp::MAX), jiff::Timestamp::MAX);
}

#[test]
fn a_number_is_read_in_the_unit_that_is_named() {
    let whole = time("2026-03-01T10:00:00Z");
    assert_eq!(Timestamp::from_unix_seconds(1_772_359_200).unwrap(), whole);
    assert_eq!(Timestamp::from_unix_millis(1_772_359_200_000).unwrap(), whole);
    assert_eq!(Timestamp::from_unix_millis_f64(-0.5).unwrap().unix_micros(), -500);

    let fine = time("2026-03-01T10:00:00.000247Z");
    for (written, created) in [
        (json!(1_772_359_200), whole),
        (json!(1_772_359_200.0), whole),
        (json!(" 1772359200 "), whole),
        (json!(1_772_359_200.000_247), fine),
        (json!("1772359200.000247"), fine),
    ] {
        let event: Event = from_value(json!({ "created": written })).unwrap();
        assert_eq!(event, Event { created, captured: None });
    }
}

#[test]
fn a_time_is_written_as_it_is_read() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut any_time = || Timestamp::from_unix_micros(random.i64(-4e15 as i64..4e15 as i64));
    for _ in 0..1000 {
        let event = Event { created: any_time(), captured: Some(any_time()) };
        assert_eq!(from_value::<Event>(to_value(&event).unwrap()).unwrap(), event);
        assert_eq!(
            postcard::from_bytes::<Event>(&postcard::to_allocvec(&event).unwrap()).unwrap(),
            event
        );
    }
    let whole = json!({ "created": 1_772_359_200, "captured": 1_772_359_200_250_i64 });
    assert_eq!(to_value(from_value::<Event>(whole.clone()).unwrap()).unwrap(), whole);
}

#[test]
fn the_last_time_is_not_rounded_out_of_range() {
    let last = Event { created: Timestamp::MAX, captured: Some(Timestamp::MAX) };
    let read: Event = from_value(to_value(last).unwrap()).unwrap();
    for time in [read.created, read.captured.unwrap()] {
        assert!(Timestamp::MAX.since(time).as_micros() < 64, "{time}");
    }
}

#[test]
fn a_number_in_a_finer_unit_or_no_number_is_refused() {
    for (written, cause) in [
        (json!(1_772_359_200_000_i64), "another unit"),
        (json!(u64::MAX), "another unit"),
        (json!(-1e300), "another unit"),
        (json!("NaN"), "NaN"),
        (json!("2026-03-01"), "Unix seconds"),
        (Value::Null, "Unix seconds"),
    ] {
        let error = from_value::<Event>(json!({ "created": written })).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
