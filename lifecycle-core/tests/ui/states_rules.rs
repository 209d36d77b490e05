use lifecycle_core::States;

#[derive(States)]
enum TimeoutWithNoEdge {
    #[lifecycle(tag = 0, initial, to(Paid), after(30m, to = Expired))]
    Pending,
    #[lifecycle(tag = 1, to(Expired))]
    Paid,
    #[lifecycle(tag = 2, terminal)]
    Expired,
}

#[derive(States)]
enum TimesOnAnEnding {
    #[lifecycle(tag = 0, initial, to(Failed, Done))]
    Open,
    #[lifecycle(tag = 1, terminal, retry(Open), after(1h, to = Open))]
    Failed,
    #[lifecycle(tag = 2, terminal, overdue = 1h)]
    Done,
}

#[derive(States)]
enum TwoTimeouts {
    #[lifecycle(tag = 0, initial, to(Done), after(1h, to = Done), after(2h, to = Done))]
    Open,
    #[lifecycle(tag = 1, terminal)]
    Done,
}

#[derive(States)]
enum MalformedTimeouts {
    #[lifecycle(tag = 0, initial, to(Zero), after(30, to = Zero))]
    NoUnit,
    #[lifecycle(tag = 1, to(Nowhere), after(0s, to = Nowhere))]
    Zero,
    #[lifecycle(tag = 2, to(Misspelt), after(1h))]
    Nowhere,
    #[lifecycle(tag = 3, to(Done), after(1h, to = Dnoe))]
    Misspelt,
    #[lifecycle(tag = 4, terminal)]
    Done,
}

#[derive(States)]
#[lifecycle(rename_all = "SCREAMING_SNAKE_CASE")]
enum CollidingNames {
    #[lifecycle(tag = 0, initial, to(Paid), rename = "PAID")]
    Captured,
    #[lifecycle(tag = 1, terminal)]
    Paid,
}

#[derive(States)]
#[lifecycle(rename_all = "SHOUTING")]
enum BadNames {
    #[lifecycle(tag = 0, initial, to(Done), rename = "")]
    Open,
    #[lifecycle(tag = 1, terminal, rename = " done")]
    Done,
}

#[derive(States)]
enum LatestWithNoData {
    #[lifecycle(tag = 0, initial, to(Refunding), latest)]
    Open,
    #[lifecycle(tag = 1, to(Done), data(latest))]
    Refunding,
    #[lifecycle(tag = 2, terminal)]
    Done,
}

#[derive(States)]
enum MisplacedRoles {
    #[lifecycle(tag = 0, initial, to(Both, Dropped, Withdrawn), success)]
    Open,
    #[lifecycle(tag = 1, terminal, canceled)]
    Dropped,
    #[lifecycle(tag = 2, terminal, canceled)]
    Withdrawn,
    #[lifecycle(tag = 3, terminal, success, canceled)]
    Both,
}

fn main() {}
