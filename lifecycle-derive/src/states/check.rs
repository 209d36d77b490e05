use quote::ToTokens;
use syn::{Data, Fields, LitStr};

use super::{EdgeKind, Machine, State, Timeout, names::folded};
use crate::{errors::Errors, setting::storable_label};

/// Core keeps a set of states in one `u64`.
const MAX_STATES: usize = 64;

pub fn check(machine: &Machine<'_>, errors: &Errors) {
    plain_enum(machine, errors);
    let states = &machine.states;
    distinct_tags(states, errors);
    distinct_names(states, errors);
    one_initial_state(machine, errors);
    for (at, state) in states.iter().enumerate() {
        sound_edges(at, state, errors);
        way_out(at, state, errors);
        sound_times(state, errors);
        sound_roles(state, &states[..at], errors);
        if let Some(data) = &state.data {
            data.check(None, errors);
        }
    }
    all_reachable(states, errors);
    no_forward_cycle(states, errors);
}

fn plain_enum(Machine { input, states, .. }: &Machine<'_>, errors: &Errors) {
    if !matches!(input.data, Data::Enum(_)) {
        errors.at(&input.ident, "`States` is derived on an enum, with a variant for each state");
    } else if states.is_empty() {
        errors.at(&input.ident, "a machine needs states: add a variant for each");
    }
    if !input.generics.params.is_empty() {
        errors.at(&input.generics, "a state enum cannot be generic");
    }
    if let Some(extra) = states.get(MAX_STATES) {
        let count = states.len();
        errors.at(extra.ident(), format!("a machine has at most {MAX_STATES} states, not {count}"));
    }
    for state in states.iter().filter(|state| !matches!(state.variant.fields, Fields::Unit)) {
        let message = "a state has no fields; declare what it carries with `data = Type`";
        errors.at(&state.variant.fields, message);
    }
}

