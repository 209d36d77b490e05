//! Real processes race captures against their expiry, and are killed meanwhile.
//!
//! The sweeper's clock is past every expiry and the shop's is not, so only the store keeps them apart.

use std::{
    env,
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::Path,
    process::{self, Child, ChildStderr, Command, Stdio},
    thread,
    time::Duration,
};

use lifecycle_core::{ErrorKind, ManualClock, Tracker};

use crate::{
    order::{CAPTURE, Order, Payment},
    shop::DAY,
    sites::{self, START, Site},
};

const ORDERS: usize = 120;
const ADDRESS: &str = "CAPTURE_RACE_ADDRESS";
/// Set for a shop, to the file in which the provider notes each call. The sweeper has none.
const CALLS: &str = "CAPTURE_RACE_CALLS";

/// The other processes are this test again, with `ADDRESS` set.
#[tokio::test]
async fn on_sqlite() {
    match env::var(ADDRESS) {
        Ok(address) => serve(&address).await,
        Err(_) => race(&Site::sqlite().await).await,
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn on_postgres() {
    race(&Site::postgres().await).await;
}

/// Acts once for each id that it reads, and then says so.
async fn serve(address: &str) {
    let calls = env::var(CALLS).ok().map(|path| File::options().append(true).open(path).unwrap());
    let clock = ManualClock::new(if calls.is_some() { START } else { START + 8 * DAY });
    let orders = Tracker::<Order, _>::new(sites::open(address).await).with_clock(clock);
    eprintln!("done");
    for id in io::stdin().lines().map(Result::unwrap) {
        if let Some(mut calls) = calls.as_ref() {
            let provider = async |_| {
                calls.write_all(format!("{id}\n").as_bytes())?;
                if id.ends_with('7') {
                    process::exit(1);
                }
                Ok("receipt".into())
            };
            if let Err(error) = orders.effect(&id, &CAPTURE, &(), provider, "shop").await {
                let kind = error.kind();
                assert!(
                    matches!(kind, ErrorKind::IllegalMove | ErrorKind::EffectInDoubt),
                    "{error}"
                );
            }
        } else {
            assert!(orders.sweep("sweeper").await.unwrap().failures().is_empty());
        }
        eprintln!("done");
    }
}

struct Host {
    process: Child,
    answers: BufReader<ChildStderr>,
}

impl Host {
    fn start(site: &Site, calls: Option<&Path>) -> Self {
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--exact", "capture_race::on_sqlite", "--nocapture"])
            .env(ADDRESS, &site.address)
            .envs(calls.map(|path| (CALLS, path)))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut host = Self { answers: BufReader::new(process.stderr.take().unwrap()), process };
        assert!(host.survives());
        host
    }

    /// Waits until it has acted or died.
    fn survives(&mut self) -> bool {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        assert!(
            "done\n".starts_with(&line),
            "{line}{}",
            io::read_to_string(&mut self.answers).unwrap()
        );
        line == "done\n"
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

async fn race(site: &Site) {
    let (orders, mut rng) = (site.tracker(), fastrand::Rng::with_seed(12));
    let calls = tempfile::NamedTempFile::new().unwrap();
    let roles = [Some(calls.path()), Some(calls.path()), None];
    let mut hosts = roles.map(|calls| Host::start(site, calls));
    let ids: Vec<_> = (0..ORDERS).map(|number| format!("order-{number}")).collect();
    for (number, id) in ids.iter().enumerate() {
        orders.create(id, &Order { cents: 1 }, "checkout").await.unwrap();
        orders.update(id, |op| op.move_to(Payment::Authorized, "checkout")).await.unwrap();
        // Now and then one side goes alone, so that each outcome is certain to be seen.
        let mut racers = match number % 20 {
            0 | 7 => vec![0],
            1 => vec![2],
            _ => vec![0, 1, 2],
        };
        rng.shuffle(&mut racers);
        for racer in &racers {
            writeln!(hosts[*racer].process.stdin.as_ref().unwrap(), "{id}").unwrap();
            thread::sleep(Duration::from_micros(rng.u64(..700)));
        }
        let victim = (racers.len() > 1 && rng.u8(..4) == 0).then(|| rng.usize(..3));
        victim.into_iter().for_each(|victim| hosts[victim].process.kill().unwrap());
        for racer in racers {
            if !hosts[racer].survives() || victim == Some(racer) {
                hosts[racer] = Host::start(site, roles[racer]);
            }
        }
    }
    drop(hosts);

    site.clock.advance(8 * DAY);
    assert!(orders.sweep("sweeper").await.unwrap().failures().is_empty());
    let (calls, mut seen) = (fs::read_to_string(calls.path()).unwrap(), Vec::new());
    for id in &ids {
        let (op, calls) =
            (orders.get(id).await.unwrap(), calls.lines().filter(|it| it == id).count());
        match op.state() {
            Payment::Captured => assert_eq!(calls, 1, "{id}"),
            Payment::Expired => assert_eq!((calls, op.effects().len()), (0, 0), "{id}"),
            _ => {
                assert!(calls <= 1, "{id}");
                assert_eq!(op.status(orders.now()).effects_in_doubt(), ["capture"], "{id}");
            }
        }
        seen.push(op.state());
    }
    for state in [Payment::Captured, Payment::Expired, Payment::Authorized] {
        assert!(seen.contains(&state), "no order ended up {state:?}");
    }
}
