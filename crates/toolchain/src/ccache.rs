//! What it takes for ccache to keep optimized objects, and to serve each only to the builds that would make it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use report::error::{Error, Result};

use crate::ancestors::ancestors;
use crate::links::leads_to;
use crate::{cache_folder, write_whole};

/// The command of the ccache that is waiting for our output, if one is. When it gives up on a command it calls `exec`,
/// and so is no ancestor.
pub fn waiting_ccache() -> Option<Vec<OsString>> {
    let process = ancestors().find(|process| is_ccache(&process.join("exe")))?;
    let words = std::fs::read(process.join("cmdline")).ok()?;
    Some(
        words
            .strip_suffix(&[0])?
            .split(|&byte| byte == 0)
            .map(|word| OsString::from_vec(word.into()))
            .collect(),
    )
}

pub fn is_ccache(program: &Path) -> bool {
    leads_to(program, "ccache")
}

/// Lines for the preprocessed text by which ccache knows an object. They add the `stamp` to that text, and include
/// a file that names `__TIME__`, so that ccache asks for the text each time.
pub fn lines_for_ccache(stamp: &str) -> Result<String> {
    let folder = cache_folder()?;
    let header = folder.join("ccache.h");
    if !header.exists() {
        std::fs::create_dir_all(&folder).map_err(Error::in_file(&folder))?;
        write_whole(&header, b"/* __TIME__ turns off the direct mode of ccache. */\n")?;
    }
    Ok(format!("\n# 1 \"{}\"\n# 1 \"<loopwright {stamp}>\"\n", header.display()))
}
