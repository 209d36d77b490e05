//! Workers behind a queue that redelivers, on SQLite. Every message is sent twice and some workers
//! die at work, yet every job is completed exactly once.

use std::{
    collections::VecDeque,
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};

use lifecycle_core::{
    BoxError, ClaimOutcome, Error, ErrorKind, Lifecycle, State, Tracker, block_on,
};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};

const JOBS: u32 = 8;
const PAGES: u32 = 4;

/// Rendering a page twice does no harm, so a silent worker may simply be taken over.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "render", output = String, checkpoint = u32, takeover, deadlines(silence = 1s))]
struct Render {
    /// The page at which the first worker to get there dies.
    fatal_page: Option<u32>,
}

type Renders = Tracker<Render, SqliteStore>;

/// What a worker tells the queue. Anything that is not acknowledged is delivered again.
enum Reply {
    Acknowledge,
    Later,
    /// The worker died, and said nothing.
    Silence,
}

/// Handles one delivery. This is the function to copy.
async fn handle(renders: &Renders, id: &str, worker: &str) -> Result<Reply, Error> {
    let (answer, op) = renders.claim(id, worker).await?.into_parts();
    let claim = match answer {
        ClaimOutcome::Claimed(claim) => claim,
        ClaimOutcome::Parked | ClaimOutcome::Ended(_) => return Ok(Reply::Acknowledge),
        // It is busy or unknown. The other worker may yet die, so the message must come back.
        _ => return Ok(Reply::Later),
    };

    let (job, done) = (op.job()?, op.last_checkpoint()?.unwrap_or(0));
    if claim.attempt() > 1 {
        println!("{worker} takes over {id}, after page {done}");
    }
    for page in done + 1..=PAGES {
        if claim.attempt() == 1 && job.fatal_page == Some(page) {
            println!("{worker} dies at page {page} of {id}");
            return Ok(Reply::Silence);
        }
        // A checkpoint is also a heartbeat.
        claim.checkpoint(renders, &page).await?;
    }
    claim.complete(renders, format!("{id}.pdf")).await?;
    Ok(Reply::Acknowledge)
}

/// A stand-in for a queue that delivers at least once.
struct Queue(Mutex<VecDeque<String>>);

impl Queue {
    fn send(&self, id: String) {
        self.0.lock().unwrap().push_back(id);
    }

    fn receive(&self) -> Option<String> {
        self.0.lock().unwrap().pop_front()
    }

    fn redeliver(&self, id: String) {
        thread::sleep(Duration::from_millis(50));
        self.send(id);
    }
}

/// Takes messages until there are none. After a death it goes on as the worker's replacement.
fn serve(renders: &Renders, queue: &Queue, worker: &str) -> Result<(), Error> {
    while let Some(id) = queue.receive() {
        match block_on(handle(renders, &id, worker)) {
            Ok(Reply::Acknowledge) => {}
            Ok(Reply::Later | Reply::Silence) => queue.redeliver(id),
            // It was too slow and was taken over. The job is someone else's now.
            Err(error) if error.kind() == ErrorKind::Superseded => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn main() -> Result<(), BoxError> {
    let dir = tempfile::tempdir()?;
    let (announce, completions) = mpsc::channel();
    let store = SqliteStore::open(dir.path().join("operations.db"))?;
    let renders: Renders = Tracker::new(store).with_hook(move |op, entry| {
        if entry.state() == State::Completed {
            let (id, worker, attempt) = (op.id(), entry.actor(), entry.attempt());
            announce.send(format!("{id}: completed by {worker} in attempt {attempt}")).ok();
        }
    });

    // Store the operation first, so that no worker gets a message for one that does not exist.
    let queue = Queue(Mutex::default());
    for number in 1..=JOBS {
        let id = format!("report-{number}");
        let job = Render { fatal_page: (number % 3 == 0).then_some(3) };
        block_on(renders.insert(job.accept(&id, "api")?.enqueue("api")?))?;
        queue.send(id.clone());
        queue.send(id);
    }

    thread::scope(|scope| {
        let (renders, queue) = (&renders, &queue);
        let spawn = |name| scope.spawn(move || serve(renders, queue, name));
        let workers = ["worker-1", "worker-2", "worker-3"].map(spawn);
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;

    let mut completions: Vec<_> = completions.try_iter().collect();
    completions.sort();
    println!("\n{}\n", completions.join("\n"));
    println!("{} messages for {JOBS} jobs made {} completions.", 2 * JOBS, completions.len());
    println!("\n{}", block_on(renders.get_with_history("report-3"))?);
    Ok(())
}
