//! What an earlier release stored is in every index that a search reads.

use lifecycle_core::{Error, Lifecycle, Search, Standard, State, Tracker, store::Query};

async fn assert_found<J: Lifecycle>(
    tracker: &Tracker<J, impl Query>,
    id: &str,
    searches: impl IntoIterator<Item = Search<J::State>>,
) -> Result<(), Error> {
    for search in searches {
        let page = tracker.search(&search, None, 99).await?;
        assert!(page.operations().iter().any(|op| op.id() == id), "{id}: {search:?}");
        let count = tracker.count_by_state(&search).await?.total();
        assert_eq!(count, page.operations().len() as u64, "{search:?}");
    }
    Ok(())
}

/// Looks for each operation by each thing that is true of it. A parent is of the same job type.
pub async fn find_each<J: Standard>(tracker: &Tracker<J, impl Query>) -> Result<(), Error> {
    let all = tracker.search(&Search::oldest(), None, 99).await?;
    assert!(!all.operations().is_empty());
    for op in all.operations() {
        // The time shows that the index has the operation in its right place.
        let at = || Search::newest().created(op.created_at()..=op.created_at());
        let mut searches = vec![at(), at().state(op.state())];
        searches.push(if op.has_ended() { at().ended() } else { at().open() });
        searches.extend(op.references().map(|(name, value)| at().reference(name, value)));
        searches.extend(op.cause().map(|cause| at().cause(cause)));
        searches.extend(op.parent().map(|(_, id)| at().children_of::<J>(id)));
        let pause = op.pending_pause().filter(|_| op.state() == State::AwaitingApproval);
        searches.extend(pause.map(|pause| at().paused_for(pause.reason())));
        assert_found(tracker, op.id(), searches).await?;
    }
    Ok(())
}
