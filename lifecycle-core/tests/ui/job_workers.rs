use lifecycle_core::{Failure, Lifecycle, States};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "fetch", backoff = 1s, error, deadlines(running = 5, total = 1w))]
struct Malformed;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "fetch", backoff(initial = 1s))]
struct NoCap;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "fetch", backoff(initial = 0s, max = 1h))]
struct NeverGrows;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "fetch", backoff(initial = 2h, max = 1h))]
struct Backwards;

#[derive(States)]
enum Door {
    #[lifecycle(tag = 0, initial, to(Shut))]
    Open,
    #[lifecycle(tag = 1, terminal)]
    Shut,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "door", states = Door, error = u8, backoff(initial = 1s, max = 1h))]
struct NotStandard;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "fetch", error = u16)]
struct Fetch;

fn main() {
    let _ = Fetch.accept("fetch-1", "api").unwrap().release("worker-1");
    let _: Failure<<Fetch as lifecycle_core::Standard>::JobError> = Failure::new("gone").error("410");
    let fetches = lifecycle_core::Tracker::<Fetch, _>::new(lifecycle_core::MemoryStore::new());
    let mut registry = lifecycle_core::Registry::new();
    registry.add(&fetches).unwrap().deliver(Default::default(), async |_, _| Ok(()));
}
