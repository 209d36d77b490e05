//! A small store that never changes, and questions whose whole answers are worked out beforehand.

use std::time::Duration;

use lifecycle_core::{
    By, Error, Lifecycle, ManualClock, MemoryStore, Operation, Pause, PauseReason, Search, State,
    States, Timestamp, Tracker, block_on,
};
use lifecycle_fuzz::{
    jobs::{Export, Tree},
    script::START,
};
use postcard::to_allocvec;

/// An operation's time, as it is stored, and its id.
pub type Place = (u64, String);

pub struct World {
    pub exports: Tracker<Export, MemoryStore>,
    pub questions: Vec<Question>,
}

pub enum Question {
    Search(Searching),
    Watch(Watching),
}

pub struct Searching {
    pub search: Search,
    pub scope: Vec<u8>,
    pub is_newest: bool,
    /// All that it finds, in order.
    pub places: Vec<Place>,
}

pub struct Watching {
    pub id: String,
    pub scope: Vec<u8>,
}

impl Question {
    /// What its cursors are sealed for.
    pub fn scope(&self) -> &[u8] {
        let (Self::Search(Searching { scope, .. }) | Self::Watch(Watching { scope, .. })) = self;
        scope
    }
}

/// What a search's scope says beside its conditions.
#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Oldest,
    Newest,
    Ready,
    Overdue,
}

const NOW: Timestamp = Timestamp::from_unix_micros(START.unix_micros() + 3_600_000_000);

impl World {
    pub fn new() -> Self {
        let ops: Vec<_> = (0..20).map(|number| operation(number).unwrap()).collect();
        let exports = Tracker::new(MemoryStore::new()).with_clock(ManualClock::new(NOW));
        for op in &ops {
            block_on(exports.insert(op.clone())).unwrap();
        }
        let searches = searches(&ops).map(Question::Search);
        let watches = ops[..5].iter().map(watching).map(Question::Watch);
        Self { exports, questions: searches.into_iter().chain(watches).collect() }
    }
}

/// Times are shared, and ids are prefixes of each other, so that every tie has to be broken.
fn operation(number: usize) -> Result<Operation<Export>, Error> {
    let id = ["a", "B", "é", "a/ b", "~"][number % 5].repeat(number / 5 + 1);
    let created = [START, Timestamp::MIN, START + Duration::from_micros(1)][number % 3];
    let by = By::new("api").at(created);
    let mut op = Export(Tree::Leaf).accept(id, &by)?.erase();
    op.link("tenant", ["acme", "other"][number % 2], &by)?;
    match number % 5 {
        // A later move, so that the order of readiness is not that of creation.
        0 => op.enqueue(by.at(NOW - Duration::from_mins(2 * number as u64))).map(drop)?,
        1 => op.pause(Pause::approval(), &by).map(drop)?,
        2 => op.cancel(&by).map(drop)?,
        3 => op.start(&by).map(drop)?,
        _ => {}
    }
    if number == 3 {
        // More than one update of a watch holds.
        (0..260)
            .try_for_each(|note| op.annotate(note.to_string(), By::new("api").at(NOW)).map(drop))?;
    }
    Ok(op)
}

fn stored(time: Timestamp) -> u64 {
    time.unix_micros().abs_diff(Timestamp::MIN.unix_micros())
}

fn is_of_acme(op: &Operation<Export>) -> bool {
    op.reference("tenant") == Some("acme")
}

fn searches(ops: &[Operation<Export>]) -> [Searching; 9] {
    let searching = |search,
                     sort,
                     conditions: &[Vec<u8>],
                     finds: fn(&Operation<Export>) -> bool| {
        let is_newest = sort == Sort::Newest;
        let time = if sort == Sort::Ready { Operation::changed_at } else { Operation::created_at };
        let found = ops.iter().filter(|op| finds(op));
        let mut places: Vec<Place> = found.map(|op| (stored(time(op)), op.id().into())).collect();
        places.sort_by(|a, b| if is_newest { b.cmp(a) } else { a.cmp(b) });
        let scope =
            (Export::KIND, conditions, is_newest, sort == Sort::Ready, sort == Sort::Overdue);
        Searching { search, scope: to_allocvec(&scope).unwrap(), is_newest, places }
    };
    let open = to_allocvec(&(0_u8, &[0_u8, 1, 2, 3, 7][..])).unwrap();
    let canceled = vec![0, 1, State::Canceled.tag()];
    let for_a_person = vec![2, 0];
    let of_acme = to_allocvec(&(3_u8, "tenant", "acme")).unwrap();
    let recent = to_allocvec(&(5_u8, stored(START), stored(Timestamp::MAX))).unwrap();
    [
        searching(Search::oldest(), Sort::Oldest, &[], |_| true),
        searching(Search::newest(), Sort::Newest, &[], |_| true),
        searching(Search::newest().created(START..), Sort::Newest, &[recent], |op| {
            op.created_at() >= START
        }),
        searching(
            Search::newest().open().reference("tenant", "acme"),
            Sort::Newest,
            &[open.clone(), of_acme],
            |op| !op.has_ended() && is_of_acme(op),
        ),
        searching(
            Search::oldest().paused_for(PauseReason::HumanInput),
            Sort::Oldest,
            &[for_a_person],
            |op| op.pending_pause().is_some(),
        ),
        searching(Search::oldest().open(), Sort::Oldest, &[open], |op| !op.has_ended()),
        searching(Search::oldest().state(State::Canceled), Sort::Oldest, &[canceled], |op| {
            op.state() == State::Canceled
        }),
        searching(Search::ready(), Sort::Ready, &[], |op| {
            matches!(op.state(), State::Accepted | State::Queued)
        }),
        searching(Search::oldest().overdue(), Sort::Overdue, &[], |op| {
            op.overdue(NOW).next().is_some()
        }),
    ]
}

fn watching(op: &Operation<Export>) -> Watching {
    let scope = to_allocvec(&(Export::KIND, op.id(), stored(op.created_at()))).unwrap();
    Watching { id: op.id().into(), scope }
}
