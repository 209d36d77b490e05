//! An operation as a field of the application's own struct.

use lifecycle_core::{Operation, markers};
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json, to_value};

use crate::support::{Grid, Order, completed_grid};

#[derive(Serialize, Deserialize)]
struct Invoice {
    work: Operation<Grid>,
    number: u32,
}

#[test]
fn it_comes_back_whole_from_json_and_from_postcard() {
    let invoice = Invoice { work: completed_grid(), number: 7 };
    let (bytes, packed) =
        (invoice.work.to_bytes().unwrap(), postcard::to_allocvec(&invoice).unwrap());
    let copies: [Invoice; 2] =
        [from_value(to_value(&invoice).unwrap()).unwrap(), postcard::from_bytes(&packed).unwrap()];
    for copy in copies {
        assert_eq!((copy.work.to_bytes().unwrap(), copy.number), (bytes.clone(), 7));
    }
    assert_eq!(packed.len(), bytes.len() + 2);
}

#[test]
fn another_state_another_kind_and_damage_are_refused() {
    let text = to_value(completed_grid()).unwrap();
    from_value::<Operation<Grid, markers::Completed>>(text.clone()).unwrap();
    for (error, cause) in [
        (from_value::<Operation<Grid, markers::Running>>(text.clone()).unwrap_err(), "completed"),
        (from_value::<Operation<Order>>(text.clone()).unwrap_err(), "grid"),
        (from_value::<Operation<Grid>>(json!("not base64!")).unwrap_err(), "base64"),
        (
            from_value::<Operation<Grid>>(json!(text.as_str().unwrap()[..24])).unwrap_err(),
            "corrupt",
        ),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
}
