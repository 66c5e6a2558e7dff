//! Runs one command of a build as the orders say, and records it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ir::Reason;
use itertools::Itertools;
use report::error::{Error, Result};
use toolchain::{CommandLine, Input, Product, QUIET_FLAG, digest, replace_file, write_whole};

use super::ledger::{Compiled, Record};
use super::orders::{Orders, Treatment};
use super::{Launched, launch, stamp};
use crate::settings::Invocation;

pub fn follow(invocation: &Invocation, arguments: &[OsString], orders: &Orders) -> Result<Launched> {
    let Invocation { compiler, line, .. } = invocation;
    let Some(product) = line.product() else { return launch(invocation, arguments, orders) };
    let mut record = record(invocation, line, orders);
    // The launcher keeps the compiler from warning of our pragma, and so must its stand-ins.
    let quiet =
        &arguments.iter().cloned().chain(line.c_sources().next().map(|_| QUIET_FLAG.into())).collect_vec();
    let launched = match &orders.treatment {
        Treatment::Optimize | Treatment::Only(_) => launch(invocation, arguments, orders)?,
        Treatment::AsWritten { texts } => {
            for (_, path) in files(line).filter(|_| line.allows_optimizing()) {
                if let Ok(text) = compiler.preprocess(line, Input::File(path)) {
                    write_whole(&texts.join(key(line, path, orders)), &renamed(&text, orders))?;
                }
            }
            Launched::unchanged(compiler.run(quiet, None)?)
        }
        Treatment::Substitute { objects, runtime } => {
            Launched::unchanged(substitute(invocation, quiet, product, objects, runtime, orders)?)
        }
    };
    for (source, (place, _)) in record.sources.iter_mut().zip(files(line)) {
        source.nests = launched.nests.get(&place).cloned().unwrap_or_default();
        source.obstacle = source.obstacle.take().or(launched.failure.as_ref().map(Error::gist));
    }
    let notes = [&launched.remarks.notes[..], &launched.remarks.warnings].concat();
    let record = Record { arguments: arguments.to_vec(), added: launched.added, notes, ..record };
    if let Some(ledger) = orders.ledger.as_ref().filter(|_| launched.status == 0) {
        record.append_to(ledger);
    }
    Ok(launched)
}

/// What is known of a command before it runs.
pub fn record(
    Invocation { compiler, options, .. }: &Invocation,
    line: &CommandLine,
    orders: &Orders,
) -> Record {
    let debugging = line.debugging_level().map(|level| format!("`{level}` asks for no optimization"));
    let obstacle = debugging.or(line.unknown_option(false).map(|option| Reason::Option(option).to_string()));
    let obstacle = obstacle.or(line.fortran_sources().next().and(line.hides_gimple()));
    let flags = std::env::var("LOOPWRIGHT_FLAGS").unwrap_or_default();
    let compiled = |(_, path)| Compiled {
        path: orders.name(path),
        key: key(line, path, orders),
        stamp: stamp(&flags, &options.tuning, path),
        nests: vec![],
        obstacle: obstacle.clone(),
    };
    let whole = |word: &OsString| match word.as_bytes().contains(&b'/') {
        true => std::path::absolute(word).map_or(word.clone(), OsString::from),
        false => word.clone(),
    };
    Record {
        compiler: compiler.words().iter().map(whole).collect(),
        targets: line.targets().iter().flat_map(std::path::absolute).collect(),
        sources: files(line).map(compiled).collect(),
        foreign: line.foreign_sources().map(|path| orders.name(path)).collect(),
        ..Record::default()
    }
}

/// The sources that can be read more than once.
fn files(line: &CommandLine) -> impl Iterator<Item = (usize, &Path)> {
    line.c_sources().chain(line.fortran_sources()).filter(|(_, path)| path.is_file())
}

fn key(line: &CommandLine, source: &Path, orders: &Orders) -> String {
    digest(&(orders.name(source), std::fs::read(source).ok(), line.configuration()))
}

/// Preprocessed text whose line markers name each file from the top of the project, wherever the compiler ran.
fn renamed(text: &[u8], orders: &Orders) -> Vec<u8> {
    let mut names = BTreeMap::new();
    let mut marker = |line: &[u8]| {
        let line = str::from_utf8(line).ok().filter(|line| line.starts_with("# "))?;
        let (number, name, flags) = line.split('"').collect_tuple()?;
        let name = names.entry(name.to_owned()).or_insert_with(|| orders.name(name.as_ref()));
        Some(format!("{number}\"{}\"{flags}", name.display()).into_bytes())
    };
    text.split_inclusive(|&byte| byte == b'\n')
        .flat_map(|line| marker(line).unwrap_or_else(|| line.into()))
        .collect()
}

fn substitute(
    Invocation { compiler, line, .. }: &Invocation,
    arguments: &[OsString],
    product: Product,
    objects: &BTreeMap<String, PathBuf>,
    runtime: &Path,
    orders: &Orders,
) -> Result<u8> {
    let own =
        files(line).filter_map(|(place, path)| Some((place, objects.get(&key(line, path, orders))?.clone())));
    let (own, runtime) = (own.collect_vec(), ["-xnone".into(), runtime.into()]);
    match (product, own.first()) {
        (Product::Program, None) => compiler.run(&[arguments, &runtime].concat(), None),
        (Product::Program, Some((place, _))) => {
            compiler.link(line, &own, &runtime, &[], &line.output_of(*place, product)).map(|()| 0)
        }
        (Product::Assembly, _) | (Product::Object, None) => compiler.run(arguments, None),
        (Product::Object, Some(_)) => {
            // The dependency file must still be written.
            let only_checks = line.makes_one_file().then(|| "-fsyntax-only".into());
            compiler.output(&arguments.iter().cloned().chain(only_checks).collect_vec(), None)?;
            own.iter()
                .try_for_each(|(place, object)| replace_file(object, &line.output_of(*place, product)))?;
            Ok(0)
        }
    }
}
