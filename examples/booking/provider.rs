//! A stand-in for a provider, and an unforgiving one: it acts every time that it is asked.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use lifecycle_core::{BoxError, EffectError, EffectOutcome};

use super::{crash::Crash, trouble::Trouble};

/// It serves one booking, so a call's name does for its key.
pub struct Provider {
    log: PathBuf,
    trouble: Trouble,
    crash: Crash,
}

impl Provider {
    pub fn new(dir: &Path, trouble: Trouble, crash: Crash) -> Self {
        Self { log: dir.join("provider.log"), trouble, crash }
    }

    pub async fn call(&self, name: &str) -> Result<(), EffectError> {
        self.crash.reach(&format!("before-{name}-call"));
        let answer = match (name, self.trouble) {
            ("ship", Trouble::Decline) => Err(EffectError::declined("we do not ship there")),
            ("ship", Trouble::Outage) => Err(EffectError::did_not_happen("try again later")),
            _ => Ok(self.take_effect(name)?),
        };
        self.crash.reach(&format!("after-{name}-call"));
        answer
    }

    fn take_effect(&self, name: &str) -> io::Result<()> {
        let mut log = File::options().create(true).append(true).open(&self.log)?;
        log.write_all(format!("{name}\n").as_bytes())?;
        log.sync_all()
    }

    /// Whether the call took effect.
    pub async fn look_up(&self, name: &str) -> Result<EffectOutcome<()>, BoxError> {
        let log = match fs::read_to_string(&self.log) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read?,
        };
        let has_happened = log.lines().any(|line| line == name);
        Ok(if has_happened { EffectOutcome::Succeeded(()) } else { EffectOutcome::Failed })
    }
}
