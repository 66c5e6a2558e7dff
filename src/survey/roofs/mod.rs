//! Measures this machine's roofs with a small C program, and remembers them in the user's cache folder.

mod host;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use machine::roofline::{Cache, Peak, Rate, Roofs};
use report::error::{Error, Result};
use serde::{Deserialize, Serialize};
use toolchain::{Compiler, Scratch, cache_folder, write_whole};

use self::host::Host;
use crate::timing::Progress;

/// The program has its own vectors, and its scalar loops must stay scalar.
const FLAGS: &str =
    "-O2 -march=native -ffp-contract=fast -fno-tree-vectorize -fno-tree-slp-vectorize -pthread -w";
/// Memory is measured on four times the caches, within these bounds.
const MEMORY_BYTES: [u64; 2] = [256 << 20, 2 << 30];
/// A measurement that got less than this share of the CPU time was disturbed by other programs.
const UNDISTURBED: f64 = 0.85;

#[derive(Serialize, Deserialize)]
struct Remembered {
    host: Host,
    roofs: Roofs,
    was_disturbed: bool,
}

/// Those that were remembered, unless they are wanted `afresh`. Adds what the user should know to `notes`.
pub fn own_roofs(compiler: &str, afresh: bool, progress: Progress, notes: &mut Vec<String>) -> Result<Roofs> {
    let (host, file) = (Host::this(), cache_file());
    let known = file.as_ref().ok().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
    let remembered = match known.filter(|known: &Remembered| !afresh && known.host == host) {
        Some(known) => known,
        None => {
            let measured = measure(host, &Compiler::named(compiler)?, progress).map_err(|error| {
                let remedy = "give --machine, or --peak and --bandwidth";
                Error::Refused(format!("cannot measure this machine: {}; {remedy}", error.gist()))
            })?;
            let saved = file.and_then(|file| save(&measured, &file));
            notes.extend(saved.err().map(|error| format!("the roofs cannot be remembered: {error}")));
            measured
        }
    };
    let caution =
        "other programs ran while the roofs were measured, so they are too low; --measure tries again";
    notes.extend(remembered.was_disturbed.then(|| caution.into()));
    Ok(remembered.roofs)
}

fn cache_file() -> Result<PathBuf> {
    Ok(cache_folder()?.join("roofs.json"))
}

fn save(remembered: &Remembered, file: &Path) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder).map_err(Error::in_file(folder))?;
    write_whole(file, format!("{:#}\n", serde_json::json!(remembered)).as_bytes())
}

fn measure(host: Host, compiler: &Compiler, progress: Progress) -> Result<Remembered> {
    let folder = Scratch::new()?;
    let (program, threads) = (folder.path().join("measure"), host.threads as u64);
    let words = FLAGS.split(' ').chain(["-xc", "-", "-o"]).map(OsString::from);
    let arguments: Vec<_> = words.chain([program.clone().into()]).collect();
    compiler.output(&arguments, Some(include_bytes!("measure.c")))?;
    let mut meter = Meter { program, threads, least_share: 1.0 };

    let mut peak = |ty: &str| -> Result<Peak> {
        progress(&format!("measuring the peaks in {ty}"));
        let scalar = Some(meter.run(&format!("scalar-{ty}"), 1, 1 << 20)?);
        Ok(Peak { scalar, simd: meter.rate(&format!("simd-{ty}"), |_| 1 << 20)? })
    };
    let (double, float) = (peak("double")?, peak("float")?);

    let (mut caches, mut nearer) = (Vec::new(), None::<u64>);
    for cache in &host.caches {
        let (name, bytes) = (format!("L{}", cache.level), cache.bytes * cache.copies);
        progress(&format!("measuring the bandwidth of {name}"));
        // Well inside this level, and well outside the one before.
        let share = |threads: u64| {
            ((bytes / threads).min(cache.bytes) / 2).min(nearer.map_or(u64::MAX, |size| size * 4))
        };
        caches.push(Cache { name, bytes, bandwidth: meter.rate("bandwidth", share)? });
        nearer = Some(cache.bytes);
    }
    progress("measuring the bandwidth of memory");
    let beyond =
        (4 * caches.iter().map(|cache| cache.bytes).sum::<u64>()).clamp(MEMORY_BYTES[0], MEMORY_BYTES[1]);
    let memory = meter.rate("bandwidth", |threads| beyond / threads)?;

    let roofs =
        Roofs { name: host.processor.clone(), threads: Some(host.threads), double, float, caches, memory };
    Ok(Remembered { host, roofs, was_disturbed: meter.least_share < UNDISTURBED })
}

struct Meter {
    program: PathBuf,
    threads: u64,
    /// Of the processors, in any measurement so far.
    least_share: f64,
}

impl Meter {
    /// `bytes` gives each thread's data, for a number of threads.
    fn rate(&mut self, kind: &str, bytes: impl Fn(u64) -> u64) -> Result<Rate> {
        let one = self.run(kind, 1, bytes(1))?;
        let all = if self.threads > 1 { self.run(kind, self.threads, bytes(self.threads))? } else { one };
        Ok(Rate { one_thread: Some(one), all_threads: all.max(one) })
    }

    fn run(&mut self, kind: &str, threads: u64, bytes: u64) -> Result<f64> {
        let done =
            Command::new(&self.program).args([kind, &threads.to_string(), &bytes.to_string()]).output();
        let done =
            done.map_err(|source| Error::Launch { program: self.program.display().to_string(), source })?;
        let printed = String::from_utf8_lossy(&done.stdout);
        let [rate, share] = printed.split_whitespace().flat_map(str::parse).collect::<Vec<f64>>()[..] else {
            let why = String::from_utf8_lossy(&done.stderr);
            return Err(Error::Refused(format!("{} ({})", why.trim(), done.status)));
        };
        self.least_share = self.least_share.min(share);
        Ok(rate)
    }
}
