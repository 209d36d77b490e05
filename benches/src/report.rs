//! Writes a run into the manual: a table, and a chart.

use std::{fmt::Write, fs, path::Path};

use crate::measure::{Result, Row, Target, Unit};

const TABLE_START: &str = "<!-- results -->\n";
const TABLE_END: &str = "<!-- end of results -->";

pub fn write_docs(docs: &Path, rows: &[Row]) -> Result<()> {
    let page = docs.join("performance.md");
    let text = fs::read_to_string(&page)?;
    let (before, rest) = text.split_once(TABLE_START).ok_or("the page has no results marker")?;
    let (_, after) = rest.split_once(TABLE_END).ok_or("the page has no end-of-results marker")?;
    let rows: Vec<_> = rows.iter().filter(|row| row.is_headline || !row.is_met()).collect();
    let mut table =
        String::from("| Work | Ours | Baseline | Ratio | Target |\n|---|--:|---|--:|---|\n");
    for row in &rows {
        writeln!(table, "| {} |", row.cells().join(" | "))?;
    }
    fs::write(page, [before, TABLE_START, &table, TABLE_END, after].concat())?;
    Ok(fs::write(docs.join("performance.svg"), chart(&rows)?)?)
}

/// One bar for each row with a target, showing how many times better than its baseline ours is.
fn chart(rows: &[&Row]) -> Result<String> {
    let x = |advantage: f64| 520.0 + 70.0 * advantage.log2().clamp(-2.0, 4.0);
    let bars: Vec<_> = rows.iter().filter_map(|row| Some((row, advantages(row)?))).collect();
    let bottom = 56 + 22 * bars.len();
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="22" font-size="14">Times better than the baseline (log scale). The black tick is the target.</text>
"##,
        bottom + 12
    );
    for line in [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0] {
        writeln!(svg, r##"<path d="M{0:.0} 50V{bottom}" stroke="#ddd"/>"##, x(line))?;
        writeln!(
            svg,
            r##"<text x="{:.0}" y="44" text-anchor="middle" fill="#666">{line}x</text>"##,
            x(line)
        )?;
    }
    for (y, (row, (advantage, target))) in (56..).step_by(22).zip(bars) {
        let (left, right) = (x(advantage.min(1.0)), x(advantage.max(1.0)));
        let colour = if row.is_met() { "#2a7ab0" } else { "#d1495b" };
        writeln!(svg, r#"<text x="366" y="{}" text-anchor="end">{}</text>"#, y + 12, row.work)?;
        writeln!(
            svg,
            r#"<rect x="{left:.0}" y="{y}" width="{:.0}" height="15" fill="{colour}"/>"#,
            right - left + 1.0
        )?;
        writeln!(
            svg,
            r##"<path d="M{:.0} {}v19" stroke="#000" stroke-width="2"/>"##,
            x(target),
            y - 2
        )?;
        writeln!(
            svg,
            r#"<text x="{:.0}" y="{}">{advantage:.2}x</text>"#,
            right.max(x(target)) + 6.0,
            y + 12
        )?;
    }
    Ok(svg + "</svg>\n")
}

/// The measured and the required ratio, turned so that more is better.
fn advantages(row: &Row) -> Option<(f64, f64)> {
    let (Target::AtMost(bound) | Target::AtLeast(bound)) = row.target else { return None };
    let ratio = row.ratio()?;
    Some(if matches!(row.unit, Unit::PerSecond) {
        (ratio, bound)
    } else {
        (1.0 / ratio, 1.0 / bound)
    })
}
