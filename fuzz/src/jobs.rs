//! A standard job and two with their own machines, whose values use all of serde's data model.

use std::collections::BTreeMap;

use lifecycle_core::{Digest, Lifecycle, States, Timestamp};
use serde::{Deserialize, Serialize};

/// Recursive, so that an input chooses its own depth.
#[derive(Debug, Serialize, Deserialize)]
pub enum Tree {
    Leaf,
    Numbers(u8, i8, u16, i32, u64, i128, u128),
    Floats(f32, f64),
    Text { initial: char, text: String, flag: bool },
    Stamped(Timestamp, Digest),
    Maybe(Option<Box<Tree>>),
    List(Vec<Tree>),
    Map(BTreeMap<String, Tree>),
    Empty(Vec<Vec<()>>),
}

impl Tree {
    pub fn sample() -> Self {
        Self::List(vec![
            Self::Numbers(1, -2, 300, -4, 5, -6, 7),
            Self::Floats(0.5, -1e9),
            Self::Text { initial: 'é', text: "orders".into(), flag: true },
            Self::Stamped(Timestamp::MAX, Digest::from_bytes([7; 32])),
            Self::Map([("key".into(), Self::Maybe(Some(Box::new(Self::Leaf))))].into()),
            Self::Empty(vec![vec![(); 3]]),
        ])
    }
}

/// What only JSON can carry.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Loose {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Tree>,
    #[serde(flatten)]
    pub rest: BTreeMap<String, serde_json::Value>,
}

impl Loose {
    pub fn sample() -> Self {
        let rest = [("more".into(), serde_json::json!([1, -2.5, null, { "a": "\n" }]))].into();
        Self { tree: Some(Tree::Leaf), rest }
    }
}

#[derive(Debug, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", version = 2, migrate_from = Tree, max_retries = 5, budget = 1000)]
#[lifecycle(output = String, checkpoint(ty = Loose, codec = json), edits = u32)]
#[lifecycle(speculative, takeover, owner = "operators")]
#[lifecycle(error = Tree, backoff(initial = 1s, max = 1m))]
#[lifecycle(deadlines(
    queued = 10m, silence = 30s, parked = 1d, cancel = 1m, reconcile = 1h, running = 2h, total = 30d
))]
pub struct Export(pub Tree);

impl From<Tree> for Export {
    fn from(tree: Tree) -> Self {
        Self(tree)
    }
}

#[derive(Debug, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "article", states = Review, codec = json)]
pub struct Article(pub Loose);

#[derive(States)]
pub enum Review {
    #[lifecycle(tag = 0, initial, to(InReview, Withdrawn))]
    Draft,
    #[lifecycle(tag = 1, to(Published, Withdrawn), back(Draft))]
    #[lifecycle(data(ty = Tree, shape_check = false))]
    InReview,
    #[lifecycle(tag = 2, terminal, alias = "live")]
    Published,
    #[lifecycle(tag = 255, terminal, retry(Draft))]
    Withdrawn,
}

#[derive(Debug, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment, max_retries = 2)]
pub struct Order(pub Tree);

/// Its timeouts form a chain, a cycle and a retry, and no edge leads from `Captured` to `Voided`.
#[derive(States, Clone, Copy, Debug)]
pub enum Payment {
    #[lifecycle(tag = 0, initial, to(Authorized, Declined, Voided), after(1m, to = Declined))]
    Pending,
    #[lifecycle(tag = 1, to(Captured, Voided), after(1d, to = Voided), overdue = 10m, data = Tree)]
    Authorized,
    #[lifecycle(tag = 2, to(Disputed, Settled), after(2d, to = Disputed), overdue = 1h)]
    #[lifecycle(data(ty = u32, latest))]
    Captured,
    #[lifecycle(tag = 3, to(Voided), back(Captured), after(3000d, to = Captured))]
    Disputed,
    #[lifecycle(tag = 4, to(Voided), retry(Pending), after(1h, to = Pending))]
    Declined,
    #[lifecycle(tag = 5, terminal, success)]
    Settled,
    #[lifecycle(tag = 6, terminal, canceled)]
    Voided,
}
