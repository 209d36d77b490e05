//! A state enum by itself.

use lifecycle_core::{ErrorKind, State, States};

use crate::Parcel::{self, AtDepot, Delivered, InTransit, Lost, Packed};

fn advances<S: States + Copy + PartialEq>(from: S) -> Vec<S> {
    let taken = S::all().filter(|&next| {
        let mut status = from;
        let moved = status.advance(next);
        assert!(status == if moved { next } else { from });
        moved
    });
    taken.collect()
}

#[test]
fn a_strict_move_needs_one_declared_edge() {
    for (from, allowed) in [
        (Packed, &[InTransit, Lost][..]),
        (InTransit, &[InTransit, AtDepot, Lost]),
        (AtDepot, &[InTransit, Delivered]),
        (Delivered, &[]),
        (Lost, &[Packed]),
    ] {
        for next in Parcel::all() {
            let (mut status, legal) = (from, allowed.contains(&next));
            assert_eq!(from.can_move_to(next), legal, "{from} to {next}");
            assert_eq!(status.move_to(next).is_ok(), legal);
            assert_eq!(status, if legal { next } else { from });
        }
    }
}

#[test]
fn a_refused_move_says_what_is_allowed() {
    let error = Parcel::initial().move_to(Delivered).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::IllegalMove);
    assert_eq!(
        error.to_string(),
        "cannot move from packed to delivered; the moves allowed are in_transit, lost"
    );
    let error = Delivered.move_to(Lost).unwrap_err();
    assert_eq!(error.to_string(), "cannot move from delivered to lost: delivered is final");
}

#[test]
fn advance_skips_states_and_never_goes_back() {
    assert_eq!(advances(Packed), [InTransit, AtDepot, Delivered, Lost]);
    assert_eq!(advances(InTransit), [AtDepot, Delivered, Lost]);
    assert_eq!(advances(AtDepot), [Delivered, Lost]);
    assert_eq!(advances(Delivered), []);
    assert_eq!(advances(Lost), []);
}

#[test]
fn advance_takes_a_back_edge_that_is_on_no_cycle() {
    #[derive(States, Clone, Copy, Debug, PartialEq)]
    enum Claim {
        #[lifecycle(tag = 0, initial, back(Reopened))]
        Filed,
        #[lifecycle(tag = 1, to(Settled))]
        Reopened,
        #[lifecycle(tag = 2, terminal)]
        Settled,
    }
    assert_eq!(advances(Claim::Filed), [Claim::Reopened, Claim::Settled]);
    assert_eq!(advances(Claim::Reopened), [Claim::Settled]);
}

#[test]
fn the_standard_states_advance_in_one_order() {
    use State::{
        Accepted, AwaitingApproval, Canceled, Completed, Failed, Queued, Running, Unknown,
    };
    let later = [Queued, Running, AwaitingApproval, Completed, Failed, Canceled, Unknown];
    for (step, from) in [Accepted, Queued, Running, AwaitingApproval].into_iter().enumerate() {
        assert_eq!(advances(from), later[step..]);
    }
    assert_eq!(advances(Unknown), [Completed, Failed, Canceled]);
    for ending in [Completed, Failed, Canceled] {
        assert_eq!(advances(ending), []);
    }
}

#[test]
fn predecessors_are_the_states_that_advance_to_one() {
    fn check<S: States + Copy + PartialEq + std::fmt::Debug>() {
        for to in S::all() {
            let expected: Vec<_> = S::all().filter(|&from| advances(from).contains(&to)).collect();
            assert_eq!(to.predecessors().collect::<Vec<_>>(), expected);
        }
    }
    check::<State>();
    check::<Parcel>();
}

#[test]
fn names_parse_loosely_and_print_exactly() {
    for text in ["at_depot", " AT-Depot\n", "held", "on_hold", "ON-HOLD"] {
        assert_eq!(text.parse::<Parcel>().unwrap(), AtDepot, "{text:?}");
    }
    assert_eq!(format!("{AtDepot:>10}|{InTransit}"), "  at_depot|in_transit");
    assert_eq!("Cancelled".parse::<State>().unwrap(), State::Canceled);
    for text in ["", "at depot", "atdepot", "255"] {
        assert_eq!(text.parse::<Parcel>().unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn an_unknown_name_is_quoted_briefly_beside_the_known_ones() {
    assert_eq!(
        "gone\u{1b}[2J".parse::<Parcel>().unwrap_err().to_string(),
        r#""gone\u{1b}[2J" is not a state; the states are packed, in_transit, at_depot, delivered, lost"#
    );
    assert!("é".repeat(100_000).parse::<Parcel>().unwrap_err().to_string().len() < 300);
}

#[test]
fn serde_writes_the_name_as_text_and_the_tag_as_bytes() {
    assert_eq!(serde_json::to_string(&AtDepot).unwrap(), r#""at_depot""#);
    assert_eq!(serde_json::from_str::<Parcel>(r#""h\u0065ld""#).unwrap(), AtDepot);
    assert!(serde_json::from_str::<Parcel>("255").is_err());

    assert_eq!(postcard::to_allocvec(&Packed).unwrap(), [200]);
    for tag in 0..=u8::MAX {
        let state = Parcel::all().find(|state| state.tag() == tag);
        assert_eq!(Parcel::from_tag(tag), state);
        assert_eq!(postcard::from_bytes::<Parcel>(&[tag]).ok(), state);
    }
}

#[test]
fn tags_survive_reordering_and_renaming() {
    #[derive(States, Debug, PartialEq)]
    enum Shipment {
        #[lifecycle(tag = 0, terminal, alias = "delivered")]
        HandedOver,
        #[lifecycle(tag = 200, initial, to(HandedOver))]
        Packed,
    }
    let bytes = postcard::to_allocvec(&Delivered).unwrap();
    assert_eq!(postcard::from_bytes::<Shipment>(&bytes).unwrap(), Shipment::HandedOver);
    assert_eq!(Delivered.name().parse::<Shipment>().unwrap(), Shipment::HandedOver);
    assert_eq!(Shipment::initial(), Shipment::Packed);
}
