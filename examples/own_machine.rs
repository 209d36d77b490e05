//! Two machines of an application's own: a review that commands drive, and a payment that a
//! provider reports on.

use lifecycle_core::{Error, Lifecycle, Operation, Report, States};
use serde::{Deserialize, Serialize};

#[derive(States)]
#[allow(clippy::enum_variant_names)]
enum Review {
    #[lifecycle(tag = 0, initial, to(InReview, Withdrawn))]
    Draft,
    #[lifecycle(tag = 1, to(Published, Withdrawn), back(Draft), data = Assignment)]
    InReview,
    #[lifecycle(tag = 2, terminal, alias = "live")]
    Published,
    #[lifecycle(tag = 3, terminal)]
    Withdrawn,
}

#[derive(Serialize, Deserialize)]
struct Assignment {
    desk: String,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "article", states = Review)]
struct Article {
    title: String,
}

/// A declined card is not the end: the customer may try another. So `Declined` is open.
#[derive(States)]
enum Payment {
    #[lifecycle(tag = 0, initial, to(Processing, Abandoned))]
    Created,
    #[lifecycle(tag = 1, to(Paid, Declined))]
    Processing,
    #[lifecycle(tag = 2, to(Abandoned), back(Processing))]
    Declined,
    #[lifecycle(tag = 3, terminal, alias = "succeeded")]
    Paid,
    #[lifecycle(tag = 4, terminal)]
    Abandoned,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "charge", states = Payment)]
struct Charge {
    cents: u64,
}

fn review_an_article() -> Result<(), Error> {
    let op = Article { title: "Tides".into() }.accept("article-7", "author")?;
    // op.to::<review::Published>((), "author") does not compile: no edge leads there from a draft.
    let op = op.to::<review::InReview>(Assignment { desk: "science".into() }, "author")?;
    let op = op.to::<review::Published>((), "reviewer")?;

    let mut op = Operation::<Article>::from_bytes(&op.to_bytes()?)?;
    for entry in op.history() {
        println!("{} {:<10} by {}", entry.number(), entry.state(), entry.actor());
    }
    if let Some(assignment) = op.data::<review::InReview>()? {
        println!("reviewed at the {} desk", assignment.desk);
    }
    if let Err(refusal) = op.move_to(Review::Withdrawn, "author") {
        println!("{refusal}");
    }
    Ok(())
}

fn follow_a_payment() -> Result<(), Error> {
    let mut op = Charge { cents: 1999 }.accept("charge-1", "checkout")?.erase();
    let webhooks = [(2, "declined"), (1, "processing"), (4, "succeeded"), (3, "processing")];
    for (sequence, state) in webhooks {
        let outcome = op.observe(Report::new(state.parse()?, "provider").sequence(sequence))?;
        println!("webhook {sequence}: {state:<10} -> {:<8} ({outcome})", op.state());
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    review_an_article()?;
    println!();
    follow_a_payment()?;
    println!("\n{}", Payment::MACHINE.mermaid());
    Ok(())
}