fn distinct_tags(states: &[State<'_>], errors: &Errors) {
    let mut owners = [None; 256];
    for state in states {
        let Some((tag, literal)) = &state.tag else { continue };
        match owners[usize::from(*tag)] {
            Some(owner) => errors.at(literal, format!("tag {tag} already belongs to `{owner}`")),
            None => owners[usize::from(*tag)] = Some(state.ident()),
        }
    }
}

fn distinct_names(states: &[State<'_>], errors: &Errors) {
    // When two names collide, the error points at the later. Names that the user wrote out come
    // last, so that it points at those.
    let derived = states.iter().filter(|it| it.rename.is_none());
    let derived = derived.map(|it| (it, folded(&it.name), it.ident().to_token_stream()));
    let renamed = states.iter().filter_map(|it| Some((it, it.rename.as_ref()?)));
    let renamed = renamed.filter(|(it, rename)| sound_rename(it, rename, states, errors));
    let names =
        derived.chain(renamed.map(|(it, name)| (it, folded(&it.name), name.to_token_stream())));
    let aliases = states.iter().flat_map(|it| {
        it.aliases.iter().map(move |alias| (it, folded(&alias.value()), alias.to_token_stream()))
    });
    let mut taken: Vec<(String, &State<'_>)> = Vec::new();
    for (state, name, tokens) in names.chain(aliases) {
        if name.is_empty() {
            errors.at(tokens, "an alias cannot be blank");
        } else if let Some((_, owner)) = taken.iter().find(|(other, _)| *other == name) {
            errors.at(tokens, format!("the name {name:?} already belongs to `{}`", owner.ident()));
        } else {
            taken.push((name, state));
        }
    }
}

/// Checks a `rename`, and says whether to go on and check it for collisions.
fn sound_rename(state: &State<'_>, rename: &LitStr, states: &[State<'_>], errors: &Errors) -> bool {
    storable_label("rename", Some(rename), errors);
    let name = folded(&state.name);
    let is_spelled = |other: &&State<'_>| other.spellings().iter().any(|it| folded(it) == name);
    if let Some(owner) = states.iter().filter(|it| it.ident() != state.ident()).find(is_spelled) {
        errors
            .at(rename, format!("the name {:?} already parses as `{}`", state.name, owner.ident()));
        return false;
    }
    if state.name.trim() != state.name {
        errors.at(rename, "`rename` cannot begin or end with a space");
    }
    !name.is_empty()
}

fn sound_times(state: &State<'_>, errors: &Errors) {
    let from = state.ident();
    if let Some((key, _)) = state.overdue.as_ref().filter(|_| state.terminal.is_some()) {
        errors.at(key, format!("`{from}` is terminal, so it cannot be overdue"));
    }
    let Some(Timeout { key, ident: to, target, .. }) = &state.timeout else { return };
    if state.terminal.is_some() {
        errors.at(key, format!("`{from}` is terminal, so it cannot time out"));
    } else if !state.is_garbled && !state.edges.iter().any(|edge| edge.target == *target) {
        errors.at(
            to,
            format!(
                "a timeout follows an edge, and none leads from `{from}` to `{to}`: add `to({to})`"
            ),
        );
    }
}

/// Checks what an ending means to a family.
fn sound_roles(state: &State<'_>, earlier: &[State<'_>], errors: &Errors) {
    if state.terminal.is_none() && !state.is_garbled {
        for key in state.success.iter().chain(&state.canceled) {
            errors.at(key, format!("only a `terminal` state can be `{key}`"));
        }
    } else if let Some(key) = &state.canceled {
        if state.success.is_some() {
            errors.at(key, "an ending cannot be both `success` and `canceled`");
        } else if let Some(first) = earlier.iter().find(|it| it.canceled.is_some()) {
            errors.at(key, format!("`{}` is already the `canceled` state", first.ident()));
        }
    }
}

fn one_initial_state(Machine { input, states, .. }: &Machine<'_>, errors: &Errors) {
    let mut initial = states.iter().filter(|state| state.initial.is_some());
    let Some(first) = initial.next() else {
        if !states.is_empty() && !states.iter().any(|state| state.is_garbled) {
            errors.at(&input.ident, "mark the state that operations begin in as `initial`");
        }
        return;
    };
    for another in initial {
        let message = format!("`{}` is already the initial state", first.ident());
        errors.at(&another.initial, message);
    }
    if let Some(terminal) = &first.terminal {
        errors.at(terminal, "the initial state cannot be terminal");
    }
    if let Some(data) = &first.data {
        errors.at(&data.ty, "the initial state cannot have data; put it in the job");
    }
}

fn sound_edges(at: usize, state: &State<'_>, errors: &Errors) {
    let from = state.ident();
    for (nth, edge) in state.edges.iter().enumerate() {
        let to = &edge.ident;
        if state.edges[..nth].iter().any(|earlier| earlier.target == edge.target) {
            errors.at(to, format!("the edge from `{from}` to `{to}` is listed twice"));
        } else if edge.kind != EdgeKind::Retry && edge.target == at {
            errors.at(to, "only a `retry` edge can lead from a state to itself");
        } else if edge.kind != EdgeKind::Retry && state.terminal.is_some() {
            errors.at(to, format!("`{from}` is terminal, so only a `retry` edge can leave it"));
        }
    }
}

fn way_out(at: usize, state: &State<'_>, errors: &Errors) {
    let stuck = state.edges.iter().all(|edge| edge.target == at && edge.kind == EdgeKind::Retry);
    if stuck && state.terminal.is_none() && !state.is_garbled {
        let ident = state.ident();
        errors.at(ident, format!("`{ident}` has no way out: add `to(..)`, or mark it `terminal`"));
    }
}

fn all_reachable(states: &[State<'_>], errors: &Errors) {
    let mut reached: Vec<_> = states.iter().map(|state| state.initial.is_some()).collect();
    let mut pending: Vec<_> = states.iter().filter(|state| state.initial.is_some()).collect();
    if pending.is_empty() {
        return;
    }
    while let Some(state) = pending.pop() {
        if state.is_garbled {
            return;
        }
        for edge in &state.edges {
            if !std::mem::replace(&mut reached[edge.target], true) {
                pending.push(&states[edge.target]);
            }
        }
    }
    for (state, _) in states.iter().zip(reached).filter(|(_, reached)| !reached) {
        let ident = state.ident();
        errors.at(ident, format!("no edges lead from the initial state to `{ident}`"));
    }
}

/// Searches from the initial state, so that the edge blamed is the one that turns back.
fn no_forward_cycle(states: &[State<'_>], errors: &Errors) {
    let mut visited = vec![false; states.len()];
    let initial = states.iter().position(|state| state.initial.is_some());
    for start in initial.into_iter().chain(0..states.len()) {
        find_cycles(states, start, &mut Vec::new(), &mut visited, errors);
    }
}

fn find_cycles(
    states: &[State<'_>],
    at: usize,
    path: &mut Vec<usize>,
    visited: &mut [bool],
    errors: &Errors,
) {
    // `sound_edges` has already reported any forward edge out of a terminal state or back to its
    // own state.
    if std::mem::replace(&mut visited[at], true) || states[at].terminal.is_some() {
        return;
    }
    path.push(at);
    for edge in states[at].edges_of(EdgeKind::Forward).filter(|edge| edge.target != at) {
        if let Some(start) = path.iter().position(|&earlier| earlier == edge.target) {
            let cycle = path[start..].iter().chain([&edge.target]);
            let cycle: Vec<_> = cycle.map(|&step| states[step].ident().to_string()).collect();
            let message = format!(
                "forward edges form a cycle, {}: mark one edge as `back` or `retry`",
                cycle.join(" -> ")
            );
            errors.at(&edge.ident, message);
        } else {
            find_cycles(states, edge.target, path, visited, errors);
        }
    }
    path.pop();
}
