//! Reads each input as a time in every way that there is: as text, as a Unix number and as bytes.
#![no_main]

mod numbers;
mod text;

use libfuzzer_sys::fuzz_target;
use lifecycle_core::Timestamp;

fuzz_target!(init: lifecycle_fuzz::seed("times", seeds()), |input: &[u8]| {
    if let Ok(written) = str::from_utf8(input) {
        text::check(written);
        numbers::check_json(written);
    }
    if let Some(bits) = input.first_chunk() {
        numbers::check_constructors(*bits);
    }
    numbers::check_binary(input);
});

/// Checks that a time reads back from each form that it is written in.
fn round_trip(time: Timestamp) {
    assert!((Timestamp::MIN..=Timestamp::MAX).contains(&time));
    assert_eq!(time.to_string().parse::<Timestamp>().unwrap(), time);
    let json = serde_json::to_string(&time).unwrap();
    assert_eq!(serde_json::from_str::<Timestamp>(&json).unwrap(), time);
    let binary = postcard::to_allocvec(&time).unwrap();
    assert_eq!(postcard::from_bytes::<Timestamp>(&binary).unwrap(), time);
}

fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "2026-03-01T10:00:00Z",
        "0001-01-01T00:00:00+23:59",
        "9999-12-31T23:59:59.999999999-23:59",
        "2016-12-31T23:59:60.5Z",
        " 2024-02-29t10:00:00z\r\n",
        "2026-03-01 10:00:00+00",
        "2026-03-01 15:30:00.000+0530",
        "2026-03-01 02:00:00 -08:00",
        "2026-03-01 10:00:00 UTC",
        "2026-03-01 10:00:00 +0100 GMT",
        "2026-03-01T10:00:00",
        "Sun, 01 Mar 2026 10:00:00 GMT",
        "Sat, 31 Dec 2016 23:59:60 +0000",
        "Fri, 31 Dec 9999 23:59:59 -0030",
        "1 Mar 26 11:00 (a (nested) comment) EST",
        r#""2026-03-01T10:00:00\u005a""#,
        "1772359200",
        "1772359200123.456",
        r#"" 1772359200.000100""#,
        "-62135596800",
        "253402300799.9999",
        "-1.5e-6",
        r#""NaN""#,
        "null",
    ];
    let wholes = [1_772_359_200, 253_402_300_799_999, i64::MIN].map(i64::to_le_bytes);
    let fractions = [1_772_359_200.5, -0.000_000_5, f64::INFINITY].map(f64::to_le_bytes);
    let numbers = wholes.into_iter().chain(fractions).map(Vec::from);
    texts.into_iter().map(Vec::from).chain(numbers).collect()
}
