//! What can keep a command from giving its result.

use std::io;
use std::path::PathBuf;

use crate::Diagnostic;

/// Why a file was not optimized. A loop that cannot be optimized is no error: the report says why.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A program, most likely the host compiler, could not be started.
    #[error("cannot run `{program}`: {source}")]
    Launch {
        /// Its name.
        program: String,
        /// What the system said.
        source: io::Error,
    },
    /// The host compiler refused the file.
    #[error("{}", message.trim_end())]
    Compiler {
        /// What it printed.
        message: String,
        /// Its exit status.
        status: u8,
    },
    /// The request cannot be met as it was put.
    #[error("{0}")]
    Refused(String),
    /// A package that is needed is not installed.
    #[error("{0}")]
    Missing(String),
    /// The steps of a `#pragma loopwright` or of a `Schedule` cannot be taken.
    #[error("{0}")]
    Steps(Box<Diagnostic>),
    /// Assembly or a machine file is wrong, or a simulated instruction cannot run.
    #[error("{0}")]
    Simulation(Box<Diagnostic>),
    /// A fault in Loopwright itself.
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    #[doc(hidden)]
    pub fn in_file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File { path: path.into(), source }
    }

    #[doc(hidden)]
    pub fn refused(why: impl ToString) -> Self {
        Self::Refused(why.to_string())
    }

    #[doc(hidden)]
    pub fn no_function(name: &str) -> Self {
        Self::Refused(format!("there is no function `{name}` with a loop"))
    }

    /// The one line of the message that says most.
    #[doc(hidden)]
    pub fn gist(&self) -> String {
        let message = self.to_string();
        message
            .lines()
            .find(|line| line.contains("error"))
            .or(message.lines().next())
            .unwrap_or_default()
            .into()
    }
}

pub type Result<T> = std::result::Result<T, Error>;

pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> String {
    let message =
        panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    message.unwrap_or("a panic").into()
}
