//! The commands and their flags. The comments on them are the help text.

use std::num::NonZeroUsize;

use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use lifecycle_core::{Digest, PauseId};

use crate::{
    filter::Filter,
    offers::{Fact, Settlement},
};

/// A command such as `health`, `show`, `approve` or `settle`, for [`Console::run`](crate::Console::run).
///
/// It is a [`clap::Subcommand`], so it can be all of a program's commands, or be flattened among them.
///
/// ```
/// use clap::Parser;
///
/// #[derive(Parser)]
/// struct Arguments {
///     #[command(subcommand)]
///     command: lifecycle_console::Command,
/// }
///
/// assert!(Arguments::try_parse_from(["ops", "list", "--state", "failed", "--json"]).is_ok());
/// ```
#[derive(Clone, Debug)]
pub struct Command(pub(super) Box<Verb>);

#[derive(Subcommand, Clone, Debug)]
pub enum Verb {
    /// Count each job type's operations, and list what needs attention
    Health(Common),
    /// List operations, newest first
    List(List),
    /// Show one operation and its history
    Show(Show),
    /// Approve what an operation is waiting for
    Approve(Decide),
    /// Refuse what an operation is waiting for
    Refuse(Decide),
    /// Cancel operations, with their children
    Cancel {
        /// End them at once, without waiting for their workers to stop
        #[arg(long)]
        now: bool,
        #[command(flatten)]
        selection: Selection,
    },
    /// Queue failed operations again, if they have a retry left
    Retry(Selection),
    /// Give failed or canceled operations another go, with fresh retries
    Rerun(Selection),
    /// End the wait of operations that are queued for later
    RunNow(Selection),
    /// Say how an effect in doubt went, and let the work go on
    Settle(Settle),
    /// Ask the other system now, with the registry's probe or refresh
    Probe(Probe),
    /// Say what became of unknown operations
    Reconcile {
        /// What you found
        #[arg(long = "as")]
        fact: Fact,
        #[command(flatten)]
        selection: Selection,
    },
    /// Record that an effect whose undo is owed was undone by hand
    Undone(Undone),
    /// Tell parents that they have all their children
    CloseJoin(Selection),
    /// Count from now the deadlines that a fast clock has set
    Redate(Selection),
    /// Close conflicts in which the record is right
    Dismiss(Selection),
    /// Return a message that was set aside to the outbox
    PutBack(Dispose),
    /// Delete a message that was set aside
    Discard(Dispose),
    /// Correct the state on record, whatever the machine's edges say
    Amend {
        /// The state that is true
        #[arg(long, value_name = "STATE")]
        to: String,
        #[command(flatten)]
        selection: Selection,
    },
}

#[derive(Args, Clone, Debug)]
pub struct Common {
    /// Only this job type
    #[arg(long)]
    pub kind: Option<String>,
    /// Print a line of JSON for each result
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Clone, Debug)]
pub struct List {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub filter: Filter,
    /// The most to list of each job type
    #[arg(long, default_value = "50")]
    pub limit: NonZeroUsize,
    /// Go on from where an earlier list stopped
    #[arg(long, value_name = "CURSOR", allow_hyphen_values = true)]
    pub after: Option<String>,
}

#[derive(Args, Clone, Debug)]
pub struct Show {
    /// The operation's id
    pub id: String,
    #[command(flatten)]
    pub common: Common,
    /// The most entries to show, from the end of its history
    #[arg(long, default_value = "200")]
    pub last: NonZeroUsize,
}

#[derive(Args, Clone, Debug)]
pub struct Signature {
    /// Who is making the change
    #[arg(long)]
    pub actor: String,
    /// Why, for the history
    #[arg(long)]
    pub reason: String,
    /// Do not ask first
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args, Clone, Debug)]
pub struct Decide {
    /// The operation's id
    pub id: String,
    #[command(flatten)]
    pub signature: Signature,
    /// The pause that `show` printed. Without it, you are shown what is pending and asked
    #[arg(long)]
    pub pause: Option<PauseId>,
    /// The digest that `show` printed, if there was one
    #[arg(long, requires = "pause")]
    pub digest: Option<Digest>,
    /// The question that `show` printed, if there was one
    #[arg(long)]
    pub question: Option<String>,
    /// The answer, or what to approve in place of the proposal: text as it is, and anything else as JSON
    #[arg(long, allow_hyphen_values = true)]
    pub value: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args, Clone, Debug)]
pub struct Settle {
    /// The operation's id
    pub id: String,
    /// The effect's name
    #[arg(long)]
    pub effect: String,
    /// How it went
    #[arg(long = "as")]
    pub settlement: Settlement,
    /// Its result, if it happened: text as it is, and anything else as JSON
    #[arg(long, allow_hyphen_values = true)]
    pub value: Option<String>,
    #[command(flatten)]
    pub signature: Signature,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args, Clone, Debug)]
pub struct Probe {
    /// The operation's id
    pub id: String,
    /// Who is asking
    #[arg(long)]
    pub actor: String,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args, Clone, Debug)]
pub struct Undone {
    /// The operation's id
    pub id: String,
    /// The effect's name
    #[arg(long)]
    pub effect: String,
    #[command(flatten)]
    pub signature: Signature,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args, Clone, Debug)]
pub struct Dispose {
    /// The operation's id
    pub id: String,
    /// The number of the entry that the message is about, as `show` printed it
    #[arg(long)]
    pub entry: u64,
    #[command(flatten)]
    pub signature: Signature,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args, Clone, Debug)]
pub struct Selection {
    /// The operations' ids. Without any, the filters choose
    #[arg(conflicts_with = "Filter")]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub signature: Signature,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub filter: Filter,
}

impl Verb {
    pub fn common(&self) -> &Common {
        match self {
            Self::Health(common)
            | Self::List(List { common, .. })
            | Self::Show(Show { common, .. })
            | Self::Settle(Settle { common, .. })
            | Self::Probe(Probe { common, .. })
            | Self::Undone(Undone { common, .. })
            | Self::PutBack(Dispose { common, .. })
            | Self::Discard(Dispose { common, .. }) => common,
            Self::Approve(decide) | Self::Refuse(decide) => &decide.common,
            Self::Cancel { selection, .. }
            | Self::RunNow(selection)
            | Self::Reconcile { selection, .. }
            | Self::CloseJoin(selection)
            | Self::Redate(selection)
            | Self::Dismiss(selection)
            | Self::Retry(selection)
            | Self::Rerun(selection)
            | Self::Amend { selection, .. } => &selection.common,
        }
    }

    pub fn only_reads(&self) -> bool {
        matches!(self, Self::Health(_) | Self::List(_) | Self::Show(_))
    }
}

// Written out so that the verbs and their flags stay private, and can grow.
impl FromArgMatches for Command {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Verb::from_arg_matches(matches).map(Box::new).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}

impl Subcommand for Command {
    fn augment_subcommands(command: clap::Command) -> clap::Command {
        Verb::augment_subcommands(command)
    }

    fn augment_subcommands_for_update(command: clap::Command) -> clap::Command {
        Verb::augment_subcommands_for_update(command)
    }

    fn has_subcommand(name: &str) -> bool {
        Verb::has_subcommand(name)
    }
}
