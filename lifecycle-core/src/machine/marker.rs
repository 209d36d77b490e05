//! States as types, so that the compiler can check a move.

use serde::{Serialize, de::DeserializeOwned};

use super::States;
use crate::value::Schema;

/// One state as a type: the `Running` of `Operation<Export, Running>`.
///
/// `#[derive(States)]` makes one for each variant, in a module named after the enum:
/// `review::Draft` for `Review::Draft`. Never implement it by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a state's marker type",
    note = "markers are in a module named after the enum: `review::Draft` for `Review::Draft`"
)]
pub trait Marker: 'static {
    /// The enum that this state belongs to.
    type State: States;
    /// What an operation carries into this state; `()` if nothing.
    type Data: Serialize + DeserializeOwned;

    #[doc(hidden)]
    const TAG: u8;
    #[doc(hidden)]
    const DATA: Option<Schema<Self::Data>>;
    #[doc(hidden)]
    const IS_CANCELING: bool = false;
}

/// Says that an own machine declares an edge from this state to `Target`. Only the derive
/// implements it.
#[diagnostic::on_unimplemented(
    message = "an operation in `{Self}` cannot move to `{Target}`",
    label = "no edge leads there from `{Self}`",
    note = "go through the states in between, or declare the edge with `to`, `back` or `retry`"
)]
pub trait MovesTo<Target>: Marker {}
