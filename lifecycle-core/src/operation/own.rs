//! Moves of an application's own machine.

use alloc::vec::Vec;

use super::{
    AnyState, Lifecycle, Operation,
    guard::Object,
    job::{decode, encode},
    state_of,
};
use crate::{
    Action, By, Error, Marker, MovesTo, Outcome, OwnStates, States, Timestamp, engine::Slot,
    machine::Tag,
};

pub(super) fn encode_data<M: Marker>(data: &M::Data) -> Result<Option<Vec<u8>>, Error> {
    M::DATA.map(|schema| encode(&schema, data, "state's data")).transpose()
}

impl<J: Lifecycle<State: OwnStates>, H> Operation<J, AnyState, H> {
    /// Moves along a declared edge, with the target's data (`()` if it has none), or fills in the
    /// current state's data if a report lacked it. A `retry` edge opens the next attempt.
    ///
    /// If the target is the current state and its data is declared `latest`, the data is replaced.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove), naming the moves allowed, or the timeout
    /// that has passed, swept or not; [`EffectInDoubt`](crate::ErrorKind::EffectInDoubt) while an
    /// effect is under way or in doubt; [`RetriesExhausted`](crate::ErrorKind::RetriesExhausted)
    /// past the job's `max_retries`.
    pub fn to<'a, Target: Marker<State = J::State>>(
        &mut self,
        data: Target::Data,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.follow_edge(Tag(Target::TAG), encode_data::<Target>(&data)?, &by.into())
    }

    /// Like [`to`](Self::to), for a target that is chosen at run time. It carries no data.
    pub fn move_to<'a>(
        &mut self,
        target: J::State,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.follow_edge(Tag(target.tag()), None, &by.into())
    }

    fn follow_edge(
        &mut self,
        to: Tag,
        data: Option<Vec<u8>>,
        by: &By<'_>,
    ) -> Result<Outcome, Error> {
        self.common_command(Action::Move, Object::State(to), by, |untyped, by| {
            untyped.as_own_mut().move_to(to, data, by)
        })
    }
}

impl<J: Lifecycle<State: OwnStates>, S: Marker> Operation<J, S> {
    /// Moves along a declared edge, with the target's data (`()` if it has none). Without such an
    /// edge it does not compile.
    ///
    /// # Errors
    ///
    /// [`RetriesExhausted`](crate::ErrorKind::RetriesExhausted) past the job's `max_retries`.
    pub fn to<'a, Target: Marker<State = J::State>>(
        self,
        data: Target::Data,
        by: impl Into<By<'a>>,
    ) -> Result<Operation<J, Target>, Error>
    where
        S: MovesTo<Target>,
    {
        self.step(|op| op.to::<Target>(data, by))
    }
}

impl<J: Lifecycle<State: OwnStates>, S, H> Operation<J, S, H> {
    /// The state that the current state's timeout leads to, and when. `None` if it has no `after`,
    /// or if that follows a `retry` edge and no retry is left.
    pub fn timeout(&self) -> Option<(J::State, Timestamp)> {
        self.untyped.own()?.timeout().map(|(to, due)| (state_of(to), due))
    }

    /// Makes the current state time out at `time`, sooner or later than its `after` declares. A
    /// time in the past counts as now. If the operation leaves the state and comes back, the
    /// declared time applies again.
    ///
    /// # Errors
    ///
    /// [`NoDeadline`](crate::ErrorKind::NoDeadline) if the state has no `after`;
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) once the timeout has passed, swept or not.
    pub fn set_timeout<'a>(
        &mut self,
        time: impl Into<Timestamp>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.common_command(Action::SetTimeout, Object::None, &by.into(), |untyped, by| {
            untyped.as_own_mut().set_timeout(time.into(), by)
        })
    }

    /// The data of the latest stay in state `M`, which outlasts the stay. `None` if there was no
    /// such stay, or a report began it without data.
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job).
    pub fn data<M: Marker<State = J::State>>(&self) -> Result<Option<M::Data>, Error> {
        let stored = M::DATA.zip(self.engine().values().get(Slot::data(Tag(M::TAG))));
        stored.map(|(schema, bytes)| decode(&schema, bytes, "state's data")).transpose()
    }
}
