//! The tuning file that a source's winners go to.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use pipeline::tune::{Choice, FILE_NAME, Key, TuningFile};
use report::error::{Error, Result};
use report::shortened;
use toolchain::write_whole;

use crate::Tuning;
use crate::settings::tuning::{folder_of, locate, name_in, read};

pub struct TuningStore {
    pub path: PathBuf,
    /// What its entries call the source.
    pub source: String,
}

impl TuningStore {
    /// The file that builds of the source use, or else a new one: at the top of its project, or beside it.
    /// Fails now if saving would.
    pub fn of(source: &Path, tuning: &Tuning, is_in_project: bool) -> Result<Self> {
        let real = source.canonicalize().map_err(Error::in_file(source))?;
        let new = if is_in_project && source.is_relative() {
            FILE_NAME.into()
        } else {
            real.with_file_name(FILE_NAME)
        };
        let path = locate(Some(source), tuning).unwrap_or_else(|| shortened(new));
        tempfile::tempfile_in(folder_of(&path)).map_err(Error::in_file(&path))?;
        let store = Self { source: name_in(&path, source)?, path };
        store.open().map(|_| store)
    }

    pub fn stored(&self, key: &Key) -> Result<Option<Choice>> {
        let own = self.open()?.entries.into_iter().filter(|entry| entry.key == *key);
        Ok(own.flat_map(|entry| entry.choice).next())
    }

    /// Reads the file anew, since another run may have added to it.
    pub fn save(&self, key: &Key, choice: &Choice, comment: &str) -> Result<()> {
        let mut file = self.open()?;
        file.set(key, choice, comment);
        write_whole(&self.path, file.to_string().as_bytes())
    }

    /// Removes entries of the source, and gives their number.
    pub fn remove(&self, is_stale: impl Fn(&Key) -> bool) -> Result<usize> {
        let mut file = self.open()?;
        match file.remove(|key| key.file == self.source && is_stale(key)) {
            0 => Ok(0),
            removed => write_whole(&self.path, file.to_string().as_bytes()).map(|()| removed),
        }
    }

    fn open(&self) -> Result<TuningFile> {
        match read(&self.path) {
            Err(Error::File { source, .. }) if source.kind() == ErrorKind::NotFound => {
                Ok(TuningFile::default())
            }
            other => other,
        }
    }
}
