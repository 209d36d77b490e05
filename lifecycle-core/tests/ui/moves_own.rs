use lifecycle_core::{Lifecycle, Operation, States};
use serde::{Deserialize, Serialize};

#[derive(States)]
enum Review {
    #[lifecycle(tag = 0, initial, to(InReview))]
    Draft,
    #[lifecycle(tag = 1, to(Published), back(Draft), data = u32)]
    InReview,
    #[lifecycle(tag = 2, terminal)]
    Published,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "article", states = Review)]
struct Article;

fn skip_the_review(op: Operation<Article, review::Draft>) {
    let _ = op.to::<review::Published>((), "author");
}

fn leave_an_ending(op: Operation<Article, review::Published>) {
    let _ = op.to::<review::Draft>((), "author");
}

fn use_a_standard_verb(op: Operation<Article, review::Draft>) {
    let _ = op.start("author");
}

fn main() {}
