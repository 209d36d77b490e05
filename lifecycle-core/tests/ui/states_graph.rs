use lifecycle_core::{States, types::MovesTo};

#[derive(States)]
enum UnknownTarget {
    #[lifecycle(tag = 0, initial, to(Dnoe))]
    Open,
    #[lifecycle(tag = 1, terminal)]
    Done,
}

#[derive(States)]
enum Repeats {
    #[lifecycle(tag = 0, initial, to(HttpError, HTTPError, Done), back(Done))]
    Open,
    #[lifecycle(tag = 1, terminal, alias = "Http-Error", alias = " ")]
    Done,
    #[lifecycle(tag = 1, terminal)]
    HttpError,
    #[lifecycle(tag = 3, terminal)]
    HTTPError,
}

#[derive(States)]
enum NoInitial {
    #[lifecycle(tag = 0, to(Done))]
    Open,
    #[lifecycle(tag = 1, terminal)]
    Done,
}

#[derive(States)]
enum TwoInitial {
    #[lifecycle(tag = 0, initial, to(Done), data = String)]
    Open,
    #[lifecycle(tag = 1, initial, to(Done))]
    Imported,
    #[lifecycle(tag = 2, terminal)]
    Done,
}

#[derive(States)]
enum BornEnded {
    #[lifecycle(tag = 0, initial, terminal)]
    Done,
}

#[derive(States)]
enum Tangled {
    #[lifecycle(tag = 0, initial, to(Working, Stuck, Spinning))]
    Open,
    #[lifecycle(tag = 1, to(Checking, Working))]
    Working,
    #[lifecycle(tag = 2, to(Working, Done))]
    Checking,
    #[lifecycle(tag = 3)]
    Stuck,
    #[lifecycle(tag = 4, retry(Spinning))]
    Spinning,
    #[lifecycle(tag = 5, terminal, to(Open), back(Working), retry(Checking))]
    Done,
    #[lifecycle(tag = 6, terminal)]
    Island,
}

fn moves<From: MovesTo<To>, To>() {}

// Code that uses a faulty machine gets no errors of its own.
fn main() {
    moves::<unknown_target::Open, unknown_target::Done>();
    let _ = NoInitial::initial().to_string().parse::<Tangled>();
}
