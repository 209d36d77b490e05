//! A parent, and children of two other job types.

use lifecycle_core::{
    Error, Join, Lifecycle, Outcome, Parent, Registry, Report, Snapshot, State, States, Tracker,
};
use serde::{Deserialize, Serialize};

use crate::sites::{AnyStore, Site};

pub const PARENT: &str = "export-1";

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", max_retries = 3, deadlines(silence = 1m))]
pub struct Export;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "file", max_retries = 3, deadlines(silence = 1h, parked = 1h))]
pub struct File;

#[derive(States, Clone, Copy, Debug, PartialEq)]
#[lifecycle(strict)]
pub enum Post {
    #[lifecycle(tag = 0, initial, to(Sent, Withdrawn))]
    Drafted,
    #[lifecycle(tag = 1, to(Delivered, Bounced), after(1d, to = Delivered))]
    Sent,
    #[lifecycle(tag = 2, terminal, success)]
    Delivered,
    #[lifecycle(tag = 3, terminal)]
    Bounced,
    #[lifecycle(tag = 4, terminal, canceled)]
    Withdrawn,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "mail", states = Post)]
pub struct Mail;

/// One host's trackers.
pub struct Kin {
    pub exports: Tracker<Export, AnyStore>,
    pub files: Tracker<File, AnyStore>,
    pub mails: Tracker<Mail, AnyStore>,
}

impl Kin {
    pub fn new(site: &Site) -> Self {
        let kin = Self { exports: site.tracker(), files: site.tracker(), mails: site.tracker() };
        let mut registry = Registry::new();
        registry.add(&kin.exports).unwrap();
        registry.add(&kin.files).unwrap();
        registry.add(&kin.mails).unwrap();
        kin
    }

    /// The parent has joined, and has these files.
    pub async fn joined(site: &Site, join: Join, files: &[&str]) -> Self {
        let kin = Self::new(site);
        kin.exports.create(PARENT, &Export, "api").await.unwrap();
        kin.join(join).await.unwrap();
        kin.add(files).await.unwrap();
        kin
    }

    pub async fn join(&self, join: Join) -> Result<Outcome, Error> {
        Ok(self.exports.update(PARENT, |op| op.join(join, "planner")).await?.into_value())
    }

    pub async fn expect(&self, total: u64) -> Result<Outcome, Error> {
        let told = self.exports.update(PARENT, |op| op.expect_children(total, "planner"));
        Ok(told.await?.into_value())
    }

    pub async fn add(&self, files: &[&str]) -> Result<(), Error> {
        let children = files.iter().map(|id| (id, File));
        self.files.create_children(&parent(), children, "planner").await.map(drop)
    }

    pub async fn report(&self, file: &str, state: State) {
        self.files.observe(file, Report::new(state, "provider")).await.unwrap();
    }

    /// Gives the export `above` a child that is an export too, has joined, and has these files.
    pub async fn add_part(&self, above: &str, part: &str, join: Join, files: &[&str]) {
        let (above, files) = (Parent::new::<Export>(above), files.iter().map(|id| (id, File)));
        self.exports.create_child(&above, part, &Export, "planner").await.unwrap();
        self.exports.update(part, |op| op.join(join, "planner")).await.unwrap();
        self.files.create_children(&Parent::new::<Export>(part), files, "planner").await.unwrap();
    }

    pub async fn fail_for_good(&self, file: &str) {
        self.files.observe(file, Report::new(State::Failed, "provider").permanent()).await.unwrap();
    }

    pub async fn retry(&self) -> Result<(), Error> {
        self.exports.update(PARENT, |op| op.retry("operator")).await.map(drop)
    }

    pub async fn rerun(&self) -> Result<(), Error> {
        self.exports.update(PARENT, |op| op.rerun("operator")).await.map(drop)
    }

    pub async fn export(&self, id: &str) -> Snapshot<Export> {
        self.exports.get(id).await.unwrap()
    }

    pub async fn cancel(&self) {
        self.exports.update(PARENT, |op| op.request_cancel("user")).await.unwrap();
    }

    pub async fn parent(&self) -> Snapshot<Export> {
        self.exports.get(PARENT).await.unwrap()
    }

    pub async fn state(&self) -> State {
        self.parent().await.state()
    }

    pub async fn file(&self, id: &str) -> Snapshot<File> {
        self.files.get(id).await.unwrap()
    }

    pub async fn sweep(&self) {
        assert!(self.files.sweep("sweeper").await.unwrap().failures().is_empty());
        assert!(self.mails.sweep("sweeper").await.unwrap().failures().is_empty());
        assert!(self.exports.sweep("sweeper").await.unwrap().failures().is_empty());
    }
}

pub fn parent() -> Parent {
    Parent::new::<Export>(PARENT)
}
