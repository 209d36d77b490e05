//! The derives, documented here because their examples need this crate.

/// Makes a struct or an enum a job that an operation can track.
///
/// Only `kind`, the name that the job is stored under, is required. The type must also implement
/// serde's `Serialize` and `Deserialize`.
///
/// ```
/// use lifecycle_core::Lifecycle;
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Lifecycle, Serialize, Deserialize)]
/// #[lifecycle(kind = "export", output = String, max_retries = 3, deadlines(silence = 30s))]
/// struct Export {
///     dataset: String,
/// }
///
/// assert_eq!(Export::KIND, "export");
/// ```
///
/// | Setting | Meaning |
/// |---|---|
/// | `kind = "export"` | The stored name: 1 to 128 bytes, with no control characters. |
/// | `states = Review` | An own machine in place of the standard one. |
/// | `guard = path` | A `fn(&Command<'_, Self>) -> Result<(), BoxError>` that may refuse any command. |
/// | `max_retries = 3` | The most retry commands. 0 makes a failure final. |
/// | `recurring_ids` | An id may be used again once it is freed, so each operation gets idempotency keys of its own. |
/// | `outbox` | Each move is put in the store's outbox, in the commit that makes it, to be delivered at least once. |
/// | `announce_conflicts` | The outbox and a tracker's hook get conflicts as well as moves. |
/// | `version = 2` | The version that the job is written under; 1 by default. |
/// | `migrate_from(V1, V2)` | The types of earlier versions, oldest first, chained with `From`. |
/// | `codec = json` | JSON in place of postcard. It needs the `json` feature. |
/// | `shape_check = false` | Reads postcard values without checking that the type is unchanged. |
/// | `crate = ::path` | Where this crate is, if it has been renamed. |
///
/// The standard lifecycle has more:
///
/// | Setting | Meaning |
/// |---|---|
/// | `output = Type` | What a completed operation holds. |
/// | `checkpoint = Type` | The progress to resume from. |
/// | `edits = Type` | What an approval may change. |
/// | `error = Type` | What a failure may hold beside its reason. |
/// | `backoff(initial = 1s, max = 1h)` | Each retry waits twice as long as the last, up to `max`. |
/// | `speculative` | Attempts may race, and the first completion wins. |
/// | `takeover` | A claim may take over from a silent worker. |
/// | `budget = 1000` | The cap on spend across attempts. |
/// | `owner = "payments"` | Who reconciles an operation whose state is unknown. |
/// | `deadlines(queued = 10m, ..)` | Any of `queued`, `silence`, `parked`, `cancel`, `reconcile`, `running` and `total`, in `ms`, `s`, `m`, `h` or `d`. |
///
/// The four types default to `()` and take the job's `codec` and `shape_check`. The long form
/// gives one its own: `output(ty = Receipt, version = 2, migrate_from = ReceiptV1, codec = json)`.
/// The path of a constant can stand for a count or a deadline.
pub use lifecycle_derive::Lifecycle;
/// Makes an enum a state machine, and checks its graph at compile time.
///
/// It implements [`States`](trait@crate::States), `Display`, `FromStr`, `Serialize` and
/// `Deserialize`. It also declares a module named after the enum, with a
/// [`Marker`](crate::Marker) for each state: `review::Draft` for `Review::Draft`.
///
/// ```
/// use lifecycle_core::States;
///
/// #[derive(States, Debug, PartialEq)]
/// enum Review {
///     #[lifecycle(tag = 0, initial, to(InReview, Withdrawn))]
///     Draft,
///     #[lifecycle(tag = 1, to(Published, Withdrawn), back(Draft))]
///     InReview,
///     #[lifecycle(tag = 2, terminal, alias = "live")]
///     Published,
///     #[lifecycle(tag = 3, terminal)]
///     Withdrawn,
/// }
///
/// let mut status = Review::initial();
/// status.move_to(Review::InReview)?;
/// assert_eq!(status.to_string(), "in_review");
/// assert_eq!("live".parse::<Review>()?, Review::Published);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// | Setting on a variant | Meaning |
/// |---|---|
/// | `tag = 1` | The stored identity, from 0 to 255. Required; never give it to another state. |
/// | `initial` | Operations begin here. Exactly one state has it. |
/// | `terminal` | An ending. Only `retry` edges may leave it. |
/// | `to(A, B)` | Forward edges, which must form no cycle. |
/// | `back(A)` | Edges that return to an earlier state within an attempt. |
/// | `retry(A)` | Edges that open the next attempt. |
/// | `alias = "live"` | Another name to parse from. It may be repeated. |
/// | `data = Type` | What an operation carries into this state. The long form is `data(ty = Type, ..)`, with `version`, `migrate_from`, `codec` and `shape_check`, and `latest` to have newer news replace it. |
/// | `rename = "PAID"` | The name that is printed, serialized and put in columns. |
/// | `after(30m, to = A)` | A [sweep](crate::Operation::sweep) moves a stay that lasts this long along the edge to `A`. |
/// | `overdue = 2d` | A sweep flags a stay that lasts this long. |
/// | `success`, `canceled` | How this ending counts in a parent's [join](crate::Join). Any other is a failure. |
///
/// | Setting on the enum | Meaning |
/// |---|---|
/// | `strict = false` | Lets news take any ending from any open state. By default it must follow a path of edges, or it is a conflict. |
/// | `rename_all = "UPPERCASE"` | The case of every name, as in serde. The default is `snake_case`. |
/// | `crate = ::path` | Where this crate is, if it has been renamed. |
///
/// A machine has at most 64 states.
pub use lifecycle_derive::States;
