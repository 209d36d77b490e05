//! Operations that no damaged key names, and which must therefore work as they always do.

use std::{cell::Cell, time::Duration};

use lifecycle_core::{ErrorKind, Pause, Search, Setup, State, Timestamp, block_on};
use lifecycle_fuzz::{
    host::{
        page_through,
        program::{FAN_OUT, Program},
    },
    jobs::{Export, Tree},
    parts::find,
    script::{START, pick},
};

use crate::{World, database::Keys, mail::Mail};

/// Is in the id of each.
const MARK: &[u8] = b"bystander";
/// Is there before the input's events.
const EARLY: &str = "early-bystander";
/// Is created after them.
const LATE: &str = "late-bystander";

const HOUR: Duration = Duration::from_secs(60 * 60);

fn is_named_in(bytes: &[u8]) -> bool {
    find(bytes, MARK).is_some()
}

pub fn is_stranger_to(keys: &Keys) -> bool {
    !keys.iter().any(|(key, value)| is_named_in(key) || is_named_in(value))
}

/// A kind's sort of machine is every one of its operations' own.
pub fn may_need(key: &[u8]) -> bool {
    is_named_in(key) || key.ends_with(b"\0k")
}

/// A job that waits for a person, whom no errand can stand in for.
pub struct Bystander;

/// `None` if the database says that a kind is another sort of machine's, which rightly stops all.
pub fn arrive(world: &World) -> Option<Bystander> {
    let exports = world.host.exports();
    let created = block_on(exports.create(EARLY, &Export(Tree::Leaf), "api"));
    if created.is_err_and(|error| error.kind() == ErrorKind::WrongKind) {
        return None;
    }
    let park = exports.update(EARLY, |op| {
        op.start("worker-1")?;
        op.pause(Pause::approval(), "worker-1")
    });
    block_on(park).unwrap();
    Some(Bystander)
}

impl Bystander {
    pub fn check(self, world: &World, trial: u8) {
        let early = block_on(world.host.exports().get_with_history(EARLY)).unwrap();
        assert_eq!(early.state(), State::AwaitingApproval);
        world.host.clock().set(START + HOUR);
        pick(&[is_found, is_swept, is_worked, is_purged, is_delivered], trial)(world);
    }
}

fn create(world: &World) {
    let setup = Setup::new().reference("seat", LATE);
    block_on(world.host.exports().create_with(LATE, &Export(Tree::Leaf), setup, "api")).unwrap();
}

fn state(world: &World) -> State {
    block_on(world.host.exports().get(LATE)).unwrap().state()
}

fn is_found(world: &World) {
    create(world);
    let exports = world.host.exports();
    for search in [Search::newest(), Search::oldest().open(), Search::ready()] {
        assert!(page_through(exports, &search, 2).unwrap().contains(&LATE.into()), "{search:?}");
    }
    assert_eq!(block_on(exports.find("seat", LATE)).unwrap().id(), LATE);
    assert!(block_on(exports.health()).unwrap().count(State::Accepted) > 0);
}

fn is_swept(world: &World) {
    create(world);
    block_on(world.host.exports().claim(LATE, "worker-1")).unwrap();
    world.host.clock().advance(HOUR);
    let _ = block_on(world.host.exports().sweep("sweeper")).unwrap();
    assert_eq!(state(world), State::Unknown);
}

/// One pass is for the job, one for its child, and one for the job again.
fn is_worked(world: &World) {
    create(world);
    for _ in 0..3 {
        world.host.pass(Program([FAN_OUT, 0]));
    }
    assert_eq!(state(world), State::Completed);
}

fn is_purged(world: &World) {
    create(world);
    let exports = world.host.exports();
    block_on(exports.update(LATE, |op| op.cancel("api"))).unwrap();
    let _ = block_on(exports.purge_ended(Timestamp::MAX)).unwrap();
    block_on(exports.drop_tombstones(Timestamp::MAX)).unwrap();
    assert!(!world.database.has_key(|key| find(key, LATE.as_bytes()).is_some()));
}

fn is_delivered(world: &World) {
    let mails = &world.post.mails;
    match block_on(mails.create(LATE, &Mail, "api")) {
        Err(error) if error.kind() == ErrorKind::WrongKind => return,
        created => created.unwrap(),
    };
    let sent = Cell::new(0);
    let send = async |id: String, _| {
        sent.set(sent.get() + u32::from(id == LATE));
        Ok(())
    };
    // A message whose place another has too may wait for the next walk.
    for _ in 0..2 {
        let _ = block_on(mails.deliver(&send)).unwrap();
    }
    assert_eq!(sent.get(), 1);
}
