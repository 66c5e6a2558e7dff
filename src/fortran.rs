//! Runs gfortran with our plugin: once to export a source's loops, and again to put the calls of our code in.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use frontend_c::Preprocessed;
use frontend_gimple::{Export, PLUGIN};
use report::error::{Error, Result};
use toolchain::{Input, Plugin, Product, Scratch, cache_folder, write_whole};

use crate::settings::Invocation;

/// A Fortran source as gfortran has optimized it so far.
pub struct Exported {
    pub export: Export,
    /// The macros that our C is compiled under.
    pub host: Preprocessed,
}

/// What goes into a Fortran source's object.
#[derive(Hash)]
pub struct Patched {
    /// Our C, which needs no preprocessing.
    pub text: Vec<u8>,
    /// The plugin's instructions, by the digest of the function that they are for.
    pub programs: Vec<(u64, String)>,
}

/// The plugin for one compiler, and a place for what it writes.
pub struct Session<'a> {
    invocation: &'a Invocation,
    plugin: Plugin,
    scratch: Scratch,
}

impl<'a> Session<'a> {
    pub fn new(invocation: &'a Invocation) -> Result<Self> {
        let scratch = Scratch::new()?;
        Ok(Self { invocation, plugin: invocation.compiler.plugin(&PLUGIN, scratch.path())?, scratch })
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(tempfile::tempdir_in(self.scratch.path()).map_err(Error::in_file(self.scratch.path()))?.keep())
    }

    /// Runs the user's own command, and passes its messages on. Gives an export for each source, or None if it has
    /// failed. It must then be run without the plugin, which may be what made it fail.
    pub fn run(&self, arguments: &[OsString], input: &[u8]) -> Result<Option<Vec<Export>>> {
        let records = self.folder()?;
        let has_colours =
            std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|own| own != "dumb");
        let colours = Vec::from_iter(has_colours.then(|| "-fdiagnostics-color".into()));
        let arguments = [&colours[..], &self.plugin.flags(&[("export", &records)]), arguments].concat();
        let done = self.invocation.compiler.captured(&arguments, input)?;
        if !done.status.success() {
            return Ok(None);
        }
        _ = (std::io::stdout().write_all(&done.stdout), std::io::stderr().write_all(&done.stderr));
        read_all(&records).map(Some)
    }

    /// Compiles a source only to read it. The modules that it defines go to a folder that is searched too.
    pub fn export(&self, source: &Path, modules: &Path) -> Result<Exported> {
        let (Invocation { compiler, line, .. }, records) = (self.invocation, self.folder()?);
        let line = if line.hides_gimple().is_some() {
            line.with("-fno-lto").with(line.level().unwrap_or("-O2"))
        } else {
            line.clone()
        };
        let arguments = line.for_fortran_source(source, &self.scratch.path().join("unused.o"), Some(modules));
        compiler.output(&[self.plugin.flags(&[("export", &records)]), arguments].concat(), None)?;
        self.with_host(read_all(&records)?.pop().unwrap_or_default())
    }

    pub fn with_host(&self, export: Export) -> Result<Exported> {
        let Invocation { compiler, line, .. } = self.invocation;
        let host = compiler.preprocess(&line.for_c(), Input::Text(b"#include <features.h>\n"))?;
        Ok(Exported { export, host: Preprocessed::read(&host) })
    }

    /// Makes the object of a source whose modules have been written. It fails unless gfortran still calls vector math
    /// exactly where it did in the `original`, since the bits of those loops depend on that.
    pub fn compile(&self, source: &Path, patched: &Patched, original: &Export, output: &Path) -> Result<()> {
        let (Invocation { compiler, line, .. }, folder) = (self.invocation, self.folder()?);
        let [records, patches] = [self.folder()?, self.folder()?];
        let [theirs, ours] = ["source.o", "nests.o"].map(|name| folder.join(name));
        for (digest, program) in &patched.programs {
            write_whole(&patches.join(digest.to_string()), program.as_bytes())?;
        }
        let flags = self.plugin.flags(&[("export", &records), ("patches", &patches)]);
        let for_c = if line.protects_parentheses() {
            line.for_c().with("-fno-associative-math")
        } else {
            line.for_c()
        };
        let mut compiled = Ok(true);
        std::thread::scope(|scope| {
            scope.spawn(|| compiled = compiler.compile(&for_c, &patched.text, Product::Object, &ours));
            compiler.output(&[flags, line.for_fortran_source(source, &theirs, None)].concat(), None)
        })?;
        compiled?;
        let second = read_all(&records)?.pop().unwrap_or_default();
        if patched.programs.iter().any(|(digest, _)| !second.patched.contains(digest)) {
            return Err(Error::refused("gfortran has compiled its procedure in two ways"));
        } else if second.vector_calls != original.vector_calls {
            return Err(Error::refused("gfortran would then call vector math elsewhere than it does"));
        }
        compiler.merge(&[&theirs, &ours], output)
    }
}

fn read_all(records: &Path) -> Result<Vec<Export>> {
    let read = |file: std::io::Result<std::fs::DirEntry>| {
        let text = file.and_then(|file| std::fs::read(file.path())).map_err(Error::in_file(records))?;
        Export::read(&text)
            .map_err(|error| Error::Internal(format!("the plugin's export cannot be read: {error}")))
    };
    std::fs::read_dir(records).map_err(Error::in_file(records))?.map(read).collect()
}

/// Whether the `make` that has started us has yet to be told that the plugin cannot be had.
pub fn is_news() -> bool {
    let Some(cache) = cache_folder().ok().filter(|_| std::env::var_os("MAKELEVEL").is_some()) else {
        return true;
    };
    let (note, make) = (cache.join("told"), std::os::unix::process::parent_id().to_string());
    let is_told = std::fs::read_to_string(&note).is_ok_and(|told| told == make);
    _ = std::fs::create_dir_all(&cache).map(|()| write_whole(&note, make.as_bytes()));
    !is_told
}
