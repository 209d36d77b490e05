//! Stand-ins for the machines that agents work in, which cost money until they are destroyed.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// Each sandbox is a folder.
pub struct Sandboxes(PathBuf);

impl Sandboxes {
    pub fn new(dir: &Path) -> Self {
        Self(dir.join("sandboxes"))
    }

    pub fn create(&self, name: &str) -> io::Result<String> {
        fs::create_dir_all(self.0.join(name)).map(|()| name.into())
    }

    pub fn exists(&self, name: &str) -> io::Result<bool> {
        self.0.join(name).try_exists()
    }

    pub fn save_notes(&self, name: &str, notes: &str) -> io::Result<()> {
        fs::write(self.0.join(name).join("notes.txt"), notes)
    }

    /// It is safe to repeat.
    pub fn destroy(&self, name: &str) -> io::Result<()> {
        if self.exists(name)? { fs::remove_dir_all(self.0.join(name)) } else { Ok(()) }
    }
}
