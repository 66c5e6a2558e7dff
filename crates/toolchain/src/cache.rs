//! Keeps the assembly of the support code from one run of the compiler to the next.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use etcetera::BaseStrategy;
use report::error::{Error, Result};

use crate::{CommandLine, Compiler, write_whole};

/// The code may end up in a shared library, whatever the command at hand is for.
const FLAGS: [&str; 8] = ["-O2", "-fPIC", "-w", "-S", "-xc", "-", "-o", "-"];

/// Ours, under `$XDG_CACHE_HOME` or `~/.cache`. It need not exist.
pub fn cache_folder() -> Result<PathBuf> {
    Ok(etcetera::choose_base_strategy().map_err(Error::refused)?.cache_dir().join("loopwright"))
}

/// The same under `$XDG_DATA_HOME` or `~/.local/share`, for what must outlast the cache.
pub fn data_folder() -> Result<PathBuf> {
    Ok(etcetera::choose_base_strategy().map_err(Error::refused)?.data_dir().join("loopwright"))
}

impl Compiler {
    /// What this `version` of the compiler makes of some C, for the target of `line` but with the `baseline` instructions.
    /// Where there is no cache, it is compiled each time.
    pub fn cached_assembly(
        &self,
        line: &CommandLine,
        version: &str,
        baseline: &str,
        source: &str,
    ) -> Option<String> {
        let arguments =
            [line.library_flags(), vec![baseline.into()], FLAGS.map(OsString::from).into()].concat();
        let name = digest(&(self.words(), &arguments, version, source)) + ".s";
        let path = cache_folder().ok().map(|folder| folder.join("runtime").join(name));
        // An entry begins with its checksum.
        let entry = path.as_ref().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        if let Some((_, assembly)) = entry.split_once('\n').filter(|(sum, assembly)| *sum == digest(assembly))
        {
            return Some(assembly.into());
        }
        let assembly = String::from_utf8(self.output(&arguments, Some(source.as_bytes())).ok()?).ok()?;
        if let Some(path) = path
            && std::fs::create_dir_all(path.parent()?).is_ok()
        {
            _ = write_whole(&path, format!("{}\n{assembly}", digest(&assembly)).as_bytes());
        }
        Some(assembly)
    }
}

pub fn digest(value: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
