use lifecycle_core::States;

#[derive(States)]
#[lifecycle(kind = "review")]
enum Misspelt {
    #[lifecycle(tag = 0, inital, to(Done))]
    Open,
    #[lifecycle(tag = 1, termnial)]
    Done,
}

#[derive(States)]
enum Malformed {
    #[lifecycle(tag = 256, initial = true, to = Working)]
    Open,
    #[lifecycle(tag = 1, tag = 2, to(), alias = busy, data)]
    Working,
    #[lifecycle(to(Done), data(version = 2))]
    Untagged,
    #[lifecycle]
    Bare,
    #[lifecycle(tag = 5, terminal, data = serde_json::Value)]
    Done,
}

#[derive(States)]
enum WithFields {
    #[lifecycle(tag = 0, initial, to(Done))]
    Open { since: u64 },
    #[lifecycle(tag = 1, terminal)]
    Done(String),
}

#[derive(States)]
enum Generic<const N: usize> {
    #[lifecycle(tag = 0, initial, to(Done))]
    Open,
    #[lifecycle(tag = 1, terminal)]
    Done,
}

#[derive(States)]
struct NotAnEnum;

#[derive(States)]
enum Empty {}

mod serde_json {
    pub type Value = String;
}

fn uses<S: States>() {}

// Code that uses a faulty machine gets no errors of its own.
fn main() {
    uses::<Misspelt>();
    uses::<Malformed>();
    uses::<WithFields>();
    uses::<Generic<1>>();
    uses::<NotAnEnum>();
    uses::<Empty>();
}
