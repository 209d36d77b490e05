//! A stand-in for a payment provider, and an unforgiving one: it pays every time that it is asked.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use lifecycle_core::IdempotencyKey;

pub struct Provider {
    log: PathBuf,
}

impl Provider {
    pub fn new(dir: &Path) -> Self {
        Self { log: dir.join("refunds.log") }
    }

    /// Pays, and returns a receipt. The key is written down, but does not stop a second payment.
    pub fn refund(&self, key: &IdempotencyKey, order: &str, cents: u64) -> io::Result<String> {
        let receipt = format!("receipt-{}", self.payments()?.len() + 1);
        let mut log = File::options().create(true).append(true).open(&self.log)?;
        log.write_all(format!("{receipt} {key} {order} {cents}\n").as_bytes())?;
        log.sync_all()?;
        Ok(receipt)
    }

    /// The receipt of the payment that was made with this key, if there was one.
    pub fn look_up(&self, key: &IdempotencyKey) -> io::Result<Option<String>> {
        Ok(self.payments()?.iter().find_map(|line| {
            let (receipt, rest) = line.split_once(' ')?;
            rest.starts_with(key.as_str()).then(|| receipt.to_owned())
        }))
    }

    /// One line for each call that it has had.
    pub fn payments(&self) -> io::Result<Vec<String>> {
        match fs::read_to_string(&self.log) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => Ok(read?.lines().map(str::to_owned).collect()),
        }
    }
}
