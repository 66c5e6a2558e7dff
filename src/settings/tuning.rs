//! Finds and reads the tuning file of a source.

use std::path::{Component, Path, PathBuf};

use pipeline::Settings;
use pipeline::tune::{FILE_NAME, Scope, Stored, TuningFile, target};
use report::error::{Error, Result};
use report::shortened;

use crate::Tuning;

/// The entries for a source, or for text that comes from no file.
pub fn stored(source: Option<&Path>, tuning: &Tuning, settings: &Settings) -> Result<Stored> {
    let Some(path) = locate(source, tuning) else { return Ok(Stored::default()) };
    let file = read(&path)?;
    let scope = Scope {
        file: source.map(|source| name_in(&path, source)).transpose()?,
        function: settings.function.clone(),
        targets: settings.for_each_cpu().map(|settings| target(&settings)).collect(),
    };
    Ok(Stored::new(file, path.display().to_string(), scope))
}

/// The tuning file that builds of the source use, if there is one.
pub fn locate(source: Option<&Path>, tuning: &Tuning) -> Option<PathBuf> {
    match tuning {
        Tuning::Off => None,
        Tuning::File(path) => Some(path.clone()),
        Tuning::Nearest => {
            let source = source?.canonicalize().ok()?;
            let mut places = source.ancestors().skip(1).map(|folder| folder.join(FILE_NAME));
            places.find(|path| path.is_file()).map(shortened)
        }
    }
}

pub fn read(path: &Path) -> Result<TuningFile> {
    let text = std::fs::read_to_string(path).map_err(Error::in_file(path))?;
    TuningFile::parse(&text).map_err(|fault| Error::Refused(format!("{}:{fault}", path.display())))
}

/// The name of a source in a tuning file: its path relative to that file's folder.
pub fn name_in(tuning: &Path, source: &Path) -> Result<String> {
    let folder = folder_of(tuning);
    let [from, to] = [&folder, source].map(|path| path.canonicalize().map_err(Error::in_file(path)));
    let (from, to) = (from?, to?);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(to.components().skip(shared)).collect();
    Ok(way.to_string_lossy().trim().replace(char::is_control, "?"))
}

pub fn folder_of(file: &Path) -> PathBuf {
    Path::new(".").join(file).with_file_name("")
}
