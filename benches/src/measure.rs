//! Taking turns, medians, and results held against targets.

use std::{fmt, time::Instant};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs the contenders in turn, `rounds` times after one round to warm up, so that a change in the
/// machine's speed touches them alike. Returns each one's median.
pub fn medians<const N: usize>(
    rounds: usize,
    mut contenders: [&mut dyn FnMut() -> Result<f64>; N],
) -> Result<[f64; N]> {
    contenders.iter_mut().try_for_each(|warm_up| warm_up().map(drop))?;
    cold_medians(rounds, contenders)
}

/// The same with no warm-up, for work that starts afresh each time.
pub fn cold_medians<const N: usize>(
    rounds: usize,
    contenders: [&mut dyn FnMut() -> Result<f64>; N],
) -> Result<[f64; N]> {
    let mut samples = [const { Vec::new() }; N];
    for round in 1..=rounds {
        for turn in 0..N {
            let index = (round + turn) % N;
            samples[index].push(contenders[index]()?);
        }
    }
    Ok(samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 2]
    }))
}

/// Nanoseconds for each of the `count` things that `work` does.
pub fn nanos_each(count: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_nanos() as f64 / count as f64)
}

/// How many of the `count` things that `work` does are done in a second.
pub fn per_second(count: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    Ok(1e9 / nanos_each(count, work)?)
}

#[derive(Clone, Copy)]
pub enum Unit {
    Nanos,
    PerSecond,
    Bytes,
    Count,
}

impl Unit {
    pub fn show(self, figure: f64) -> String {
        match self {
            Self::Nanos if figure >= 1e9 => format!("{:.1} s", figure / 1e9),
            Self::Nanos if figure >= 1e6 => format!("{:.2} ms", figure / 1e6),
            Self::Nanos if figure >= 1e4 => format!("{:.0} µs", figure / 1e3),
            Self::Nanos if figure >= 20.0 => format!("{figure:.0} ns"),
            Self::Nanos => format!("{figure:.1} ns"),
            Self::PerSecond => format!("{figure:.0}/s"),
            Self::Bytes => format!("{figure:.0} B"),
            Self::Count => format!("{figure:.0}"),
        }
    }
}

/// A bound on ours divided by the baseline.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// Ours must be zero, and there is no baseline.
    Zero,
    /// Shown for comparison only.
    None,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(ratio) => write!(f, "at most {ratio}x"),
            Self::AtLeast(ratio) => write!(f, "at least {ratio}x"),
            Self::Zero => f.write_str("0"),
            Self::None => f.write_str("none"),
        }
    }
}

pub struct Row {
    pub work: String,
    pub unit: Unit,
    pub ours: f64,
    pub baseline: Option<(&'static str, f64)>,
    pub target: Target,
    /// Whether users would choose by it. The manual shows the other rows only when they miss.
    pub is_headline: bool,
}

impl Row {
    pub fn new(
        work: impl Into<String>,
        unit: Unit,
        ours: f64,
        baseline: (&'static str, f64),
        target: Target,
    ) -> Self {
        Self { work: work.into(), unit, ours, baseline: Some(baseline), target, is_headline: true }
    }

    pub fn zero(work: &str, count: usize) -> Self {
        Self {
            work: work.into(),
            unit: Unit::Count,
            ours: count as f64,
            baseline: None,
            target: Target::Zero,
            is_headline: true,
        }
    }

    /// Makes it a row that only guards against a step back.
    pub fn guard(self) -> Self {
        Self { is_headline: false, ..self }
    }

    pub fn ratio(&self) -> Option<f64> {
        self.baseline.map(|(_, baseline)| self.ours / baseline)
    }

    pub fn is_met(&self) -> bool {
        match self.target {
            Target::AtMost(bound) => self.ratio().is_some_and(|ratio| ratio <= bound),
            Target::AtLeast(bound) => self.ratio().is_some_and(|ratio| ratio >= bound),
            Target::Zero => self.ours == 0.0,
            Target::None => true,
        }
    }

    /// Work, ours, baseline, ratio and target.
    pub fn cells(&self) -> [String; 5] {
        let baseline =
            self.baseline.map(|(name, figure)| format!("{name}: {}", self.unit.show(figure)));
        [
            self.work.clone(),
            self.unit.show(self.ours),
            baseline.unwrap_or_default(),
            self.ratio().map(|ratio| format!("{ratio:.2}x")).unwrap_or_default(),
            format!("{}{}", self.target, if self.is_met() { "" } else { ", MISSED" }),
        ]
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [work, ours, baseline, ratio, target] = self.cells();
        write!(f, "{work:<50} {ours:>9}  {baseline:<38} {ratio:>6}  target: {target}")
    }
}
