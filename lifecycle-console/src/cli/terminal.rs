//! Tables, JSON lines and questions, in which nobody's text can steer the terminal.

use std::{
    fmt::Display,
    io::{self, BufRead, Write},
    process::ExitCode,
};

use lifecycle_core::__console::printable;
use serde::Serialize;
use tabwriter::TabWriter;

use crate::problem::{Fault, Problem};

type Output<'a> = &'a mut (dyn Write + Send);

pub struct Terminal<'a> {
    input: &'a mut (dyn BufRead + Send),
    output: Output<'a>,
    errors: Output<'a>,
    pub wants_json: bool,
    has_complained: bool,
}

#[derive(Default)]
pub struct Table(Vec<String>);

impl Table {
    pub fn row(&mut self, cells: &[&dyn Display]) {
        let cells: Vec<_> = cells.iter().map(escaped).collect();
        self.0.push(cells.join("\t"));
    }

    fn write(&self, to: Output<'_>) -> io::Result<()> {
        let mut padded = Vec::new();
        let mut aligned = TabWriter::new(&mut padded);
        self.0.iter().try_for_each(|row| writeln!(aligned, "{row}"))?;
        aligned.flush()?;
        padded.lines().try_for_each(|line| writeln!(to, "{}", line?.trim_end()))
    }
}

fn escaped(text: impl Display) -> String {
    printable(&text.to_string()).to_string()
}

impl<'a> Terminal<'a> {
    pub fn new(
        input: &'a mut (dyn BufRead + Send),
        output: Output<'a>,
        errors: Output<'a>,
        wants_json: bool,
    ) -> Self {
        Self { input, output, errors, wants_json, has_complained: false }
    }

    pub fn line(&mut self, text: impl Display) -> io::Result<()> {
        writeln!(self.output, "{}", escaped(text))
    }

    pub fn table(&mut self, table: &Table) -> io::Result<()> {
        table.write(self.output)
    }

    /// Prints one line of JSON. It also escapes the control characters and direction marks that
    /// JSON allows raw, since they could steer the terminal.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = String::new();
        for character in serde_json::to_string(value)?.chars() {
            if matches!(character, ' '..='~') || escaped(character).starts_with(character) {
                line.push(character);
            } else {
                line.extend(
                    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
                );
            }
        }
        writeln!(self.output, "{line}")
    }

    /// Says something that is no part of the result.
    pub fn remark(&mut self, text: impl Display) -> io::Result<()> {
        writeln!(self.errors, "{}", escaped(text))
    }

    pub fn remark_table(&mut self, table: &Table) -> io::Result<()> {
        table.write(self.errors)
    }

    pub fn complain(&mut self, problem: impl Display) {
        self.has_complained = true;
        // If standard error fails too, the exit code still shows the failure.
        let _ = self.remark(format_args!("error: {problem}"));
    }

    /// Goes on only after a yes. `otherwise` tells a script what to do instead.
    pub fn confirm(&mut self, question: &str, otherwise: &str) -> Result<(), Problem> {
        write!(self.errors, "{} [y/N] ", escaped(question))?;
        self.errors.flush()?;
        let mut answer = String::new();
        if self.input.read_line(&mut answer)? == 0 {
            writeln!(self.errors)?;
            return Err(Problem::new(
                Fault::Refused,
                format!("nobody answered, so nothing changed; {otherwise}"),
            ));
        }
        if ["y", "yes"].iter().any(|yes| answer.trim().eq_ignore_ascii_case(yes)) {
            return Ok(());
        }
        Err(Problem::new(Fault::Refused, "the answer was not yes, so nothing changed"))
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.has_complained { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}
