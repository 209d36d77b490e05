//! The head sections that the workers' verbs write, as `docs/reference/format.md` specifies them.

use std::time::Duration;

use lifecycle_core::{
    By, Decision, Digest, Effect, EffectOutcome, Error, Failure, Lifecycle, Operation, Pause,
    Progress, Report, Timestamp,
};

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "pinned", deadlines(running = 1h))]
struct Pinned;

/// Checks how the bytes end, before their checksum, once `work` has been done to running work.
#[track_caller]
fn writes<T>(
    sections: &[&[u8]],
    work: impl FnOnce(&mut Operation<Pinned>, &By) -> Result<T, Error>,
) -> Operation<Pinned> {
    let by = By::new("w").at(Timestamp::MIN + Duration::from_micros(1));
    let mut op = Pinned.accept("op-1", &by).unwrap().start(&by).unwrap().erase();
    work(&mut op, &by).unwrap();
    let (bytes, expected) = (op.to_bytes().unwrap(), sections.concat());
    assert!(bytes[..bytes.len() - 4].ends_with(&expected), "{bytes:?} lacks {expected:?}");
    assert_eq!(Operation::<Pinned>::from_bytes(&bytes).unwrap().to_bytes().unwrap(), bytes);
    op
}

#[test]
fn each_feature_has_a_section_of_its_own() {
    let five = Duration::from_micros(5);
    writes(&[&[45, 3, 1, 6, 0]], |op, by| op.retry_after(five, by));
    writes(&[&[46, 1, 1]], |op, by| op.fail_with(Failure::new("no").permanent(), by));
    writes(&[&[47, 6, 3, 1, 9, 1, 1, b'm']], |op, by| {
        op.set_progress(Progress::new(3).with_total(9).with_message("m"), by)
    });
    writes(&[&[48, 1, 1], &[58, 1, 2]], |op, by| op.mark_unknown(by));
    writes(&[&[49, 1, 2]], |op, by| op.observe(Report::resume(by)));
    writes(&[&[96, 3, 1, 5, 0]], |op, by| op.pause(Pause::callback().timeout(five), by));

    let digest = Digest::from_bytes([7; 32]);
    let ask = || Pause::approval().question("q", "?", digest);
    writes(&[&[97, 38, 1, 1, b'q', 1, b'?'], &[7; 32], &[0]], |op, by| op.pause(ask(), by));
    writes(&[&[50, 40, 1, 1, b'q', 3, 0, 1, b'w', 1], &[7; 32]], |op, by| {
        op.pause(ask(), by)?;
        op.decide(Decision::approve(3.into()).question("q").digest(digest), by)
    });
}

#[test]
fn a_new_key_follows_from_how_many_came_before() {
    let pay = Effect::<()>::new("pay");
    let op = writes(&[&[98, 6, 1, 3], b"pay", &[1]], |op, by| {
        let _ = op.begin_effect(&pay, &1, by)?;
        op.finish_effect(&pay, &EffectOutcome::Declined, by)?;
        op.begin_effect(&pay, &2, by)
    });
    // Worked out from the specification with another SHA-256.
    assert_eq!(op.idempotency_key("pay").as_str(), "2d4875e9-1c43-8d59-8b22-c1f5178021ba");
}
