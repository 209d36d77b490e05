//! Real processes that share some work, and are killed, stopped and terminated at seeded moments.
//!
//! It knows no store. The program must print `working on` once it listens for SIGTERM, and exit with 0
//! on that signal or when all the work has ended.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command},
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

const AT_WORK: usize = 3;
/// Only a fleet that is stuck takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
enum Blow {
    Kill,
    Terminate,
    /// SIGSTOP, and SIGCONT after this many milliseconds.
    Freeze(u64),
}

/// The long stop outlasts the deadlines, so that process wakes to find its work taken over.
const BLOWS: [Blow; 9] = {
    use Blow::*;
    [Kill, Kill, Kill, Kill, Terminate, Terminate, Freeze(300), Freeze(1500), Freeze(4500)]
};

struct Host {
    process: Child,
    output: PathBuf,
    frozen_until: Option<Instant>,
    is_terminated: bool,
}

impl Host {
    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    fn has_begun(&self) -> bool {
        self.output().contains("working on")
    }

    fn is_at_work(&self) -> bool {
        self.frozen_until.is_none() && !self.is_terminated && self.has_begun()
    }

    fn has_exited(&mut self) -> bool {
        let Some(status) = self.process.try_wait().unwrap() else { return false };
        assert!(status.success(), "{status}:\n{}", self.output());
        true
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

struct Fleet<'a> {
    hosts: Vec<Host>,
    command: &'a dyn Fn() -> Command,
    outputs: tempfile::TempDir,
    started: usize,
    began_at: Instant,
}

impl Fleet<'_> {
    fn start(&mut self) {
        self.started += 1;
        let output = self.outputs.path().join(self.started.to_string());
        let file = File::create(&output).unwrap();
        let process =
            (self.command)().stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        self.hosts.push(Host { process, output, frozen_until: None, is_terminated: false });
    }

    /// Thaws and reaps its hosts until `is_over` holds, or all have exited.
    fn tend_until(&mut self, is_over: impl Fn(&[Host]) -> bool) {
        while !self.hosts.is_empty() && !is_over(&self.hosts) {
            if self.began_at.elapsed() > PATIENCE {
                let outputs: Vec<_> = self.hosts.iter().map(Host::output).collect();
                panic!("the work never ended:\n{}", outputs.join("\n---\n"));
            }
            sleep(Duration::from_millis(10));
            self.hosts.retain_mut(|host| {
                if host.frozen_until.take_if(|until| *until <= Instant::now()).is_some() {
                    host.signal(Signal::CONT);
                }
                !host.has_exited()
            });
        }
    }

    fn strike(&mut self, victim: usize, blow: Blow) {
        let host = &mut self.hosts[victim];
        match blow {
            Blow::Kill => drop(self.hosts.remove(victim)),
            Blow::Terminate => {
                host.signal(Signal::TERM);
                host.is_terminated = true;
            }
            Blow::Freeze(millis) => {
                host.signal(Signal::STOP);
                host.frozen_until = Some(Instant::now() + Duration::from_millis(millis));
                return;
            }
        }
        self.start();
    }
}

/// Returns once every process that was not killed has exited with 0. Each blow waits a little for
/// `progress` to grow, so that on a slow machine too they fall on work that is under way.
pub fn run(seed: u64, command: impl Fn() -> Command, progress: impl Fn() -> u64) {
    run_with_outages(seed, command, progress, None);
}

/// Like [`run`], and calls `outage` before every other blow. Gives all that the processes printed.
pub fn run_with_outages(
    seed: u64,
    command: impl Fn() -> Command,
    progress: impl Fn() -> u64,
    outage: Option<&dyn Fn()>,
) -> String {
    let (mut random, mut blows) = (fastrand::Rng::with_seed(seed), BLOWS);
    random.shuffle(&mut blows);
    // The first call may build the program, which must not use up the patience.
    drop(command());
    let (outputs, began_at) = (tempfile::tempdir().unwrap(), Instant::now());
    let mut fleet = Fleet { hosts: Vec::new(), command: &command, outputs, started: 0, began_at };

    // The first to start is killed early, perhaps while it creates the jobs.
    fleet.start();
    fleet.tend_until(|hosts| hosts[0].is_at_work());
    sleep(Duration::from_millis(random.u64(..30)));
    fleet.hosts.clear();
    (0..AT_WORK).for_each(|_| fleet.start());

    for (round, blow) in blows.into_iter().enumerate() {
        let (before, at_latest) = (progress(), Instant::now() + Duration::from_secs(1));
        fleet.tend_until(|_| progress() > before || Instant::now() > at_latest);
        sleep(Duration::from_millis(random.u64(..150)));
        if let Some(outage) = outage.filter(|_| round % 2 == 0) {
            // A process that finds no store when it starts is right to give up.
            fleet.tend_until(|hosts| hosts.iter().all(Host::has_begun));
            outage();
        }
        fleet.tend_until(|hosts| hosts.iter().any(Host::is_at_work));
        let at_work = (0..fleet.hosts.len()).filter(|&index| fleet.hosts[index].is_at_work());
        if let Some(victim) = random.choice(Vec::from_iter(at_work)) {
            fleet.strike(victim, blow);
        }
    }
    fleet.tend_until(|_| false);
    let output = |number: usize| fs::read_to_string(fleet.outputs.path().join(number.to_string()));
    (1..=fleet.started).map(|number| output(number).unwrap()).collect()
}
