//! The things that a host may be asked to do.

use lifecycle_core::Error;

use crate::{
    bank::Webhook,
    chores,
    flaky::Flaky,
    host::Host,
    jobs::{BATCH, ORDERS, OldRefund, REFUNDS},
    people, upkeep, workers,
    world::{Sabotage, World},
};

#[derive(Clone, Debug)]
pub enum Errand {
    Work(&'static str),
    Review(&'static str),
    Meddle(&'static str),
    Annotate(&'static str),
    PayAgain(&'static str),
    Dismiss(&'static str),
    CancelBatch,
    RerunBatch,
    DoChore(&'static str),
    MeddleWithChore(&'static str),
    RescueChore(&'static str),
    RerunChores,
    Receive(Webhook),
    Refresh(&'static str),
    Reconcile(&'static str),
    Sweep,
    Notify,
}

impl Errand {
    /// With none, the bank has done something instead.
    pub fn random(world: &World) -> Option<Self> {
        let (refund, order) = (world.choose(&REFUNDS), world.choose(&ORDERS));
        let any = world.choose(&[refund, refund, refund, refund, order, BATCH]);
        let chore = world.choose(&chores::all());
        Some(match world.number(0..140) {
            0..35 => Self::Work(any),
            35..50 => Self::Review(refund),
            50..54 => Self::Meddle(refund),
            54..57 => Self::Annotate(refund),
            57..60 => Self::PayAgain(refund),
            60..61 => Self::Dismiss(refund),
            61..62 if world.strays(8) => Self::CancelBatch,
            62..70 => Self::Receive(upkeep::next_webhook(world)?),
            70..73 => Self::Refresh(refund),
            73..82 => Self::Reconcile(any),
            82..88 => Self::Sweep,
            88..90 => Self::Notify,
            100..101 => Self::RerunBatch,
            101..126 => Self::DoChore(chore),
            126..134 => Self::MeddleWithChore(chore),
            134..138 => Self::RescueChore(chore),
            138..140 => Self::RerunChores,
            _ => {
                world.bank.borrow_mut().go_on(world, world.choose(&[refund, refund, order]));
                return None;
            }
        })
    }

    /// The operation that this may show to be alive.
    pub fn may_show_life_of(&self) -> Option<&'static str> {
        match *self {
            Self::Work(id) | Self::Refresh(id) | Self::Reconcile(id) => Some(id),
            Self::Receive(Webhook { id, .. }) => Some(id),
            _ => None,
        }
    }

    pub async fn carry_out(self, world: &World, store: Flaky) -> Result<(), Error> {
        if matches!(self, Self::Sweep) && world.sabotage == Some(Sabotage::SweepsFindNothing) {
            return Ok(());
        }
        let clock = world.new_clock();
        if world.strays(4) {
            let old_host = &Host::<OldRefund>::new(&store, &clock);
            match self {
                Self::Work(id) => return workers::work(world, old_host, id).await,
                Self::Sweep => return upkeep::sweep(old_host).await,
                _ => {}
            }
        }
        let host = &Host::new(&store, &clock);
        match self {
            Self::Work(id) => workers::work(world, host, id).await,
            Self::Review(id) => people::review(world, host, id).await,
            Self::Meddle(id) => people::meddle(world, host, id).await,
            Self::Annotate(id) => people::annotate(host, id).await,
            Self::PayAgain(id) => people::pay_again(world, host, id).await,
            Self::Dismiss(id) => people::dismiss(world, host, id).await,
            Self::CancelBatch => people::cancel_batch(world, host).await,
            Self::RerunBatch => people::rerun_batch(host).await,
            Self::DoChore(id) => chores::work(world, host, id).await,
            Self::MeddleWithChore(id) => chores::meddle(world, host, id).await,
            Self::RescueChore(id) => chores::rescue(world, host, id).await,
            Self::RerunChores => chores::rerun_root(host).await,
            Self::Receive(webhook) => upkeep::receive(world, host, &webhook).await,
            Self::Refresh(id) => upkeep::refresh(world, host, id).await,
            Self::Reconcile(id) => upkeep::reconcile(world, host, id).await,
            Self::Sweep => upkeep::sweep(host).await,
            Self::Notify => upkeep::notify(world, host).await,
        }
    }
}
