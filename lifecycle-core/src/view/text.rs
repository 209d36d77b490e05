//! Durations and tables, for a person.

use alloc::{string::String, vec::Vec};
use core::fmt;

pub(crate) use crate::base::timestamp::Span;

/// Prints with a closure, like `fmt::from_fn`, which is newer than the oldest supported compiler.
pub(crate) struct Printer<F>(pub F);

impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> fmt::Display for Printer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0(f)
    }
}

/// A cell that is wider than this pushes the rest of its own row along, and no other.
const WIDEST_COLUMN: usize = 40;

/// Prints each row on a new line, indented, with the columns lined up.
pub(crate) fn write_table(f: &mut fmt::Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let mut widths = Vec::new();
    for row in rows {
        widths.resize(widths.len().max(row.len()), 0);
        // A row's last cell is not padded, so a short row can end in a long note.
        for (width, cell) in widths.iter_mut().zip(row).take(row.len().saturating_sub(1)) {
            let needed = cell.chars().count();
            if needed <= WIDEST_COLUMN {
                *width = needed.max(*width);
            }
        }
    }
    for row in rows {
        let Some((last, cells)) = row.split_last() else { continue };
        f.write_str("\n  ")?;
        for (cell, width) in cells.iter().zip(&widths) {
            write!(f, "{cell:width$}  ")?;
        }
        f.write_str(last)?;
    }
    Ok(())
}
