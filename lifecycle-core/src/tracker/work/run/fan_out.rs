//! What a `children` step stores.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use crate::{
    Digest, Error, Join, Lifecycle, Step, StepSort,
    base::{
        error::error,
        limits::{MAX_ID, MAX_VALUES},
        named::{excerpt, start_within},
        wire::{Reader, Unreadable, Wire, wire_as, wire_struct},
    },
    operation::encode,
    rules::standard::StandardView,
};

/// How far the step has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Its jobs were stored in this round, and some children may not exist yet.
    Planned {
        in_round: u64,
    },
    /// All exist, and count in this round of the parent's joins.
    Created {
        in_round: u64,
    },
    Ended,
}

wire_as!(
    Phase,
    (u8, u64),
    |phase| match *phase {
        Phase::Planned { in_round } => (0, in_round),
        Phase::Created { in_round } => (1, in_round),
        Phase::Ended => (2, 0),
    },
    |(code, in_round)| match code {
        0 => Ok(Phase::Planned { in_round }),
        1 => Ok(Phase::Created { in_round }),
        2 => Ok(Phase::Ended),
        _ => Err(Unreadable::Newer("a code")),
    }
);

const KEY_BYTES: usize = 16;

pub(super) struct Child {
    key: [u8; KEY_BYTES],
    /// Encoded. It is dropped once the child exists.
    pub job: Vec<u8>,
}

wire_struct!(Child { key, job });

impl Child {
    /// The key alone makes it unique, so what comes before it may be cut.
    pub fn id(&self, parent: &str, step: &str) -> String {
        let key = format!("/{:032x}", u128::from_be_bytes(self.key));
        format!("{}{key}", start_within(&format!("{parent}/{step}"), MAX_ID - key.len()))
    }
}

pub(super) struct FanOut {
    pub phase: Phase,
    pub join: Join,
    kind: String,
    pub children: Vec<Child>,
}

wire_struct!(FanOut { phase, join, kind, children });

/// Refuses a plan as soon as it could not be stored, since its jobs may have no end.
fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_VALUES {
        return Err(error!(
            Limit,
            "a step's children would take more than the limit of {MAX_VALUES} bytes; \
             make fewer, each with children of its own"
        ));
    }
    Ok(())
}

impl FanOut {
    pub fn plan<C: Lifecycle>(
        name: &str,
        jobs: impl IntoIterator<Item = C>,
        join: Join,
        parent: StandardView<'_>,
    ) -> Result<Self, Error> {
        let (in_round, parent) = (parent.round(), parent.engine());
        let (mut seen, life) = (BTreeMap::new(), parent.name_offset().to_le_bytes());
        let [kind, id, step] = [parent.kind(), parent.id(), name].map(str::as_bytes);
        let (jobs, mut size) = (jobs.into_iter(), 0);
        check_size(jobs.size_hint().0.saturating_mul(KEY_BYTES))?;
        let plan = |job: C| {
            let encoded = encode(&C::JOB, &job, "child's job")?;
            size += KEY_BYTES + encoded.len();
            check_size(size)?;
            let digest = *Digest::of(&job)?.as_bytes();
            // Equal jobs are separate children.
            let twins: u64 = *seen.entry(digest).and_modify(|count| *count += 1).or_default();
            let digest = Digest::of_parts(&[kind, id, &life, step, &digest, &twins.to_le_bytes()]);
            let key = core::array::from_fn(|index| digest.as_bytes()[index]);
            Ok(Child { key, job: encoded })
        };
        let children = jobs.map(plan).collect::<Result<_, Error>>()?;
        Ok(Self { phase: Phase::Planned { in_round }, join, kind: C::KIND.into(), children })
    }

    /// The stored step of this name, which must be for children of this kind.
    pub fn named(name: &str, kind: &str, parent: StandardView<'_>) -> Result<Option<Self>, Error> {
        let Some(step) = parent.step(name, StepSort::Children)? else { return Ok(None) };
        let stored: Self = Reader(step.body).read()?;
        if stored.kind != kind {
            return Err(error!(
                StepChanged,
                "step {name:?} has children of kind {:?}, not {kind:?}; another step needs another name",
                excerpt(&stored.kind)
            ));
        }
        Ok(Some(stored))
    }

    /// The join of another step that must be met first, since a parent has one join at a time and
    /// the two are on different terms.
    pub fn join_ahead(&self, parent: StandardView<'_>) -> Option<Join> {
        let open = parent.steps().filter(|step| step.sort == StepSort::Children && !step.is_done);
        let (_, join) = open
            .filter_map(|step| Reader(step.body).read::<(Phase, Join)>().ok())
            .filter(|(_, join)| !self.join.can_share_with(*join))
            .find(|(phase, _)| match phase {
                Phase::Planned { in_round } | Phase::Created { in_round } => {
                    *in_round == parent.round()
                }
                Phase::Ended => false,
            })?;
        Some(join)
    }

    pub fn is_planned(&self) -> bool {
        matches!(self.phase, Phase::Planned { .. })
    }

    pub fn advance(&mut self, phase: Phase) {
        self.phase = phase;
        self.children.iter_mut().for_each(|child| child.job = Vec::new());
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        bytes
    }

    pub fn as_step<'a>(&self, name: &'a str, body: &'a [u8]) -> Step<'a> {
        Step { name, sort: StepSort::Children, is_done: self.phase == Phase::Ended, body }
    }
}
