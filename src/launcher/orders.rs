//! What a command that runs a whole build asks of each launcher in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use report::error::{Error, Result};
use serde::{Deserialize, Serialize};
use toolchain::{is_compiler_name, namesakes, own_path, path_with_links, write_whole};

/// Names the file that holds them.
const VARIABLE: &str = "LOOPWRIGHT_ORDERS";

#[derive(Default, Serialize, Deserialize)]
pub struct Orders {
    pub treatment: Treatment,
    /// These follow the build's own.
    pub flags: Vec<OsString>,
    /// Where to record each command.
    pub ledger: Option<PathBuf>,
    /// The scratch copy that is being built, and the user's folder.
    pub copy: Option<[PathBuf; 2]>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Treatment {
    #[default]
    Optimize,
    /// These nests and no others, as the ledger names them.
    Only(BTreeSet<String>),
    /// Each source is [kept](super::kept) in a folder, under its key.
    AsWritten { texts: PathBuf },
    /// Objects that were [prepared](super::StandIn) stand in for the sources that have their keys. Each link gets the `runtime` that they call.
    Substitute { objects: BTreeMap<String, PathBuf>, runtime: PathBuf },
}

/// What the user has told the command that runs the build.
#[derive(Clone)]
pub struct Handed {
    /// Our options, for its launchers.
    pub flags: Vec<String>,
    /// In place of `$CC`.
    pub compiler: Option<String>,
}

impl Handed {
    /// As `LOOPWRIGHT_FLAGS` has them.
    pub fn joined(&self) -> Result<String> {
        shlex::try_join(self.flags.iter().map(String::as_str)).map_err(Error::refused)
    }
}

/// A `$CC` or `$FC` that is a whole path, as conda sets it, would pass the links by.
fn within_reach(compiler: String) -> Result<String> {
    let path = Path::new(&compiler);
    let Some(name) = path.file_name().filter(|name| path.is_absolute() && is_compiler_name(name)) else {
        return Ok(compiler);
    };
    Ok(
        match namesakes(name)
            .next()
            .is_some_and(|first| first.canonicalize().ok() == path.canonicalize().ok())
        {
            true => name.display().to_string(),
            false => format!("{} {compiler}", own_path()?.display()),
        },
    )
}

impl Orders {
    /// None outside such a build, and in a process that has outlived it.
    pub fn received() -> Option<Self> {
        serde_json::from_slice(&std::fs::read(std::env::var_os(VARIABLE)?).ok()?).ok()
    }

    /// Has a build run its compilers through us. `links` is where those go, if not to last.
    pub fn give(
        &self,
        build: &mut Command,
        handed: &Handed,
        scratch: &Path,
        links: Option<&Path>,
    ) -> Result<()> {
        let file = scratch.join("orders");
        write_whole(&file, &serde_json::to_vec(self).map_err(Error::refused)?)?;
        build
            .env(VARIABLE, file)
            .env("LOOPWRIGHT_FLAGS", handed.joined()?)
            .env("PATH", path_with_links(links)?);
        for (variable, chosen) in [("CC", handed.compiler.clone()), ("FC", None), ("F77", None)] {
            if let Some(compiler) = chosen.or(std::env::var(variable).ok()) {
                build.env(variable, within_reach(compiler)?);
            }
        }
        Ok(())
    }

    /// A file's path from the top of the copy, or else its whole path.
    pub fn name(&self, path: &Path) -> PathBuf {
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let inside = self.copy.as_ref().and_then(|[copy, _]| real.strip_prefix(copy).ok());
        inside.unwrap_or(&real).into()
    }

    /// The file of which this is a copy. The tuning file is found from there.
    pub fn original(&self, path: &Path) -> Option<PathBuf> {
        let [_, folder] = self.copy.as_ref()?;
        Some(folder.join(self.name(path))).filter(|original| original.is_file())
    }
}
