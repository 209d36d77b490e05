//! What the derives generate. Their error messages are pinned in lifecycle-core/tests/ui.

/// Declares a job that is nothing but its settings.
macro_rules! job {
    ($name:ident: $($settings:tt)+) => {
        #[derive(Lifecycle, Serialize, Deserialize)]
        #[lifecycle($($settings)+)]
        struct $name;
    };
}

mod hygiene;
mod introspection;
mod policy;
mod status_column;
mod values;

use lifecycle_core::States;

/// Tags are out of order and far apart, so that nothing can mistake one for a position.
#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Parcel {
    #[lifecycle(tag = 200, initial, to(InTransit, Lost))]
    Packed,
    #[lifecycle(tag = 7, to(AtDepot, Lost), retry(InTransit))]
    InTransit,
    #[lifecycle(tag = 255, to(Delivered), back(InTransit), alias = "held", alias = "On-Hold")]
    AtDepot,
    #[lifecycle(tag = 0, terminal)]
    Delivered,
    #[lifecycle(tag = 64, terminal, retry(Packed))]
    Lost,
}
