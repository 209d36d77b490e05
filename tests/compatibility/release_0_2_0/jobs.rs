//! The job types in `tests/fixtures/0.2.0`, and their functions. Change them only as an upgrade step says.

use std::{collections::HashSet, sync::Mutex, time::Duration};

use lifecycle_core::{
    Effect, EffectError, Error, ErrorKind, Join, Lifecycle, Pause, States, Stop, Work,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fixtures::AnyStore;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(60 * 60);

/// One job type has every function, since each more is slow to compile.
#[derive(Lifecycle, Clone, Copy, Serialize, Deserialize)]
#[lifecycle(kind = "trip", output = String, budget = 100, recurring_ids)]
pub enum Trip {
    Errand,
    Tour,
    Diary,
    Payout,
    Booking,
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, States)]
pub enum Billing {
    #[lifecycle(tag = 0, initial, to(Active))]
    Trial,
    #[lifecycle(tag = 1, to(PastDue), data(ty = u64, latest))]
    Active,
    #[lifecycle(tag = 2, to(Lapsed), back(Active), after(1d, to = Lapsed))]
    PastDue,
    #[lifecycle(tag = 3, terminal, canceled)]
    Lapsed,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "subscription", states = Billing)]
pub struct Subscription;

/// It has every sort of form.
#[derive(Debug, Deserialize)]
struct Wishes {
    name: String,
    is_vegan: bool,
    kilos: f64,
    floor: i8,
    seats: Vec<Seat>,
    place: Option<(u8, u8)>,
}

#[derive(Debug, Deserialize)]
enum Seat {
    Aisle,
    Window,
}

pub const POSTCARD: Effect<String> = Effect::new("postcard");
pub const LOUNGE: Effect<String> = Effect::new("lounge");
pub const WIRE: Effect<String> = Effect::new("wire").needs_approvers(2);
pub const DEPOSIT: Effect<String> = Effect::new("deposit").needs_undo();
pub const VISA: Effect<String> = Effect::new("visa").point_of_no_return();
pub const ROOM: Effect<String> = Effect::new("room").needs_undo();
pub const CONFIRM: Effect<String> = Effect::new("confirm").takes_up_to(HOUR);
pub const APOLOGY: Effect<String> = Effect::new("apology").clean_up();
pub const PHOTO: Effect<String> = Effect::new("photo");
pub const COLLECT: Effect<u64, Billing> =
    Effect::new("collect").during::<billing::PastDue>().then_with_result::<billing::Active>();

/// Enough steps for a page of them.
pub const DIARY_DAYS: u32 = 34;

#[derive(Clone, Copy)]
pub enum Mishap {
    Failed,
    Declined,
    NoAnswer,
}

impl From<Mishap> for EffectError {
    fn from(mishap: Mishap) -> Self {
        match mishap {
            Mishap::Failed => Self::did_not_happen("the line is busy"),
            Mishap::Declined => Self::declined("not today"),
            Mishap::NoAnswer => "it timed out".into(),
        }
    }
}

/// One run of a trip's function.
pub struct Run<'a> {
    pub work: Work<'a, Trip, AnyStore>,
    /// The calls that go wrong in it, by name.
    pub mishaps: &'a [(&'a str, Mishap)],
    /// The names of the steps and effects that were really called.
    pub calls: &'a Mutex<Vec<String>>,
}

