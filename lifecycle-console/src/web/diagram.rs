//! Draws a machine as one column of states with rails beside it. All edges into a state share a
//! rail, so that any machine can be drawn with no line through a box.

use std::collections::BTreeSet;

use lifecycle_core::{
    __console::{AnyJobType, Census, printable},
    EdgeKind,
    types::{Edge, StateInfo},
};
use maud::{Markup, display, html};

use super::{
    link::{Field, Link},
    parts::Tone,
};

// In pixels.
const BOX_HEIGHT: usize = 40;
const ROW: usize = 66;
const RAIL_GAP: usize = 18;
const CORNER: usize = 8;
const MARGIN: usize = 12;
const LETTER: usize = 9;
/// An edge arrives this far below a box's top, and leaves this far above its bottom.
const PORT: usize = 12;

/// How an edge is drawn: straight down, or along a rail on the right (`Down`) or the left (`Up`).
#[derive(Clone, Copy, PartialEq, Eq)]
enum Course {
    /// Straight to the next box.
    Step,
    Down,
    Up,
}

struct Layout {
    rows: Vec<Census>,
    /// The rows that have a rail on each side. Inner rails end sooner, so they cross fewer.
    right_rails: BTreeSet<usize>,
    left_rails: BTreeSet<usize>,
    box_width: usize,
}

pub fn draw(job_type: &AnyJobType, states: &[Census]) -> Markup {
    let edges: Vec<_> = job_type.machine().edges().collect();
    let layout = Layout::new(states, &edges);
    let (left, right) = (layout.left(), layout.left() + layout.box_width);
    let width = right + (layout.right_rails.len() + 1) * RAIL_GAP + MARGIN;
    let height = top(states.len()) + BOX_HEIGHT + MARGIN - ROW;
    html! {
        svg.diagram viewBox={ "0 0 " (width) " " (height) } width=(width) role="group" aria-label="State diagram" {
            marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
                markerUnits="userSpaceOnUse" orient="auto" { path d="M0 0L8 4L0 8z" {} }
            @for (row, Census { state, count, .. }) in layout.rows.iter().enumerate() {
                g.state.(Tone::of(*state, job_type)).terminal[state.is_terminal()] {
                    @for edge in edges.iter().filter(|it| it.from() == *state) {
                        path.edge.timeout[edge.timeout().is_some()] d=(layout.path(*edge)) marker-end="url(#arrow)" {}
                    }
                    a href=(Link::list(job_type.kind()).with(Field::State, state.name())) {
                        @let middle = top(row) + BOX_HEIGHT / 2;
                        rect x=(left) y=(top(row)) width=(layout.box_width) height=(BOX_HEIGHT) {}
                        text x=(left + MARGIN + 4) y=(middle) { (display(printable(state.name()))) }
                        text.count x=(right - MARGIN - 4) y=(middle) { (count) }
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
fn in_reading_order(states: &[Census], edges: &[Edge]) -> Vec<Census> {
    let (mut left, mut ordered) = (states.to_vec(), Vec::new());
    let waits = |state: StateInfo, left: &[Census]| {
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

impl Layout {
    fn new(states: &[Census], edges: &[Edge]) -> Self {
        let letters =
            |it: &Census| it.state.name().chars().count() + it.count.to_string().len().max(5);
        let mut layout = Self {
            rows: in_reading_order(states, edges),
            right_rails: BTreeSet::new(),
            left_rails: BTreeSet::new(),
            box_width: states.iter().map(letters).max().unwrap_or(0) * LETTER + 3 * MARGIN,
        };
        for edge in edges {
            match layout.course(*edge) {
                (Course::Step, ..) => false,
                (Course::Down, _, to) => layout.right_rails.insert(to),
                (Course::Up, _, to) => layout.left_rails.insert(to),
            };
        }
        layout
    }

    fn left(&self) -> usize {
        MARGIN + (self.left_rails.len() + 1) * RAIL_GAP
    }

    /// Which way an edge runs, from which row and to which.
    fn course(&self, edge: Edge) -> (Course, usize, usize) {
        let row = |state| self.rows.iter().position(|it| it.state == state).unwrap_or(0);
        let (from, to) = (row(edge.from()), row(edge.to()));
        let course = match to.saturating_sub(from) {
            0 => Course::Up,
            1 => Course::Step,
            _ => Course::Down,
        };
        (course, from, to)
    }

    fn path(&self, edge: Edge) -> String {
        let (course, from, to) = self.course(edge);
        let (left, right) = (self.left(), self.left() + self.box_width);
        match course {
            Course::Step => {
                format!("M{} {}V{}", left + self.box_width / 2, top(from) + BOX_HEIGHT, top(to))
            }
            Course::Down => {
                let rail = right + (self.right_rails.range(..=to).count() + 1) * RAIL_GAP;
                let (start, end) = (top(from) + BOX_HEIGHT - PORT, top(to) + PORT);
                let (turn, last) = (rail - CORNER, end - CORNER);
                format!(
                    "M{right} {start}H{turn}q{CORNER} 0 {CORNER} {CORNER}V{last}q0 {CORNER} -{CORNER} {CORNER}H{right}"
                )
            }
            Course::Up => {
                let rail = left - (self.left_rails.range(to..).count() + 1) * RAIL_GAP;
                let (start, end) = (top(from) + BOX_HEIGHT - PORT, top(to) + PORT);
                let (turn, last) = (rail + CORNER, end + CORNER);
                format!(
                    "M{left} {start}H{turn}q-{CORNER} 0 -{CORNER} -{CORNER}V{last}q0 -{CORNER} {CORNER} -{CORNER}H{left}"
                )
            }
        }
    }
}
