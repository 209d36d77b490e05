//! Reading up a family, with no need to know the ancestors' job types.

use alloc::{boxed::Box, string::String, vec::Vec};

use crate::{
    Error,
    base::limits::MAX_ANCESTORS,
    machine::descriptor::Policy,
    operation::untyped::Untyped,
    rules::{family::ParentLink, standard::Halt},
    store::{Loaded, Store},
    tracker::commit::one_each,
};

/// An error here is an ancestor that cannot be read, and fails only its descendants. The `Result`
/// around it is the store's failure, which fails the whole write.
type Answer<T> = Result<T, Error>;

/// The parent that `link` names, as far as a descendant needs it. `None` if it has been purged.
pub(super) async fn parent<H: Store + ?Sized>(
    store: &H,
    link: &ParentLink,
    policy: Option<&'static Policy>,
) -> Result<Answer<Option<Box<Untyped>>>, Error> {
    let ParentLink { kind, id, born_at, .. } = link;
    let found = match one_each(store.load(kind, &[id]).await?, 1, Error::store)?.pop() {
        Some(Loaded::Found { head, .. }) => Untyped::ancestor(id, &head, policy).map(Some),
        Some(Loaded::Unreadable(error)) => Err(error),
        _ => Ok(None),
    };
    let found = found.map_err(|error| error.about(format_args!("its ancestor, {kind} {id:?}")));
    Ok(found.map(|parent| parent.filter(|it| it.engine().summary().created_at() == *born_at)))
}

/// What has been learnt of ancestors during one try of one write, which siblings share.
#[derive(Default)]
pub(in crate::tracker) struct Ancestry {
    known: Vec<(ParentLink, Answer<Option<String>>)>,
}

impl Ancestry {
    /// Who canceled an ancestor of the operation that has this link, if that cancel reaches it.
    pub async fn canceler<H: Store + ?Sized>(
        &mut self,
        store: &H,
        link: Option<&ParentLink>,
    ) -> Result<Answer<Option<String>>, Error> {
        let Some(link) = link else { return Ok(Ok(None)) };
        if let Some((_, answer)) = self.known.iter().find(|(known, _)| known == link) {
            return Ok(answer.clone());
        }
        let (mut next, mut answer) = (Some(link.clone()), Ok(None));
        for _ in 0..MAX_ANCESTORS {
            let Some(link) = next.take().filter(|link| !link.is_detached) else { break };
            answer = parent(store, &link, None).await?.map(|ancestor| {
                let ancestor = ancestor?;
                let halt =
                    ancestor.standard()?.binding_halt().filter(|(halt, _)| *halt == Halt::Canceled);
                next = ancestor.parent().filter(|_| halt.is_none()).cloned();
                halt.map(|(_, actor)| actor.into())
            });
        }
        self.known.push((link.clone(), answer.clone()));
        Ok(answer)
    }
}