impl Run<'_> {
    pub async fn go(self) -> Result<String, Stop<Trip>> {
        Ok(match self.work.job() {
            Trip::Errand => self.step("errand", "done").await,
            Trip::Tour => self.tour().await,
            Trip::Diary => self.diary().await,
            Trip::Payout => self.payout().await,
            Trip::Booking => self.booking().await,
            Trip::Group => self.group().await,
        }?)
    }

    /// Handles each sort of failure but a decline, and sleeps.
    async fn tour(&self) -> Result<String, Error> {
        let route = self.work.step("route", async || {
            self.call("route");
            self.work.record_spend(60).await?;
            Ok(json!({ "via": ["Bern", 2] }))
        });
        let route: Value = route.await?;
        let weather = self.step("weather", "sun").await;
        let upgrade = self.work.step("upgrade", async || {
            self.call("upgrade");
            self.work.spend(50).await?;
            Ok(Value::Null)
        });
        let upgrade = upgrade.await.map(|it| it.to_string());
        if self.effect(&POSTCARD, 0).await.is_err_and(|it| it.kind() == ErrorKind::EffectInDoubt) {
            self.work.give_up(&POSTCARD).await?;
        }
        let lounge = self.effect(&LOUNGE, 0).await;
        self.work.sleep("night", HOUR * 8).await?;
        let results = [weather, upgrade, lounge].map(|it| it.map_err(|error| error.kind()));
        Ok(format!("{route} {results:?}"))
    }

    /// Its values are large enough for blobs.
    async fn diary(&self) -> Result<String, Error> {
        let mut length = 0;
        for day in 0..DIARY_DAYS {
            length += self.step(&format!("day-{day}"), "walked").await?.len();
        }
        length += self.step("cover", &"ink ".repeat(8200)).await?.len();
        self.work.sleep("rest", MINUTE).await?;
        self.step("index", &length.to_string()).await
    }

    /// Asks again after one decline.
    async fn payout(&self) -> Result<String, Error> {
        let Wishes { name, is_vegan, kilos, floor, seats, place } =
            self.work.ask("wishes", "What would you like?").await?;
        let mut tried = Vec::new();
        let receipt = loop {
            let terms = Pause::approval().prompt("Wire it?").excluding("sales").timeout(HOUR * 72);
            let cents = self.work.approval(&WIRE, 900_u64, terms).await?;
            tried.push(cents);
            match self.effect(&WIRE, cents).await {
                Err(error) if error.kind() == ErrorKind::EffectDeclined && tried.len() < 2 => {}
                wired => break wired?,
            }
        };
        Ok(format!("{receipt} {tried:?} for {name} {is_vegan} {kilos} {floor} {seats:?} {place:?}"))
    }

    async fn booking(&self) -> Result<String, Error> {
        for effect in [DEPOSIT, VISA, ROOM.call(1), ROOM.call(2)] {
            self.effect(&effect, 100).await?;
        }
        // Each attempt has a new step to show, so only the record of its last failure slows it down.
        let attempt = format!("attempt-{}", self.work.operation().attempt());
        self.work.step(&attempt, async || Ok(())).await?;
        // Each run has this set in another order.
        let nights = HashSet::<u8>::from_iter(1..20);
        self.work.effect(&CONFIRM, &nights, async |_| self.act(&CONFIRM)).await
    }

    async fn group(&self) -> Result<String, Error> {
        let mut outputs = Vec::new();
        for (name, jobs) in
            [("scouts", [Trip::Errand; 2]), ("guests", [Trip::Errand, Trip::Payout])]
        {
            let children = self.work.children(name, jobs, Join::all_succeed()).await?;
            outputs.extend(children.outputs().await?.into_iter().flatten());
        }
        Ok(outputs.join("; "))
    }

    fn call(&self, name: &str) -> Option<Mishap> {
        self.calls.lock().unwrap().push(name.into());
        self.mishaps.iter().find(|(of, _)| *of == name).map(|(_, mishap)| *mishap)
    }

    async fn step(&self, name: &str, result: &str) -> Result<String, Error> {
        let function =
            async || self.call(name).map_or(Ok(result.into()), |_| Err("no luck".into()));
        self.work.step(name, function).await
    }

    fn act(&self, effect: &Effect<String>) -> Result<String, EffectError> {
        self.call(effect.name()).map_or(Ok(format!("{} ok", effect.name())), |it| Err(it.into()))
    }

    async fn effect(&self, effect: &Effect<String>, cents: u64) -> Result<String, Error> {
        self.work.effect(effect, &cents, async |_| self.act(effect)).await
    }
}
