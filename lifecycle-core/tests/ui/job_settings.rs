use lifecycle_core::{Lifecycle, States};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
struct NoKind;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(knid = "export")]
struct Misspelt;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "", owner = "night\nshift")]
struct BadLabels;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "a-kind-of-one-hundred-and-twenty-nine-bytes------------------------------------------------------------------------------------->")]
struct LongKind;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = export, kind = "export", version = 0, codec = "json", shape_check = no)]
#[lifecycle(guard = "allow", max_retries = -1, budget = 1.5, speculative = true, crate = "core")]
#[lifecycle(output, checkpoint(version = 2), edits(ty = u8, verison = 2), owner = 7)]
struct Malformed;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
#[lifecycle(deadlines(queued = 10, parked = 1.5h, cancel = 2w, reconcile = 999999999999999d))]
struct BadDeadlines;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", migrate_from = NoKind, deadlines = 30s)]
#[lifecycle(output(ty = u64, version = 2, migrate_from(u16, u32)), edits(ty = u8, migrate_from()))]
struct BadMigrations;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
enum Misplaced {
    #[lifecycle(tag = 0)]
    Table(#[lifecycle(version = 2)] String),
}

#[derive(States)]
enum Door {
    #[lifecycle(tag = 0, initial, to(Shut))]
    Open,
    #[lifecycle(tag = 1, terminal)]
    Shut,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "door", states = Door, output = u8, checkpoint = u8, edits = u8, speculative)]
#[lifecycle(takeover, budget = 1, owner = "porter", deadlines(silence = 1s))]
struct NotStandard;

#[derive(Lifecycle)]
#[lifecycle(kind = "bits")]
union Bits {
    byte: u8,
}

fn uses<J: lifecycle_core::Standard>() {}

// Code that uses a faulty job gets no errors of its own.
fn main() {
    uses::<NoKind>();
    uses::<Misspelt>();
    uses::<Malformed>();
    uses::<BadMigrations>();
}
