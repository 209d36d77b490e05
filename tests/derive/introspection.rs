//! What a machine says about itself.

use lifecycle_core::{EdgeKind, State, States};

use crate::Parcel;

#[test]
fn a_machine_lists_its_states() {
    assert_eq!(Parcel::MACHINE.name(), "Parcel");
    let states = Parcel::MACHINE.states();
    let states = states.map(|s| (s.name(), s.tag(), s.aliases(), s.is_initial(), s.is_terminal()));
    assert_eq!(
        states.collect::<Vec<_>>(),
        [
            ("packed", 200, &[][..], true, false),
            ("in_transit", 7, &[], false, false),
            ("at_depot", 255, &["held", "On-Hold"], false, false),
            ("delivered", 0, &[], false, true),
            ("lost", 64, &[], false, true),
        ]
    );
    let endings: Vec<_> = Parcel::all().filter(Parcel::is_terminal).collect();
    assert_eq!(endings, [Parcel::Delivered, Parcel::Lost]);
}

#[test]
fn the_standard_machine_is_pinned() {
    let describe = |state: State| {
        let targets = |kind| {
            let edges = State::MACHINE.edges();
            let edges = edges.filter(|e| e.from().tag() == state.tag() && e.kind() == kind);
            edges.map(|edge| edge.to().name()).collect::<Vec<_>>().join(" ")
        };
        let [forward, back, retry] =
            [EdgeKind::Forward, EdgeKind::Back, EdgeKind::Retry].map(targets);
        let end = if state.is_terminal() { "." } else { ":" };
        format!("{} {state}{end} to({forward}) back({back}) retry({retry})", state.tag())
    };
    assert_eq!(
        State::all().map(describe).collect::<Vec<_>>(),
        [
            "0 accepted: to(queued running awaiting_approval failed canceled unknown) back() retry()",
            "1 queued: to(running awaiting_approval failed canceled unknown) back() retry()",
            "2 running: to(awaiting_approval completed failed canceled unknown) back() retry(queued)",
            "3 awaiting_approval: to(failed canceled unknown) back(queued running) retry()",
            "4 completed. to() back() retry()",
            "5 failed. to() back() retry(queued)",
            "6 canceled. to() back() retry()",
            "7 unknown: to(completed failed canceled) back(accepted queued running awaiting_approval) retry()",
        ]
    );
}

#[test]
fn a_machine_draws_itself() {
    let expected = r#"stateDiagram-v2
    state "packed" as s200
    state "in_transit" as s7
    state "at_depot" as s255
    state "delivered" as s0
    state "lost" as s64
    [*] --> s200
    s200 --> s7
    s200 --> s64
    s7 --> s7: retry
    s7 --> s255
    s7 --> s64
    s255 --> s7: back
    s255 --> s0
    s64 --> s200: retry
    s0 --> [*]
    s64 --> [*]
"#;
    assert_eq!(Parcel::MACHINE.mermaid(), expected);
}

#[test]
fn odd_names_are_snake_case_and_stay_text_in_a_diagram() {
    #[derive(States)]
    #[allow(non_camel_case_types)]
    enum Type {
        #[lifecycle(tag = 0, initial, to(HTTPError, S3Upload, Geprüft, r#loop, _Held_))]
        Note,
        #[lifecycle(tag = 1, terminal)]
        HTTPError,
        #[lifecycle(tag = 2, terminal)]
        S3Upload,
        #[lifecycle(tag = 3, terminal)]
        Geprüft,
        #[lifecycle(tag = 4, terminal)]
        r#loop,
        #[lifecycle(tag = 5, terminal)]
        _Held_,
    }
    let names: Vec<_> = Type::all().map(|state| state.name()).collect();
    assert_eq!(names, ["note", "http_error", "s3_upload", "geprüft", "loop", "_held_"]);
    assert_eq!("GEPRÜFT".parse::<Type>().unwrap().tag(), 3);
    assert_eq!(format!("{:?}", r#type::Note), "Note");

    let diagram = Type::MACHINE.mermaid();
    assert_eq!(diagram.matches("note").count(), 1);
    assert!(diagram.contains(r#"state "note" as s0"#));
    assert!(diagram.contains(r##"state "#95;held_" as s5"##));
}

#[test]
fn the_sixty_fourth_state_works_like_the_first() {
    macro_rules! chain {
        ($($tag:literal $state:ident $next:ident)+) => {
            #[derive(States, Clone, Copy, Debug, PartialEq)]
            enum Chain {
                #[lifecycle(tag = 0, initial, to(S1))]
                S0,
                $(#[lifecycle(tag = $tag, to($next), back(S0))] $state,)+
                #[lifecycle(tag = 63, terminal)]
                S63,
            }
        };
    }
    chain! {
        1 S1 S2  2 S2 S3  3 S3 S4  4 S4 S5  5 S5 S6  6 S6 S7  7 S7 S8
        8 S8 S9  9 S9 S10  10 S10 S11  11 S11 S12  12 S12 S13  13 S13 S14  14 S14 S15
        15 S15 S16  16 S16 S17  17 S17 S18  18 S18 S19  19 S19 S20  20 S20 S21  21 S21 S22
        22 S22 S23  23 S23 S24  24 S24 S25  25 S25 S26  26 S26 S27  27 S27 S28  28 S28 S29
        29 S29 S30  30 S30 S31  31 S31 S32  32 S32 S33  33 S33 S34  34 S34 S35  35 S35 S36
        36 S36 S37  37 S37 S38  38 S38 S39  39 S39 S40  40 S40 S41  41 S41 S42  42 S42 S43
        43 S43 S44  44 S44 S45  45 S45 S46  46 S46 S47  47 S47 S48  48 S48 S49  49 S49 S50
        50 S50 S51  51 S51 S52  52 S52 S53  53 S53 S54  54 S54 S55  55 S55 S56  56 S56 S57
        57 S57 S58  58 S58 S59  59 S59 S60  60 S60 S61  61 S61 S62  62 S62 S63
    }
    assert_eq!(Chain::S63.predecessors().count(), 63);
    assert_eq!(Chain::S62.predecessors().count(), 62);
    assert!(Chain::S62.can_move_to(Chain::S63) && !Chain::S61.can_move_to(Chain::S63));
    assert!(Chain::S63.is_terminal());
    assert_eq!(Chain::from_tag(64), None);
}
