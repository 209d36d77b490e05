//! What the shortest program gets, with no setting that it could have forgotten.

pub mod asking;
pub mod money;
pub mod people;
pub mod retries;
pub mod silence;

use lifecycle_core::{Reply, Standard, Stop, Work, block_on, health::Obstacle, store::FullStore};
use std::sync::Arc;

use crate::place::{ID, Stored};

type Given<'t, J> = Work<'t, J, Arc<dyn FullStore>>;

/// Makes one delivery.
fn deliver<J: Standard>(
    place: &Stored,
    function: impl AsyncFnOnce(Given<'_, J>) -> Result<J::Output, Stop<J>>,
) -> Reply {
    block_on(place.tracker::<J>().run(ID, "worker", |work| function(work)))
}

/// Why health lists the operation as stranded, if it does.
fn obstacle<J: Standard>(place: &Stored) -> Option<Obstacle> {
    let health = block_on(place.tracker::<J>().health()).unwrap();
    let listed = health.stranded().items().first()?;
    assert!(health.to_string().contains(listed.way_out()), "{health}");
    Some(listed.obstacle())
}
