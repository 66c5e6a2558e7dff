//! Finds the function of a C file that is to be simulated, and optimizes its nests.

use std::cmp::Reverse;

use explain::{Files, Places};
use frontend::{Frontend, Site};
use frontend_c::{Preprocessed, Unit};
use ir::{Function, Node, Position, Reason, Refusal};
use itertools::Itertools;
use pipeline::tune::Stored;
use pipeline::{self, Region};
use report::error::{Error, Result};
use report::{Diagnostic, Severity};
use toolchain::{CommandLine, Compiler, Input};

use crate::Options;
use crate::isolation::isolated;
use crate::rewrite::dumps;
use crate::rewrite::user_steps::{Steering, require_loops};
use crate::settings::{dialect, settings};

/// A function, with what the optimizer made of its loops and of those that it inlines.
pub struct Subject<'a> {
    pub function: Function,
    pub source: &'a Preprocessed,
    pub sites: &'a [Site],
    pub regions: &'a [Region<'a>],
    pub settings: &'a pipeline::Settings,
    pub places: &'a Places<'a>,
    /// What the user should know of how it was chosen.
    pub notes: Vec<String>,
}

impl Subject<'_> {
    /// Gives `work` the function that the options name, or else the one that is most likely meant.
    pub fn study<T: Send>(
        input: Input,
        options: &Options,
        work: impl FnOnce(&Subject) -> Result<T> + Send,
    ) -> Result<T> {
        isolated(|| {
            let text = match input {
                Input::File(path) => std::fs::read(path).map_err(Error::in_file(path))?,
                Input::Text(text) => text.to_vec(),
            };
            let (compiler, line) = (Compiler::named(&options.compiler)?, CommandLine::parse(&options.flags));
            let source = Preprocessed::read(&compiler.check_and_preprocess(&line, input)?);
            let unit = Unit::parse(&source, dialect(&line, source.predefined.has("_OPENMP")))
                .map_err(Error::refused)?;
            let files = Files::read(&unit, &text, None);
            let (mut sites, places) = (unit.sites(), Places::new(&unit, &files));
            let (function, notes) = choose(&unit, &places, &sites, options.function.as_deref())?;

            let steering = Steering { unit: &unit, files: Some(&files) };
            require_loops(&options.schedules, &steering.loop_lines(&sites), true)?;
            let settings = pipeline::Settings {
                function: None,
                directives: steering.read(&sites, &options.schedules)?,
                ..settings(&source, &compiler, &line, options)?
            };
            sites.retain(|site| function.scopes.values().any(|scope| scope.span == site.span));
            let regions = pipeline::run(&unit, &sites, &settings, &mut Stored::default());
            steering.require_obeyed(&regions)?;
            work(&Subject {
                function,
                source: &source,
                sites: &sites,
                regions: &regions,
                settings: &settings,
                places: &places,
                notes,
            })
        })
    }

    /// The IR that the options asked for.
    pub fn dump(&self) -> String {
        dumps(self.regions, self.source)
    }

    /// An error that points into the C.
    pub fn error(&self, message: String, at: Position, help: Option<&str>) -> Error {
        error(self.places, message, at, help)
    }

    pub fn cannot_run(&self, why: &str, at: Position) -> Error {
        cannot_run(self.places, &self.function.name, why, at)
    }
}

fn choose(
    unit: &Unit,
    places: &Places,
    sites: &[Site],
    wanted: Option<&str>,
) -> Result<(Function, Vec<String>)> {
    let file = &unit.source.main_file;
    let read = |name: &str| unit.function(name).map(|it| it.map_err(|why| refuse(places, name, &why)));
    if let Some(name) = wanted {
        let known = unit.functions().iter().map(|it| format!("`{it}`")).join(", ");
        let missing = || Error::Refused(format!("{file} has no function `{name}`; it has {known}"));
        return Ok((read(name).ok_or_else(missing)??, vec![]));
    }
    let with_loops = sites.iter().map(|site| site.function.clone()).unique().collect_vec();
    let mut names = if with_loops.is_empty() { unit.functions() } else { with_loops };
    if names.len() > 1 {
        names.retain(|name| name != "main");
    }
    let (readable, refused): (Vec<_>, Vec<_>) = names.iter().filter_map(|name| read(name)).partition_result();
    let Some(function) = readable.into_iter().min_by_key(|it| Reverse(reads(&it.code.body, it))) else {
        return Err(refused
            .into_iter()
            .next()
            .unwrap_or(Error::Refused(format!("{file} defines no function"))));
    };
    let others = names.iter().filter(|it| **it != function.name).map(|it| format!("`{it}`")).join(", ");
    let note = format!("this is the function `{}`; `--function` chooses another: {others}", function.name);
    Ok((function, Vec::from_iter((!others.is_empty()).then_some(note))))
}

/// A measure of how much a block reads from arrays. That tells a kernel from what sets it up.
fn reads(block: &[Node], function: &Function) -> u64 {
    const TRIPS: u64 = 16;
    let of_node = |node: &Node| match node {
        Node::Assign(assign) => {
            assign.loads().filter(|load| function.code.arrays[load.array].is_memory()).count() as u64
        }
        Node::Loop(inner) => reads(&inner.body, function).saturating_mul(TRIPS),
        _ => node.blocks().into_iter().map(|arm| reads(arm, function)).max().unwrap_or(0),
    };
    block.iter().map(of_node).fold(0, u64::saturating_add)
}

fn refuse(places: &Places, function: &str, Refusal { reason, at }: &Refusal) -> Error {
    let why = match reason {
        Reason::Call(callee) => format!("it calls `{callee}`, and the machine has no calls and no library"),
        other => other.to_string(),
    };
    cannot_run(places, function, &why, *at)
}

fn cannot_run(places: &Places, function: &str, why: &str, at: Position) -> Error {
    error(places, format!("the machine cannot run `{function}`: {why}"), at, None)
}

fn error(places: &Places, message: String, at: Position, help: Option<&str>) -> Error {
    let diagnostic = Diagnostic::new(Severity::Error, message).label(places.reference(at).first_line(), "");
    Error::Simulation(Box::new(help.into_iter().fold(diagnostic, Diagnostic::help)))
}
