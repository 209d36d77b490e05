//! Settling an effect in doubt by hand.

use std::{net::Ipv4Addr, time::Duration};

use axum::http::StatusCode;
use lifecycle_console::Console;
use lifecycle_core::{
    Action, BoxError, Command, Effect, EffectOutcome, Lifecycle, Registry, State, States, Tracker,
};
use serde::{Deserialize, Serialize};

use crate::{
    client::{Client, Page, operation},
    commands::run,
    sites::{AnyStore, Site},
};

on_every_store!(a_result_is_checked_and_reaches_the_worker_though_no_registry_knows_the_effect);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "payout", owner = "payments", guard = no_interns, deadlines(silence = 60s))]
struct Payout;

fn no_interns(command: &Command<'_, Payout>) -> Result<(), BoxError> {
    let is_refused = command.actor() == "intern" && command.action() == Action::ReconcileEffect;
    if is_refused { Err("interns settle nothing".into()) } else { Ok(()) }
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Receipt {
    number: u32,
    /// Its form says only that it is text.
    gateway: Ipv4Addr,
}

const PAY: Effect<Receipt> = Effect::new("pay").takes_up_to(Duration::from_mins(20));
const RECEIPT: &str = r#"{"number": 7, "gateway": "192.0.2.1"}"#;
const MISTYPED: &str = r#"{"number": 7, "gateway": "192.0.2"}"#;

pub struct Desk {
    payouts: Tracker<Payout, AnyStore>,
    pub console: Console,
}

impl Desk {
    /// A payout whose worker died while paying, two minutes ago, and a console on another host.
    pub async fn after_a_crash(site: &Site, has_probe: bool) -> Self {
        let (payouts, mut registry) = (site.tracker::<Payout>(), Registry::new());
        payouts.create("p", &Payout, "api").await.unwrap();
        let begun = payouts.update("p", |op| {
            op.start("worker-3")?;
            op.begin_effect(&PAY, &25, "worker-3").map(drop)
        });
        begun.await.unwrap();
        site.clock.advance(Duration::from_mins(2));
        assert_eq!(payouts.sweep("upkeep").await.unwrap().written().len(), 1);
        let duties = registry.add(&site.tracker::<Payout>()).unwrap();
        if has_probe {
            duties.probe(&PAY, async |_| Ok(EffectOutcome::InDoubt));
        }
        Self { payouts, console: Console::new(&registry) }
    }

    async fn page(&self) -> Page {
        Client::operator(&self.console, "operator").get(&operation("payout", "p")).await
    }

    async fn settle(&self, actor: &str, button: &str, result: &str) -> Page {
        let form =
            self.page().await.form_with(if button == "corrected" { button } else { "happened" });
        Client::operator(&self.console, actor).fill(&form, button, &[("value", result)]).await
    }

    async fn work(&self) -> State {
        let reply = self.payouts.run("p", "worker-4", async |work| {
            let receipt = work.effect(&PAY, &25, async |_| panic!("it paid twice")).await?;
            assert_eq!(receipt, Receipt { number: 7, gateway: Ipv4Addr::new(192, 0, 2, 1) });
            Ok(())
        });
        let _reply = reply.await;
        self.payouts.get("p").await.unwrap().state()
    }

    async fn entries(&self) -> u64 {
        self.payouts.get("p").await.unwrap().entry_count()
    }
}

async fn a_result_is_checked_and_reaches_the_worker_though_no_registry_knows_the_effect(
    site: &Site,
) {
    let desk = Desk::after_a_crash(site, false).await;
    let (before, key) =
        (desk.entries().await, desk.payouts.get("p").await.unwrap().idempotency_key("pay"));
    let page = desk.page().await;
    page.says(key.as_str()).says("payments").says("worker-3").says("settle it");
    page.lacks("Ask now").lacks("value=\"reconcile\"");

    for (typed, cause) in [
        ("{number: 7}", "is not JSON"),
        (r#"{"number": -7, "gateway": ""}"#, "expected a whole number"),
        (r#"{"number": 7}"#, "expected text"),
        ("", "no value was given"),
    ] {
        let refusal = desk.settle("operator", "happened", typed).await;
        refusal.fails(StatusCode::BAD_REQUEST, cause);
        assert_eq!(
            refusal.typed(),
            [typed, "because"].into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>()
        );
    }
    desk.settle("intern", "happened", RECEIPT)
        .await
        .fails(StatusCode::FORBIDDEN, "interns settle nothing");
    assert_eq!(desk.entries().await, before);

    desk.settle("operator", "happened", RECEIPT).await.redirect();
    assert_eq!(desk.work().await, State::Completed);
}

#[tokio::test]
async fn nobody_can_say_that_it_did_not_happen_until_it_has_had_its_time() {
    let site = Site::memory();
    let desk = Desk::after_a_crash(&site, false).await;
    site.clock.advance(Duration::from_mins(17));
    desk.page().await.says("may still land").lacks("did-not-happen").lacks("declined");
    desk.settle("operator", "did-not-happen", "").await.fails(StatusCode::CONFLICT, "on its way");

    site.clock.advance(Duration::from_mins(1));
    desk.page().await.says("did-not-happen");
    desk.settle("operator", "did-not-happen", RECEIPT)
        .await
        .fails(StatusCode::BAD_REQUEST, "only an effect that happened");
    desk.settle("operator", "did-not-happen", "").await.redirect();
    desk.page().await.says("waiting for a worker").says("19 retries left").lacks("What is wrong");
}

#[tokio::test]
async fn a_probe_lends_its_type_to_the_check_and_says_when_it_cannot_tell() {
    let site = Site::memory();
    let desk = Desk::after_a_crash(&site, true).await;
    desk.page().await.lacks("Ask now");
    site.clock.advance(Duration::from_mins(20));
    desk.page().await.says("Ask now");
    desk.settle("operator", "probe", "").await.fails(StatusCode::CONFLICT, "changes nothing");
    desk.settle("operator", "happened", MISTYPED)
        .await
        .fails(StatusCode::BAD_REQUEST, "invalid IPv4");
    desk.settle("operator", "happened", RECEIPT).await.redirect();
    assert_eq!(desk.work().await, State::Completed);
}

#[tokio::test]
async fn a_result_that_only_the_worker_can_refuse_is_listed_and_corrected() {
    let site = Site::memory();
    let desk = Desk::after_a_crash(&site, false).await;
    desk.settle("operator", "happened", MISTYPED).await.redirect();
    for (how, cause) in [("happened", "is in doubt"), ("corrected", "may be using that")] {
        let line =
            format!("settle p --effect pay --as {how} --value {{}} --actor late --reason old");
        run(&desk.console, "", &line).await.fails(cause);
    }
    for _ in 0..3 {
        site.clock.advance(Duration::from_mins(1));
        assert_eq!(desk.work().await, State::Queued);
    }
    desk.page().await.says("keep handing it back").says("invalid IPv4").says("Correct it");
    desk.settle("operator", "corrected", RECEIPT).await.redirect();
    assert_eq!(desk.work().await, State::Completed);
}

#[tokio::test]
async fn each_of_many_effects_has_its_time_and_an_empty_result_can_be_typed() {
    #[derive(Serialize, Deserialize)]
    struct Ack {}
    let effect = |number| {
        Effect::<Ack>::named(format!("mail-{number}")).takes_up_to(Duration::from_hours(1))
    };
    let (site, mut registry) = (Site::memory(), Registry::new());
    let payouts = site.tracker::<Payout>();
    registry.add(&payouts).unwrap();
    payouts.create("p", &Payout, "api").await.unwrap();
    let lost = payouts.update("p", |op| {
        op.start("worker")?;
        (0..70).try_for_each(|number| op.begin_effect(&effect(number), &(), "worker").map(drop))?;
        op.mark_unknown("upkeep")
    });
    lost.await.unwrap();
    let console = Console::new(&registry);
    let settle = async |number, how: &str| {
        let line = format!(
            "settle p --effect {} --as {how} --actor operator --reason seen",
            effect(number).name()
        );
        run(&console, "", &line).await
    };

    site.clock.advance(Duration::from_mins(59));
    settle(0, "happened --value {}").await.prints("");
    assert!(payouts.get("p").await.unwrap().effect_result(&effect(0)).unwrap().is_some());
    settle(69, "did-not-happen").await.fails("on its way");
    site.clock.advance(Duration::from_mins(1));
    settle(69, "did-not-happen").await.prints("");
}

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Charge {
    #[lifecycle(tag = 0, initial, to(Captured))]
    Authorized,
    #[lifecycle(tag = 1, terminal)]
    Captured,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "sale", states = Charge)]
struct Sale;

#[tokio::test]
async fn on_an_own_machine_it_makes_the_effects_move() {
    const CAPTURE: Effect<(), Charge> =
        Effect::new("capture").during::<charge::Authorized>().then::<charge::Captured>();
    let (site, mut registry) = (Site::memory(), Registry::new());
    let sales = site.tracker::<Sale>();
    registry.add(&sales).unwrap();
    sales.create("s", &Sale, "api").await.unwrap();
    sales.effect("s", &CAPTURE, &(), async |_| Err("timed out".into()), "api").await.unwrap_err();

    let client = Client::operator(&Console::new(&registry), "operator");
    let page = client.get(&operation("sale", "s")).await;
    let form = page.lacks("Its result").lacks("did-not-happen").form_with("happened");
    client
        .fill(&form, "happened", &[("value", "1")])
        .await
        .fails(StatusCode::BAD_REQUEST, "has no result");
    client.fill(&form, "happened", &[]).await.redirect();
    let sale = sales.get("s").await.unwrap();
    assert_eq!((sale.state(), sale.effect_result(&CAPTURE).unwrap()), (Charge::Captured, Some(())));
}

#[derive(States, Clone, Debug, PartialEq)]
enum Lease {
    #[lifecycle(tag = 0, initial, to(Granted))]
    Asked,
    #[lifecycle(tag = 1, terminal, data = Ipv4Addr)]
    Granted,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "host", states = Lease)]
struct Host;

/// A host whose effect is in doubt, and a console that has the effect's probe or not.
async fn leasing(
    effect: &Effect<Ipv4Addr, Lease>,
    has_probe: bool,
) -> (Tracker<Host, AnyStore>, Client) {
    let (hosts, mut registry) = (Site::memory().tracker::<Host>(), Registry::new());
    let duties = registry.add(&hosts).unwrap();
    if has_probe {
        duties.probe(effect, async |_| Ok(EffectOutcome::InDoubt));
    }
    hosts.create("h", &Host, "api").await.unwrap();
    hosts.effect("h", effect, &(), async |_| Err("timed out".into()), "api").await.unwrap_err();
    (hosts, Client::operator(&Console::new(&registry), "operator"))
}

#[tokio::test]
async fn a_result_that_becomes_a_states_data_is_taken_only_with_its_type() {
    const GRANT: Effect<Ipv4Addr, Lease> =
        Effect::new("grant").during::<lease::Asked>().then_with_result::<lease::Granted>();
    let (link, typed) = (operation("host", "h"), [("value", "192.0.2.1")]);
    let (hosts, client) = leasing(&GRANT, true).await;
    let form = client.get(&link).await.form_with("happened");
    client.fill(&form, "happened", &typed).await.redirect();
    let address = hosts.get("h").await.unwrap().data::<lease::Granted>().unwrap();
    assert_eq!(address, Some(Ipv4Addr::new(192, 0, 2, 1)));

    let (_, client) = leasing(&GRANT, false).await;
    client.get(&link).await.says("probe added to the registry").lacks("It happened");
    client.fill(&form, "happened", &typed).await.fails(StatusCode::CONFLICT, "give the registry");
}

#[tokio::test]
async fn on_an_own_machine_a_mistyped_result_is_corrected() {
    const GRANT: Effect<Ipv4Addr, Lease> = Effect::new("grant").during::<lease::Asked>();
    let (hosts, client) = leasing(&GRANT, false).await;
    for (button, typed) in [("happened", "192.0.2"), ("corrected", "192.0.2.1")] {
        let form = client.get(&operation("host", "h")).await.form_with(button);
        client.fill(&form, button, &[("value", typed)]).await.redirect();
        let result = hosts.get("h").await.unwrap().effect_result(&GRANT);
        assert_eq!(result.ok().flatten(), typed.parse().ok());
    }
}
