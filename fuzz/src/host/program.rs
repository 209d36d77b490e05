//! A job's function that takes every sort of step, and the world that its effects act on.

use std::time::Duration;

use lifecycle_core::{
    Effect, EffectError, EffectOutcome, Error, ErrorKind, Failure, Join, Pause, Report, Stop, Work,
};
use serde::{Deserialize, Serialize};

use super::AnyStore;
use crate::{
    jobs::{Export, Order, Payment, Tree},
    script::{EFFECTS, outcome, pick},
};

// The stages of a program, in the order that they run.
pub const DRAFT: u8 = 1;
pub const BOOK: u8 = 2;
pub const APPROVE: u8 = 4;
pub const ASK: u8 = 8;
pub const FAN_OUT: u8 = 16;
pub const GIVE_UP: u8 = 32;
pub const SLEEP: u8 = 64;
pub const SHIP: u8 = 128;

/// A choice: the program goes on after a step, an effect or a child has failed.
pub const GOES_ON: u8 = 64;

pub(super) static UNDOABLE: [&Effect<u32>; 2] = [&EFFECTS[4], &EFFECTS[5]];

/// A bit for each stage to take. Then three bits for how it ends, two for how the world answers, and
/// the rest for how children do and whether it [goes on](GOES_ON).
#[derive(Clone, Copy, Default)]
pub struct Program(pub [u8; 2]);

/// Its form has every sort of form in it.
#[derive(Serialize, Deserialize)]
struct Questionnaire {
    text: String,
    flag: bool,
    ratio: f64,
    sizes: Vec<Size>,
    count: Option<i8>,
    pair: (u8, u8),
}

#[derive(Serialize, Deserialize)]
enum Size {
    Small,
    Large,
}

impl Program {
    /// What a probe finds.
    pub(super) fn finding(self) -> EffectOutcome<u32> {
        outcome(self.0[1] >> 3)
    }

    pub(super) fn act(self) -> Result<u32, EffectError> {
        match self.finding() {
            EffectOutcome::Succeeded(result) => Ok(result),
            EffectOutcome::Failed => Err(EffectError::did_not_happen("it is down")),
            EffectOutcome::Declined => Err(EffectError::declined("it said no")),
            _ => Err("timed out".into()),
        }
    }

    /// What an order's provider says, when we have it in `state`.
    pub(super) fn news(self, state: Payment) -> Option<Report<'static, Order>> {
        let state = pick(
            &[Some(Payment::Captured), None, Some(state), Some(Payment::Pending)],
            self.0[1] >> 3,
        );
        state.map(|state| Report::new(state, "provider"))
    }

    fn handle<T>(self, result: Result<T, Error>) -> Result<(), Error> {
        use ErrorKind::{Application, EffectDeclined, EffectFailed, OverBudget};
        match result.as_ref().map_err(Error::kind) {
            Err(Application | EffectFailed | EffectDeclined | OverBudget)
                if self.0[1] & GOES_ON != 0 =>
            {
                Ok(())
            }
            _ => result.map(drop),
        }
    }

    pub(super) async fn run(
        self,
        work: Work<'_, Export, AnyStore>,
    ) -> Result<String, Stop<Export>> {
        let ([stages, choices], act) = (self.0, async |_| self.act());
        // Or each of a step's children would have children too.
        if work.claim().id().contains('/') {
            return Self::end(choices >> 7);
        }
        let [.., book, hold, ship, payout] = &EFFECTS;
        let has = |stage| stages & stage != 0;
        if has(DRAFT) {
            let work = &work;
            let draft = || async move {
                if choices & GOES_ON != 0 {
                    self.handle(
                        work.step("look up", || async { Err::<(), _>("it is down".into()) }).await,
                    )?;
                    self.handle(
                        work.step("think", || async { Ok(work.spend(5000).await?) }).await,
                    )?;
                }
                Ok(Tree::sample())
            };
            work.step("draft", draft).await?;
        }
        if has(BOOK) {
            self.handle(work.effect(book, &0, act).await)?;
            self.handle(work.effect(hold, &0, act).await)?;
        }
        // Both questions are open at once.
        let prompt = Pause::approval().prompt("Pay?").excluding("auditor");
        let approved =
            if has(APPROVE) { Some(work.approval(payout, 0_u32, prompt).await) } else { None };
        if has(ASK) {
            work.ask::<Questionnaire>("details", "Which?").await?;
        }
        if let Some(cents) = approved.transpose()? {
            self.handle(work.effect(payout, &cents, act).await)?;
        }
        if has(FAN_OUT) {
            let join = pick(&[Join::all_succeed(), Join::all_end()], choices >> 6);
            let jobs = (0..pick(&[1, 2], choices >> 5)).map(|_| Export(Tree::Leaf));
            work.children("parts", jobs, join).await?.outputs().await?;
        }
        if has(GIVE_UP) {
            let tool = Effect::<Questionnaire>::new("tool");
            let _ = work.effect(&tool, &0, async |_| Err("timed out".into())).await;
            work.give_up(&tool).await?;
        }
        if has(SLEEP) {
            work.sleep("nap", Duration::from_secs(60)).await?;
        }
        if has(SHIP) {
            work.effect(ship, &0, act).await?;
        }
        Self::end(choices)
    }

    fn end(byte: u8) -> Result<String, Stop<Export>> {
        Err(match byte % 8 {
            0 => return Ok("orders.csv".into()),
            1 => Stop::fail(Failure::new("no such dataset").permanent()),
            2 => Stop::fail(Failure::new("timed out")),
            3 => Stop::cancel(),
            4 => Stop::release(),
            5 => Stop::retry_after(Duration::from_secs(60), "rate limited"),
            6 => Stop::pause(Pause::callback()),
            _ => Stop::join(Join::all_end()),
        })
    }
}
