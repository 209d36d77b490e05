//! A machine of the application's own, in a store.

use lifecycle_core::{ErrorKind, Lifecycle, Outcome, Report, Search, States, Tracker};
use serde::{Deserialize, Serialize};

use crate::rig::*;

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Review {
    #[lifecycle(tag = 0, initial, to(Submitted, Withdrawn))]
    Draft,
    #[lifecycle(tag = 200, to(Published, Withdrawn), back(Draft), data = String)]
    Submitted,
    #[lifecycle(tag = 2, terminal)]
    Published,
    #[lifecycle(tag = 3, terminal)]
    Withdrawn,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "article", outbox, states = Review)]
struct Article;

/// The next release: states renamed and reordered, with the same tags.
#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Editing {
    #[lifecycle(tag = 3, terminal)]
    Spiked,
    #[lifecycle(tag = 2, terminal)]
    Live,
    #[lifecycle(tag = 200, to(Live, Spiked), back(Writing), data = String)]
    WithEditor,
    #[lifecycle(tag = 0, initial, to(WithEditor, Spiked))]
    Writing,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "article", outbox, states = Editing)]
struct Story;

on_each_store!(it_is_stored_listed_announced_and_purged, renamed_states_are_found_by_their_tags);

async fn it_is_stored_listed_announced_and_purged(rig: Rig) {
    rig.create("a").await;
    let articles = Tracker::new(rig.store.clone());
    articles.create("a", &Article, "author").await.unwrap();
    let skip = articles.update("a", |op| op.move_to(Review::Published, "author")).await;
    assert_eq!(refusal(skip), ErrorKind::IllegalMove);
    articles.update("a", |op| op.to::<review::Submitted>("editor".into(), "author")).await.unwrap();

    let open = articles.search(&Search::oldest().open(), None, 9).await.unwrap().into_parts().0;
    assert_eq!(open[0].data::<review::Submitted>().unwrap().unwrap(), "editor");
    assert_eq!(
        articles.purge("a").await.unwrap_err().kind(),
        lifecycle_core::ErrorKind::IllegalMove
    );

    articles.observe("a", Report::new(Review::Published, "cms")).await.unwrap();
    let late = articles.observe("a", Report::new(Review::Draft, "cms")).await.unwrap();
    assert!(matches!(late.value(), Outcome::Stale(_)));
    assert_eq!(articles.count_by_state(&Search::oldest().ended()).await.unwrap().total(), 1);
    assert_eq!(delivered(&articles).await, ["a draft", "a submitted", "a published"]);

    articles.purge("a").await.unwrap();
    assert_eq!(delivered(&rig.exports).await, ["a accepted"]);
    assert_eq!(rig.get("a").await.version(), 1);
}

async fn renamed_states_are_found_by_their_tags(rig: Rig) {
    let report = Report::new(Review::Submitted, "cms");
    Tracker::new(rig.store.clone()).observe_or_create("a", &Article, report).await.unwrap();

    let stories = Tracker::<Story, _>::new(rig.store.clone());
    assert_eq!(
        stories.count_by_state(&Search::oldest().state(Editing::WithEditor)).await.unwrap().total(),
        1
    );
    stories.update("a", |op| op.move_to(Editing::Live, "editor")).await.unwrap();
    let history = stories.history("a", 0, 9).await.unwrap();
    let states: Vec<_> = history.iter().map(|entry| entry.state()).collect();
    assert_eq!(states, [Editing::Writing, Editing::WithEditor, Editing::Live]);
}
