//! Splitting the input into lines, on a thread of its own so that a slow pipe delays no commit.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    thread,
};

use tokio::sync::mpsc;

use super::{line::Line, options::Input};

/// The most lines that are committed together.
pub const BATCH: usize = 2048;
const MAX_LINE: usize = 1024 * 1024;
const SAMPLE: &[u8] = include_bytes!("sample.jsonl");

pub type Stream = Box<dyn Read + Send>;
/// A failure to read is the last item.
pub type Lines = mpsc::Receiver<io::Result<Numbered>>;

/// A line that is not blank, or what is wrong with it.
pub struct Numbered {
    pub number: u64,
    pub line: Result<Line, String>,
}

pub fn open(input: &Input, stdin: Stream) -> Result<Stream, String> {
    Ok(match input {
        Input::Sample => Box::new(SAMPLE),
        Input::Stdin => stdin,
        Input::File(path) => {
            Box::new(File::open(path).map_err(|error| format!("cannot open {path:?}: {error}"))?)
        }
    })
}

pub fn read_in_background(stream: Stream, has_families: bool) -> Lines {
    let (sender, receiver) = mpsc::channel(BATCH);
    thread::spawn(move || {
        let mut reader = Reader { stream: BufReader::new(stream), bytes: Vec::new(), number: 0 };
        while let Some(line) = reader.next_line(has_families).transpose() {
            let is_last = line.is_err();
            if sender.blocking_send(line).is_err() || is_last {
                break;
            }
        }
    });
    receiver
}

struct Reader {
    stream: BufReader<Stream>,
    bytes: Vec<u8>,
    number: u64,
}

impl Reader {
    fn next_line(&mut self, has_families: bool) -> io::Result<Option<Numbered>> {
        loop {
            self.bytes.clear();
            let mut bounded = self.stream.by_ref().take(MAX_LINE as u64 + 1);
            if bounded.read_until(b'\n', &mut self.bytes)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if self.number == 1 {
                refuse_other_formats(&self.bytes)?;
            }
            let line = if self.bytes.len() > MAX_LINE && !self.bytes.ends_with(b"\n") {
                self.stream.skip_until(b'\n')?;
                Some(Err(format!("it is longer than {MAX_LINE} bytes")))
            } else {
                Line::parse(&self.bytes, has_families).transpose()
            };
            if let Some(line) = line {
                return Ok(Some(Numbered { number: self.number, line }));
            }
        }
    }
}

/// One message serves better than a complaint about every line.
fn refuse_other_formats(start: &[u8]) -> io::Result<()> {
    let cure = match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "it is UTF-16; save it as UTF-8",
        [0x1f, 0x8b, ..] => "it is compressed; pipe it through `gzip -dc` to `replay -`",
        _ => return Ok(()),
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, cure))
}
