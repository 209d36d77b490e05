//! Effects of an operation that is made under a freed id.

use lifecycle_core::{
    Effect, EffectError, IdempotencyKey, Lifecycle, Operation, Standard, block_on,
};
use serde::{Deserialize, Serialize};

use super::{PAY, receipt, timeout};
use crate::{
    jobs::{HOUR, Payout, SECOND, YEAR},
    place::{ID, Place, Stored},
};

scenarios!(stored: [
    each_operation_under_a_recurring_id_has_keys_of_its_own,
    work_that_a_late_message_brings_back_has_its_old_key,
    a_repeat_keeps_its_key_when_the_setting_changes,
]);

/// [`Payout`], after a deployment that added the setting.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "payout", recurring_ids)]
struct YearlyPayout;

/// The keys of one operation whose first card is declined. Its id is free again afterwards.
fn keys_of_a_life<J: Standard>(place: &Stored, job: J) -> Vec<IdempotencyKey> {
    let (tracker, (case, claim)) = (place.tracker::<J>(), place.claimed(job));
    let (foretold, mut keys) = (case.get().idempotency_key("pay"), Vec::new());
    for (card, reply) in [Err(EffectError::declined("no funds")), receipt()].into_iter().enumerate()
    {
        let paid = block_on(claim.effect(&tracker, &PAY, &card, async |key| {
            keys.push(key);
            reply
        }));
        assert_eq!(paid.is_ok(), card == 1);
    }
    assert_eq!(keys[0], foretold);
    case.run(|op, by| op.cancel(by));
    block_on(tracker.purge(ID)).unwrap();
    place.advance(YEAR);
    assert_eq!(block_on(tracker.drop_tombstones(place.now())).unwrap(), 1);
    keys
}

fn each_operation_under_a_recurring_id_has_keys_of_its_own(place: &Stored) {
    let first = keys_of_a_life(place, YearlyPayout);
    let second = keys_of_a_life(place, YearlyPayout);
    assert_ne!(first[0], first[1]);
    assert!(second.iter().all(|key| !first.contains(key)), "{first:?} {second:?}");
}

fn work_that_a_late_message_brings_back_has_its_old_key(place: &Stored) {
    assert_eq!(keys_of_a_life(place, Payout), keys_of_a_life(place, Payout));
}

fn a_repeat_keeps_its_key_when_the_setting_changes(place: &Stored) {
    const BEFORE: Effect<String> = Effect::new("before").repeatable_for(HOUR);
    const AFTER: Effect<String> = Effect::new("after").repeatable_for(HOUR);
    fn key_of_a_try<J: Standard>(place: &Stored, effect: &Effect<String>) -> IdempotencyKey {
        let (tracker, mut given) = (place.tracker::<J>(), None);
        let claim = block_on(tracker.claim(ID, "worker")).unwrap().into_value().claimed().unwrap();
        let unanswered = claim.effect(&tracker, effect, &(), async |key| {
            given = Some(key);
            timeout()
        });
        block_on(unanswered).unwrap_err();
        block_on(claim.release(&tracker)).unwrap();
        place.advance(SECOND);
        given.unwrap()
    }

    place.accepted(Payout);
    let before = key_of_a_try::<Payout>(place, &BEFORE);
    let after = key_of_a_try::<YearlyPayout>(place, &AFTER);
    assert_eq!(key_of_a_try::<YearlyPayout>(place, &BEFORE), before);
    assert_eq!(key_of_a_try::<Payout>(place, &AFTER), after);

    let packed = place.read::<YearlyPayout>().to_bytes().unwrap();
    assert_eq!(Operation::<Payout>::from_bytes(&packed).unwrap().idempotency_key("after"), after);
}
