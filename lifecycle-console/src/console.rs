//! The job types that a console shows, and how much of them.

use std::{fmt, sync::Arc, time::Duration};

use lifecycle_core::{
    __console::{AnyJobType, AnyOperation, job_types},
    BoxError, Error, Lifecycle, Registry, Snapshot,
};

use crate::problem::{Fault, Problem};

/// Describes an operation, or gives `None` if it is of another job type.
type Reveal = dyn Fn(&AnyOperation) -> Option<Result<String, BoxError>> + Send + Sync;

/// An operator's view of the job types in a [`Registry`], as [web pages](Self::router) or
/// [commands](Self::run).
///
/// It sweeps nothing and sends no outbox: that is the work of [`Registry::run`].
#[derive(Clone)]
pub struct Console {
    job_types: Arc<[AnyJobType]>,
    reveals: Vec<Arc<Reveal>>,
}

impl Console {
    /// A console for the job types that `registry` has now, so add them all first.
    pub fn new(registry: &Registry) -> Self {
        Self { job_types: job_types(registry).into(), reveals: Vec::new() }
    }

    /// Shows the text that `describe` returns for each operation of job type `J`, on the pages and
    /// in commands. Without this, no job, output or other value of yours is shown.
    ///
    /// ```
    /// # use lifecycle_console::Console;
    /// # use lifecycle_core::{Lifecycle, Registry, Snapshot};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "refund")]
    /// # struct Refund { cents: u64 }
    /// # let registry = Registry::new();
    /// let console = Console::new(&registry)
    ///     .reveal(|op: &Snapshot<Refund>| Ok(format!("{} cents", op.job()?.cents)));
    /// ```
    #[must_use]
    pub fn reveal<J: Lifecycle>(
        mut self,
        describe: impl Fn(&Snapshot<J>) -> Result<String, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.reveals.push(Arc::new(move |op| op.typed::<J>().map(|op| describe(&op))));
        self
    }

    pub(crate) fn revealed(&self, operation: &AnyOperation) -> Option<String> {
        let described = self.reveals.iter().rev().find_map(|reveal| reveal(operation))?;
        Some(described.unwrap_or_else(|error| format!("It cannot be shown: {error}")))
    }

    /// The same console for someone who is watching, and would rather be told that a store hangs.
    pub(crate) fn impatient(&self) -> Self {
        const LONGEST_READ: Duration = Duration::from_secs(4);
        let job_types = self.job_types.iter().map(|it| it.reading_within(LONGEST_READ)).collect();
        Self { job_types, ..self.clone() }
    }

    pub(crate) fn job_types(&self) -> &[AnyJobType] {
        &self.job_types
    }

    pub(crate) fn job_type(&self, kind: &str) -> Result<&AnyJobType, Problem> {
        self.job_types.iter().find(|it| it.kind() == kind).ok_or_else(|| {
            let known = self.job_types.iter().map(AnyJobType::kind).collect::<Vec<_>>();
            Problem::new(
                Fault::NotFound,
                format!("there is no job type {kind:?}; there are {known:?}"),
            )
        })
    }

    /// The one job type that is named, or else all of them.
    pub(crate) fn job_types_of(&self, kind: Option<&str>) -> Result<&[AnyJobType], Problem> {
        kind.map_or(Ok(&self.job_types), |kind| self.job_type(kind).map(std::slice::from_ref))
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds: Vec<_> = self.job_types.iter().map(AnyJobType::kind).collect();
        f.debug_struct("Console").field("kinds", &kinds).finish_non_exhaustive()
    }
}

/// Asks the job types all at once, so that a store which hangs is waited for only once.
pub(crate) fn ask_each<'a, T, F: Future<Output = Result<T, Error>>>(
    job_types: impl IntoIterator<Item = &'a AnyJobType>,
    ask: impl Fn(&'a AnyJobType) -> F,
) -> impl Future<Output = Vec<(&'a AnyJobType, Result<T, Problem>)>> {
    let answer = |job_type| {
        let asked = ask(job_type);
        async move { (job_type, asked.await.map_err(Problem::from)) }
    };
    futures_buffered::join_all(job_types.into_iter().map(answer).collect::<Vec<_>>())
}

/// Each job type that has or had this id, with the operation or with why it cannot be read.
pub(crate) async fn look_up<'a>(
    job_types: &'a [AnyJobType],
    id: &str,
) -> Vec<(&'a AnyJobType, Result<AnyOperation, Problem>)> {
    let mut found = ask_each(job_types, |it| it.get(id)).await;
    found.retain(|(_, read)| !read.as_ref().is_err_and(|it| it.fault == Fault::NotFound));
    found
}

/// The one operation that has this id. If several job types have it, the error suggests choosing
/// with `flag`.
pub(crate) async fn the_one<'a>(
    job_types: &'a [AnyJobType],
    id: &str,
    flag: &str,
) -> Result<(&'a AnyJobType, AnyOperation), Problem> {
    let mut found = Vec::new();
    for (job_type, read) in look_up(job_types, id).await {
        found.push((job_type, read?));
    }
    if found.len() > 1 {
        let kinds: Vec<_> = found.iter().map(|(job_type, _)| job_type.kind()).collect();
        return Err(Problem::bad_input(format!(
            "each of {kinds:?} has an operation {id:?}; choose with {flag}"
        )));
    }
    found
        .pop()
        .ok_or_else(|| Problem::new(Fault::NotFound, format!("there is no operation {id:?}")))
}
