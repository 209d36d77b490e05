//! Times as providers and databases write them.

use lifecycle_core::{ErrorKind, Timestamp};

use crate::support::assert_error;

#[test]
fn every_usual_way_to_write_a_zone_gives_the_same_time() {
    for text in [
        "2026-03-01T10:00:00+0000",
        "2026-03-01 10:00:00+00",
        "2026-03-01 15:30:00.000+0530",
        "2026-03-01 02:00:00 -08:00",
        "2026-03-01 10:00:00 UTC",
        "2026-03-01 10:00:00 +0000 UTC",
        " 2026-03-01t10:00:00z\r\n",
        "Sun, 01 Mar 2026 10:00:00 +0000",
        "Sun, 01 Mar 2026 10:00:00 GMT",
        "1 Mar 2026 11:00:00 +0100",
        "1 Mar 2026 09:30:00 -0030",
        "1 Mar 2026 10:30:00 +0030 (not -0030)",
    ] {
        assert_eq!(
            text.parse::<Timestamp>().unwrap().to_string(),
            "2026-03-01T10:00:00Z",
            "{text}"
        );
    }
}

#[test]
fn a_time_with_no_zone_is_refused_and_told_why() {
    for text in ["2026-03-01T10:00:00", "2026-03-01 10:00:00.5", "Sun, 01 Mar 2026 10:00:00"] {
        assert_error(text.parse::<Timestamp>(), ErrorKind::InvalidInput, "has no time zone");
    }
}

#[test]
fn a_broken_zone_is_not_guessed_at() {
    for zone in ["+0", "+000", "+00000", "+é0", "+25", "+00:0", " CET", "+", "é"] {
        let parsed = format!("2026-03-01T10:00:00{zone}").parse::<Timestamp>();
        assert_error(parsed, ErrorKind::InvalidInput, "is not an RFC 3339 time");
    }
}
