//! Draws a machine as one column of states with rails beside it. Edges of one sort into a state
//! share a rail, so that any machine can be drawn with no line through a box.

use std::collections::BTreeSet;

use lifecycle_core::{
    __console::{AnyJobType, Census, printable},
    EdgeKind,
    types::{Edge, StateInfo},
};
use maud::{Markup, display, html};

use super::{
    link::{Field, Link},
    parts::{Tone, count},
};

// In pixels.
const BOX_HEIGHT: usize = 44;
const ROW: usize = 70;
const RAIL_GAP: usize = 18;
const CORNER: usize = 6;
const MARGIN: usize = 12;
const LETTER: usize = 9;
/// An edge arrives this far below a box's top, and leaves this far above its bottom. A timeout has
/// ports of its own, or a solid line would hide its dashes.
const PORT: usize = 7;
const TIMEOUT_PORT: usize = 16;

/// Where an edge runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    /// Forward, straight to the next box.
    Below,
    /// Forward, to any other.
    Right,
    /// Back, or a retry, whichever row that leads to.
    Left,
}

/// The line that edges share on their way into one state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rail {
    side: Side,
    to: usize,
    is_timeout: bool,
}

struct Layout<'a> {
    rows: Vec<&'a Census>,
    rails: BTreeSet<Rail>,
    box_width: usize,
}

pub fn draw(job_type: &AnyJobType, states: &[Census]) -> Markup {
    let edges: Vec<_> = job_type.machine().edges().collect();
    let layout = Layout::new(states, &edges);
    let (left, right) = (layout.left(), layout.left() + layout.box_width);
    let width = right + (layout.rails_on(Side::Right).count() + 1) * RAIL_GAP + MARGIN;
    let height = top(states.len()) + BOX_HEIGHT + MARGIN - ROW;
    html! {
        svg.diagram viewBox={ "0 0 " (width) " " (height) } width=(width) role="group" aria-label="State diagram" {
            marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
                markerUnits="userSpaceOnUse" orient="auto-start-reverse" { path d="M0 0L8 4L0 8z" {} }
            @for (row, census @ Census { state, .. }) in layout.rows.iter().enumerate() {
                g.state.(Tone::of(*state, job_type)).terminal[state.is_terminal()] {
                    @for edge in edges.iter().filter(|it| it.from() == *state) {
                        path.edge.timeout[edge.timeout().is_some()] d=(layout.path(*edge)) marker-start="url(#arrow)" {}
                    }
                    a href=(Link::list(job_type.kind()).with(Field::State, state.name())) {
                        @let middle = top(row) + BOX_HEIGHT / 2;
                        rect x=(left) y=(top(row)) width=(layout.box_width) height=(BOX_HEIGHT) {}
                        text x=(left + MARGIN + 4) y=(middle) { (display(printable(state.name()))) }
                        text.count x=(right - MARGIN - 4) y=(middle) { (count(census)) }
                    }
                }
            }
        }
    }
}

fn top(row: usize) -> usize {
    MARGIN + row * ROW
}

/// Puts each state after those that lead forward to it, and the terminal ones last.
fn in_reading_order<'a>(states: &'a [Census], edges: &[Edge]) -> Vec<&'a Census> {
    let (mut left, mut ordered) = (Vec::from_iter(states), Vec::new());
    let waits = |state: StateInfo, left: &[&Census]| {
        let mut into = edges.iter().filter(|it| it.kind() == EdgeKind::Forward && it.to() == state);
        into.any(|edge| edge.from() != state && left.iter().any(|it| it.state == edge.from()))
    };
    while let Some((next, _)) = left
        .iter()
        .enumerate()
        .min_by_key(|(_, it)| (it.state.is_terminal(), waits(it.state, &left)))
    {
        ordered.push(left.remove(next));
    }
    ordered
}

impl<'a> Layout<'a> {
    fn new(states: &'a [Census], edges: &[Edge]) -> Self {
        let letters = |it: &Census| it.state.name().chars().count() + count(it).len().max(5);
        let mut layout = Self {
            rows: in_reading_order(states, edges),
            rails: BTreeSet::new(),
            box_width: states.iter().map(letters).max().unwrap_or(0) * LETTER + 3 * MARGIN,
        };
        layout.rails = edges.iter().map(|edge| layout.course(*edge).1).collect();
        layout
    }

    fn rails_on(&self, side: Side) -> impl Iterator<Item = &Rail> {
        self.rails.iter().filter(move |it| it.side == side)
    }

    fn left(&self) -> usize {
        MARGIN + (self.rails_on(Side::Left).count() + 1) * RAIL_GAP
    }

    /// The row that an edge leaves, and the rail that it takes.
    fn course(&self, edge: Edge) -> (usize, Rail) {
        let row = |state| self.rows.iter().position(|it| it.state == state).unwrap_or(0);
        let (from, to) = (row(edge.from()), row(edge.to()));
        let side = match edge.kind() {
            EdgeKind::Forward if to == from + 1 => Side::Below,
            EdgeKind::Forward => Side::Right,
            _ => Side::Left,
        };
        (from, Rail { side, to, is_timeout: edge.timeout().is_some() })
    }

    /// It is drawn from the arrow's tip, so that the dashes of timeouts on one rail fall together.
    fn path(&self, edge: Edge) -> String {
        let (from, rail) = self.course(edge);
        let (left, right) = (self.left(), self.left() + self.box_width);
        // Inner rails end sooner, so they cross fewer.
        let (wall, across, outward, inward) = match rail.side {
            Side::Below => {
                return format!(
                    "M{} {}V{}",
                    left + self.box_width / 2,
                    top(rail.to),
                    top(from) + BOX_HEIGHT
                );
            }
            Side::Right => {
                let within = self.rails_on(Side::Right).filter(|it| **it <= rail).count();
                (right, right + (within + 1) * RAIL_GAP - CORNER, "", "-")
            }
            Side::Left => {
                let within = self.rails_on(Side::Left).filter(|it| **it >= rail).count();
                (left, left - (within + 1) * RAIL_GAP + CORNER, "-", "")
            }
        };
        let port = if rail.is_timeout { TIMEOUT_PORT } else { PORT };
        let (tip, tail) = (top(rail.to) + port, top(from) + BOX_HEIGHT - port);
        let (along, last) = if tail > tip { ("", tail - CORNER) } else { ("-", tail + CORNER) };
        format!(
            "M{wall} {tip}H{across}q{outward}{CORNER} 0 {outward}{CORNER} {along}{CORNER}\
             V{last}q0 {along}{CORNER} {inward}{CORNER} {along}{CORNER}H{wall}"
        )
    }
}
