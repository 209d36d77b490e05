//! The steps of own machines.

use std::time::Duration;

use lifecycle_core::{Claim, Effect, Error, Operation, States, markers::AnyState};

use super::{Scripted, Step, by, outcome, pick, report, time};
use crate::jobs::{Article, Loose, Order, Payment, Review, Tree, payment, review};

pub static PAYMENT_EFFECTS: [Effect<u32, Payment>; 4] = [
    Effect::new("authorize").during::<payment::Pending>().then::<payment::Authorized>(),
    Effect::new("capture").during::<payment::Authorized>().then_with_result::<payment::Captured>(),
    Effect::new("notify")
        .during::<payment::Pending>()
        .or_during::<payment::Captured>()
        .repeatable_for(Duration::MAX),
    Effect::new("void")
        .clean_up()
        .during::<payment::Authorized>()
        .or_during::<payment::Pending>()
        .takes_up_to(Duration::from_secs(1)),
];

impl Scripted for Article {
    fn sample() -> Self {
        Self(Loose::sample())
    }

    fn run<H>(
        op: &mut Operation<Self, AnyState, H>,
        step @ [verb, argument, who]: Step,
        _: &mut Option<Claim<Self>>,
    ) -> Result<(), Error> {
        let by = by(op.updated_at(), who);
        let state = Review::from_tag(pick(&[0, 1, 2, 255], argument)).unwrap();
        match verb % 5 {
            0 => op.move_to(state, by),
            1 => op.to::<review::InReview>(Tree::Leaf, by),
            2 => op.amend(state, "a correction", by),
            3 => op.observe(report(op, state, step)),
            _ => op.observe(report(op, state, step).data::<review::InReview>(&Tree::Leaf)),
        }
        .map(drop)
    }
}

impl Scripted for Order {
    fn sample() -> Self {
        Self(Tree::Leaf)
    }

    fn run<H>(
        op: &mut Operation<Self, AnyState, H>,
        step @ [verb, argument, who]: Step,
        _: &mut Option<Claim<Self>>,
    ) -> Result<(), Error> {
        let by = by(op.updated_at(), who);
        let state = Payment::from_tag(argument % 7).unwrap();
        let (effect, outcome) =
            (&PAYMENT_EFFECTS[usize::from(argument % 4)], outcome(argument >> 2));
        let cents = u32::from(argument);
        let captured = || report(op, Payment::Captured, step).data::<payment::Captured>(&cents);
        match verb % 15 {
            0 => op.move_to(state, by).map(drop),
            1 => op.to::<payment::Captured>(cents, by).map(drop),
            2 => op.to::<payment::Authorized>(Tree::Leaf, by).map(drop),
            3 => op.amend(state, "a correction", by).map(drop),
            4 => op.observe(report(op, state, step)).map(drop),
            5 => op.observe(captured()).map(drop),
            6 => op.refresh(report(op, state, step)).map(drop),
            7 => op.refresh(captured()).map(drop),
            8 => op.sweep(by).map(drop),
            9 => op.set_timeout(time(op.updated_at(), argument), by).map(drop),
            10 => op.begin_effect(effect, &(argument >> 7), by).map(drop),
            11 => op.finish_effect(effect, &outcome, by).map(drop),
            12 => op.reconcile_effect(effect, &outcome, by).map(drop),
            13 => op.revoke_effect(effect.name(), "charged back", by).map(drop),
            _ => op.revise(&Self(Tree::Maybe(None)), by).map(drop),
        }
    }
}
