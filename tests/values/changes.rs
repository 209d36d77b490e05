//! A value is stored, its type changes, and it is read: it is the same value, or an error.

use std::collections::{BTreeMap, HashMap};

use lifecycle_core::{ErrorKind, Lifecycle};
use serde::{Deserialize, Serialize};

use crate::support::{Data, Json, Plain, assert_error, load, reread, store, types};

#[track_caller]
fn assert_noticed<New: Data>(old: impl Data) {
    assert_error(reread::<New>(old), ErrorKind::TypeChanged, "raise the version");
}

types! {
    enum Status { Failed, Completed }
    struct Transfer { from: u32, to: u32 }
}

#[test]
fn an_inserted_variant_is_noticed() {
    types! { enum Inserted { Pending, Failed, Completed } }
    assert_noticed::<Inserted>(Status::Failed);
    assert_noticed::<Inserted>(Status::Completed);
}

#[test]
fn reordered_variants_are_noticed_when_the_value_holds_both() {
    types! { enum Reordered { Completed, Failed } }
    assert_noticed::<Vec<Reordered>>(vec![Status::Failed, Status::Completed]);
    assert_noticed::<Vec<Reordered>>(vec![Status::Failed, Status::Failed]);
    assert_noticed::<(Reordered, Reordered)>((Status::Failed, Status::Completed));
    assert_noticed::<Option<Reordered>>(Some(Status::Failed));
    let by_status = BTreeMap::from([(Status::Failed, 1), (Status::Completed, 2)]);
    assert_noticed::<BTreeMap<Reordered, i32>>(by_status);
}

#[test]
fn swapped_renamed_added_and_removed_fields_are_noticed() {
    types! {
        struct Swapped { to: u32, from: u32 }
        struct Renamed { from: u32, fee: u32 }
        struct Added { from: u32, to: u32, fee: u32 }
        struct Removed { from: u32 }
    }
    let transfer = Transfer { from: 1, to: 2 };
    assert_noticed::<Swapped>(transfer.clone());
    assert_noticed::<Renamed>(transfer.clone());
    assert_noticed::<Added>(transfer.clone());
    assert_noticed::<Removed>(transfer.clone());
    assert_noticed::<(u32, u32)>(transfer.clone());
    assert_noticed::<Vec<Swapped>>(vec![transfer; 2]);
}

#[test]
fn types_that_share_their_bytes_are_told_apart() {
    assert_noticed::<i32>(2_u32);
    assert_noticed::<u16>(2_u8);
    assert_noticed::<i8>(2_u8);
    assert_noticed::<bool>(1_u8);
    assert_noticed::<[u8; 4]>(1.5_f32);
    assert_noticed::<Option<u32>>(false);
    assert_noticed::<Vec<u32>>(Some(7_u32));
    assert_noticed::<Option<u32>>((true, 7_u32));
    assert_noticed::<Vec<u8>>("abc".to_owned());
    assert_noticed::<String>(Vec::<u32>::new());
    assert_noticed::<(i32, u32)>((2_u32, 2_i32));
    assert_noticed::<(u8, (u8, u8))>(((1_u8, 2_u8), 3_u8));
    assert_noticed::<BTreeMap<i32, u32>>(BTreeMap::from([(2_u32, 2_i32)]));
    assert_noticed::<Vec<(u32, u32)>>(BTreeMap::from([(1_u32, 2_u32)]));
}

#[test]
fn a_change_is_noticed_among_many_paths() {
    let many = [[1_u8; 32]; 8];
    assert_noticed::<([[u8; 32]; 8], i8)>((many, 1_u8));
    let rows = vec![many; 3];
    assert_eq!(reread::<Vec<[[u8; 32]; 8]>>(rows.clone()).unwrap(), rows);
}

#[test]
fn a_renamed_type_an_appended_variant_and_wider_integers_read_the_same() {
    types! {
        struct Before { status: Status, rows: u32, offset: i16, owner: u32 }
        struct After { status: Appended, rows: u64, offset: i64, owner: UserId }
        enum Appended { Failed, Completed, Archived }
        struct UserId(u32);
    }
    let before = Before { status: Status::Completed, rows: u32::MAX, offset: -300, owner: 7 };
    let rows = u32::MAX.into();
    let after = After { status: Appended::Completed, rows, offset: -300, owner: UserId(7) };
    assert_eq!(reread::<After>(before).unwrap(), after);
}

#[test]
fn a_narrower_integer_reads_only_what_fits() {
    assert_eq!(reread::<u16>(65_535_u64).unwrap(), 65_535);
    assert_noticed::<u16>(65_536_u64);
}

#[test]
fn the_order_of_a_map_does_not_count() {
    let status = |n: u32| n.is_multiple_of(3).then_some(Status::Failed);
    let unordered: HashMap<_, _> = (0..100).map(|n| (n, status(n))).collect();
    let ordered: BTreeMap<_, _> = unordered.clone().into_iter().collect();
    assert_eq!(reread::<BTreeMap<u32, Option<Status>>>(unordered).unwrap(), ordered);
}

#[test]
fn a_new_alias_changes_nothing() {
    types! { struct Aliased { #[serde(alias = "debit")] from: u32, to: u32 } }
    assert_eq!(reread::<Aliased>(Transfer { from: 1, to: 2 }).unwrap(), Aliased { from: 1, to: 2 });
}

#[test]
fn the_check_can_be_turned_off_and_on_again() {
    #[derive(Lifecycle, Serialize, Deserialize, Clone, Debug)]
    #[lifecycle(kind = "job", shape_check = false)]
    struct Unchecked {
        debit: u32,
        credit: u32,
    }
    let renamed: Unchecked = load(&store(Plain(Transfer { from: 1, to: 2 })).unwrap()).unwrap();
    assert_eq!((renamed.debit, renamed.credit), (1, 2));

    types! { struct Checked { debit: u32, credit: u32 } }
    let bytes = store(renamed).unwrap();
    assert_eq!(load::<Plain<Checked>>(&bytes).unwrap().0, Checked { debit: 1, credit: 2 });
    assert_error(load::<Plain<Transfer>>(&bytes), ErrorKind::TypeChanged, "raise the version");

    let longer = store(Plain((1_u32, 2_u32, 3_u32))).unwrap();
    assert_error(load::<Unchecked>(&longer), ErrorKind::TypeChanged, "left unread");
}

#[test]
fn a_change_of_codec_keeps_old_values_readable() {
    let transfer = Transfer { from: 1, to: 2 };
    let postcard = store(Plain(transfer.clone())).unwrap();
    let json = store(Json(transfer.clone())).unwrap();
    assert_eq!(load::<Json<Transfer>>(&postcard).unwrap().0, transfer);
    assert_eq!(load::<Plain<Transfer>>(&json).unwrap().0, transfer);

    types! { struct Swapped { to: u32, from: u32 } }
    assert_error(load::<Json<Swapped>>(&postcard), ErrorKind::TypeChanged, "raise the version");
}

#[test]
fn json_honours_defaults_and_aliases() {
    types! {
        struct Grown { #[serde(default)] fee: u32, to: u64, #[serde(alias = "from")] debit: u32 }
        struct Required { from: u32, to: u32, fee: u32 }
    }
    let bytes = store(Json(Transfer { from: 1, to: 2 })).unwrap();
    assert_eq!(load::<Json<Grown>>(&bytes).unwrap().0, Grown { fee: 0, to: 2, debit: 1 });
    assert_error(load::<Json<Required>>(&bytes), ErrorKind::TypeChanged, "missing field `fee`");
}
