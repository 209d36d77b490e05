use lifecycle_core::States;

#[derive(States)]
enum Upload {
    #[lifecycle(tag = 0, initial, to(Done))]
    Open,
    #[lifecycle(tag = 1, terminal, data(ty = String, codec = json))]
    Done,
}

fn main() {}
