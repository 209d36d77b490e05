use std::{collections::HashMap, time::Duration};

use fastrand::Rng;
use lifecycle_core::{
    By, Decision, Error, Finding, Operation, Pause, PauseReason, Report, State, States, Timestamp,
};
use serde_json::json;

use crate::fixtures::*;

#[test]
fn each_stay_counts_where_it_belongs_and_the_json_is_frozen() -> Result<(), Error> {
    let mut op = accepted("export-1");
    op.enqueue(by("api", 1))?;
    op.start(by("worker-1", 3))?;
    op.pause(Pause::new(PauseReason::RateLimit), by("worker-1", 7))?;
    op.decide(Decision::approve(4.into()), by("operator", 15))?;
    op.start(by("worker-1", 15))?;
    op.mark_unknown(by("operator", 31))?;
    op.reconcile(Finding::Failed("lost".into()), by("probe", 63))?;
    op.retry(by("operator", 127))?;
    op.cancel(by("operator", 255))?;

    assert_eq!(
        to_json(&op.timings(at(1000))),
        json!({
            "age_micros": 255_000_000,
            "queued_micros": 131_000_000,
            "active_micros": 20_000_000,
            "paused_micros": 8_000_000,
            "paused_micros_by_reason": {
                "human_input": 0, "external_system": 0, "rate_limit": 8_000_000,
                "scheduled_delay": 0,
            },
            "unknown_micros": 32_000_000,
            "ended_micros": 64_000_000,
            "since_update_micros": 745_000_000,
        })
    );
    assert_eq!(
        op.timings(at(1000)).to_string(),
        "age 4m 15s: queued 2m 11s, active 20s, paused 8s, unknown 32s, ended 1m 4s"
    );
    Ok(())
}

#[test]
fn only_news_of_the_work_is_an_update() -> Result<(), Error> {
    let mut op = running("export-1");
    op.heartbeat(by("worker-1", 10))?;
    op.annotate("told the user", by("api", 20))?;
    op.sweep(by("sweeper", 100))?;
    assert_eq!(op.state(), State::Unknown);
    assert_eq!(op.timings(at(110)).since_update(), Duration::from_secs(100));
    Ok(())
}

/// Tries one verb. Many are refused, which changes nothing.
fn try_something(op: &mut Operation<Export>, rng: &mut Rng, now: Timestamp) -> Result<(), Error> {
    let by = By::new("anyone").at(now);
    let state = rng.choice(State::all().collect::<Vec<_>>()).unwrap();
    let pause = op.pending_pause().map_or(0.into(), |pause| pause.id());
    match rng.u8(..14) {
        0 => op.enqueue(by).map(drop),
        1 | 2 => op.start(by).map(drop),
        3 | 4 => op.pause(Pause::new(*rng.choice(PauseReason::ALL).unwrap()), by).map(drop),
        5 => op.decide(Decision::approve(pause), by).map(drop),
        6 => op.fail("no luck", by).map(drop),
        7 => op.retry(by).map(drop),
        8 => op.sweep(by).map(drop),
        9 => op.reconcile(Finding::Interrupted, by).map(drop),
        10 => op.observe(Report::new(state, by).sequence(rng.u64(..50))).map(drop),
        11 => op.amend(state, "a correction", by).map(drop),
        12 => op.mark_unknown(by).map(drop),
        _ => op.checkpoint(&String::new(), by).map(drop),
    }
}

/// The time in each state, and for each pause reason, worked out from the history alone.
fn replay(op: &Operation<Export>, now: Timestamp) -> HashMap<&'static str, Duration> {
    let moves: Vec<_> = op.history().filter(|entry| entry.is_move()).collect();
    let last_end = if op.has_ended() { op.changed_at() } else { now };
    let ends = moves.iter().skip(1).map(|entry| entry.at()).chain([last_end]);
    let mut split = HashMap::new();
    for (entry, end) in moves.iter().zip(ends) {
        let part = match entry.state() {
            State::Accepted | State::Queued => "queued",
            State::Running => "active",
            State::AwaitingApproval => entry.pause_reason().map_or("human_input", |it| it.name()),
            State::Unknown => "unknown",
            State::Completed | State::Failed | State::Canceled => "ended",
        };
        *split.entry(part).or_default() += end.since(entry.at());
    }
    split
}

#[test]
fn the_split_matches_any_history_and_adds_up_to_the_age() {
    let mut exercised = HashMap::new();
    for seed in 0..300 {
        let (mut rng, mut op, mut clock) = (Rng::with_seed(seed), accepted("export-1"), at(0));
        for _ in 0..40 {
            // The clock goes backwards one time in five.
            clock = clock + Duration::from_micros(rng.u64(..100_000_000)) - Duration::from_secs(20);
            let _ = try_something(&mut op, &mut rng, clock);

            let asked_at = clock + Duration::from_micros(rng.u64(..1_000_000));
            let (timings, now) =
                (op.timings(asked_at), asked_at.max(op.history().last().unwrap().at()));
            let mut parts = vec![
                ("queued", timings.queued()),
                ("active", timings.active()),
                ("unknown", timings.unknown()),
                ("ended", timings.ended()),
            ];
            let unpaused: Duration = parts.iter().map(|(_, time)| *time).sum();
            assert_eq!(unpaused + timings.paused(), timings.age(), "seed {seed}\n{op}");
            let end = if op.has_ended() { op.changed_at() } else { now };
            assert_eq!(timings.age(), end.since(at(0)), "seed {seed}\n{op}");

            parts.extend(PauseReason::ALL.iter().map(|it| (it.name(), timings.paused_for(*it))));
            let expected = replay(&op, now);
            for (part, time) in parts {
                let expected = expected.get(part).copied().unwrap_or_default();
                assert_eq!(time, expected, "{part}, seed {seed}\n{op}");
                *exercised.entry(part).or_default() |= !time.is_zero();
            }
        }
        let whole = op.timings(clock);
        op.cap_history(rng.u64(..4));
        let reread = Operation::<Export>::from_bytes(&op.to_bytes().unwrap()).unwrap();
        assert_eq!(reread.timings(clock), whole, "seed {seed}");
    }
    assert!(exercised.values().all(|seen: &bool| *seen), "{exercised:?}");
}
