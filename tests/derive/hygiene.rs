//! Generated code in awkward places. Most of what this checks, it checks by compiling cleanly.
#![deny(warnings, unreachable_pub, unused_qualifications, clippy::pedantic)]

use std::{borrow::Cow, collections::BTreeMap};

use lifecycle_core::{
    BoxError, Command, Lifecycle, Operation, States,
    types::{Marker, MovesTo},
};
use serde::{Deserialize, Serialize};

fn edge<From: MovesTo<To>, To: Marker>() -> (u8, u8) {
    (From::TAG, To::TAG)
}

#[test]
fn every_rule_of_a_state_compiles_cleanly() {
    const GRACE: std::time::Duration = std::time::Duration::from_hours(1);

    #[derive(States)]
    #[lifecycle(strict, rename_all = "kebab-case")]
    enum Mail {
        #[lifecycle(tag = 0, initial, to(DeliveryDelay, Dropped), after(120d, to = Dropped))]
        Sent,
        #[lifecycle(tag = 1, to(Read), after(GRACE, to = Read), overdue = 30m)]
        #[lifecycle(data(ty = u64, latest))]
        DeliveryDelay,
        #[lifecycle(tag = 2, terminal, success, rename = "OPENED")]
        Read,
        #[lifecycle(tag = 3, terminal, canceled)]
        Dropped,
    }

    let names: Vec<_> = Mail::all().map(|state| state.name()).collect();
    assert_eq!(names, ["sent", "delivery-delay", "OPENED", "dropped"]);
}

#[test]
fn a_private_machine_with_private_data_works_in_a_function_body() {
    #[derive(Serialize, Deserialize)]
    struct Signature(String);

    #[derive(States)]
    enum Contract {
        #[lifecycle(tag = 4, initial, to(Signed))]
        Drafted,
        #[lifecycle(tag = 9, terminal, data = Signature)]
        Signed,
    }

    let data: <contract::Signed as Marker>::Data = Signature("buyer".into());
    assert_eq!(data.0, "buyer");
    assert_eq!(edge::<contract::Drafted, contract::Signed>(), (4, 9));
}

macro_rules! door {
    ($(#[$setting:meta])* $visibility:vis $name:ident) => {
        #[derive(::lifecycle_core::States)]
        $(#[$setting])*
        $visibility enum $name {
            #[lifecycle(tag = 0, initial, to(Shut))]
            Open,
            #[lifecycle(tag = 1, terminal, data(ty = u8, version = 2, migrate_from = bool))]
            Shut,
        }
    };
}

mod outer {
    pub(crate) mod inner {
        door!(pub(crate) Front);
        door!(pub(super) Side);
        door!(pub(in super::super) Back);
        door!(pub(in crate::hygiene) Garage);
        door!(#[allow(clippy::needless_pub_self)] pub(self) Cellar);

        pub(crate) fn cellar() -> (u8, u8) {
            crate::hygiene::edge::<cellar::Open, cellar::Shut>()
        }
    }

    pub(super) fn side() -> (u8, u8) {
        super::edge::<inner::side::Open, inner::side::Shut>()
    }
}

#[test]
fn markers_reach_as_far_as_their_enum() {
    use outer::inner::{back, front, garage};
    assert_eq!(edge::<front::Open, front::Shut>(), (0, 1));
    assert_eq!(edge::<back::Open, back::Shut>(), (0, 1));
    assert_eq!(edge::<garage::Open, garage::Shut>(), (0, 1));
    assert_eq!(outer::side(), (0, 1));
    assert_eq!(outer::inner::cellar(), (0, 1));
}

#[test]
fn variants_may_share_names_with_the_prelude_and_with_associated_items() {
    #[derive(States)]
    enum Super {
        #[lifecycle(tag = 0, initial, to(Some, None, Ok, Err, State))]
        Initial,
        #[lifecycle(tag = 1, terminal)]
        Some,
        #[lifecycle(tag = 2, terminal)]
        None,
        #[lifecycle(tag = 3, terminal)]
        Ok,
        #[lifecycle(tag = 4, terminal)]
        Err,
        #[lifecycle(tag = 5, terminal)]
        State,
    }
    assert_eq!(edge::<super_states::Initial, super_states::Err>(), (0, 4));
    assert_eq!(Super::initial().name(), "initial");
}

#[test]
fn a_generic_job_works_in_a_function_body() {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "batch")]
    struct Single<T>(T);

    #[derive(Lifecycle, Serialize, Deserialize, Debug, PartialEq)]
    #[lifecycle(kind = "batch", version = 2, migrate_from = Single<T>, guard = Self::allow)]
    #[lifecycle(output = BTreeMap<u8, T>, budget = 100_000_000, deadlines(parked = 3d))]
    enum Batch<'a, T, const MOST: u32 = 3>
    where
        T: Clone,
    {
        Items(Vec<T>),
        Query(Cow<'a, str>),
    }

    impl<T: Clone, const MOST: u32> From<Single<T>> for Batch<'_, T, MOST> {
        fn from(single: Single<T>) -> Self {
            Self::Items(vec![single.0])
        }
    }

    impl<T: Clone, const MOST: u32> Batch<'_, T, MOST>
    where
        Self: Lifecycle,
    {
        fn allow(command: &Command<'_, Self>) -> Result<(), BoxError> {
            if command.attempt() > MOST { Err("too many attempts".into()) } else { Ok(()) }
        }
    }

    let bytes = Single('x').accept("op-1", "api").unwrap().to_bytes().unwrap();
    let mut op = Operation::<Batch<'_, char>>::from_bytes(&bytes).unwrap();
    assert_eq!(op.job().unwrap(), Batch::Items(vec!['x']));
    op.start("worker-1").unwrap();
    op.complete(BTreeMap::from([(1, 'y')]), "worker-1").unwrap();
    assert_eq!(op.output().unwrap().unwrap()[&1], 'y');
}
