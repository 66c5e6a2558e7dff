//! Rewrites the file that the user wrote, for `opt` and the library. `explain` reads it the same way.

use std::path::Path;

use codegen::cpu::Wrapper;
use codegen::identifiers;
use explain::{Files, Listing, Places, describe};
use frontend::Frontend;
use frontend_c::{Aligner, Preprocessed, Unit};
use itertools::Itertools;
use pipeline::{self, Region};
use report::error::{Error, Result};
use toolchain::{CommandLine, Compiler, Input};

use super::configuration::configuration_check;
use super::containment::{Survivors, contained, failure, internal_errors};
use super::kernels::{kernels_alone, without_kernels};
use super::user_steps::{LoopLine, Steering, require_loops};
use super::{Edit, Rewrite, Surroundings, dumps, edited, generate, nested, wrapping};
use crate::isolation::isolated;
use crate::settings::tuning::stored;
use crate::settings::{dialect, settings};
use crate::{Options, Report, Target};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A file after optimization.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Optimized {
    /// The whole file, to be compiled with the same flags.
    pub source: Vec<u8>,
    /// Whether some of its loops run on threads. That needs no flag.
    pub uses_threads: bool,
    /// What was found out about each loop.
    pub report: Report,
    /// What the user should know before building it.
    pub warnings: Vec<String>,
    /// Which entries of the tuning file were ignored and which steps were left out, and why.
    pub notes: Vec<String>,
    /// The IR that [`Options::dump`] asked for.
    pub dump: String,
    pub(crate) loop_lines: Vec<LoopLine>,
}

/// Optimizes C source. Its `#include "…"` lines are looked up from the current directory.
///
/// # Errors
/// If the host compiler is missing or refuses the source.
pub fn optimize(source: &[u8], options: &Options) -> Result<Optimized> {
    isolated(|| File::new(source, None, options)?.process(true))
}

/// Optimizes a C file, which it does not change.
///
/// # Errors
/// If the file cannot be read, or the host compiler is missing or refuses it.
pub fn optimize_file(path: &Path, options: &Options) -> Result<Optimized> {
    isolated(|| {
        File::new(&std::fs::read(path).map_err(Error::in_file(path))?, Some(path), options)?.process(true)
    })
}

/// Like [`optimize_file`], but with an empty report, which takes as long as the rest.
pub fn rewrite_file(path: &Path, options: &Options) -> Result<Optimized> {
    isolated(|| {
        let text = std::fs::read(path).map_err(Error::in_file(path))?;
        File { listing: None, ..File::new(&text, Some(path), options)? }.process(true)
    })
}

/// Like [`optimize_file`], but leaves the source as it is. The compiler runs in `folder`, if there is one.
pub fn explain_file(
    path: &Path,
    folder: Option<&Path>,
    listing: Listing,
    options: &Options,
) -> Result<Optimized> {
    isolated(|| {
        let text = std::fs::read(path).map_err(Error::in_file(path))?;
        let mut file = File { listing: Some(listing), ..File::new(&text, Some(path), options)? };
        file.compiler.folder = folder.map(Path::to_owned);
        file.process(false)
    })
}

struct File<'a> {
    text: &'a [u8],
    path: Option<&'a Path>,
    options: &'a Options,
    compiler: Compiler,
    line: CommandLine,
    listing: Option<Listing>,
}

impl<'a> File<'a> {
    fn new(text: &'a [u8], path: Option<&'a Path>, options: &'a Options) -> Result<Self> {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        Ok(Self {
            text,
            path,
            options,
            compiler: Compiler::named(&options.compiler)?,
            line: CommandLine::parse(&options.flags),
            listing: Some(Listing::Dependences),
        })
    }

    fn process(&self, rewrite: bool) -> Result<Optimized> {
        let input = self.path.map_or(Input::Text(self.text), Input::File);
        if rewrite && self.options.target == Target::Vmips {
            return crate::simulate::translate_for_vmips(input, self.options);
        }
        let source = Preprocessed::read(&self.compiler.check_and_preprocess(&self.line, input)?);
        let mut settings = settings(&source, &self.compiler, &self.line, self.options)?;
        settings.emits = rewrite;
        // The output may well be built with -fopenmp.
        let unit = Unit::parse(&source, dialect(&self.line, rewrite || source.predefined.has("_OPENMP")))
            .map_err(Error::refused)?;
        let (sites, files) = (unit.sites(), Files::read(&unit, self.text, self.compiler.folder.as_deref()));
        let steering = Steering { unit: &unit, files: Some(&files) };
        settings.directives = steering.read(&sites, &self.options.schedules)?;
        let mut stored = stored(self.path, self.options, &settings);
        let regions = pipeline::run(&unit, &sites, &settings, &mut stored);
        steering.require_obeyed(&regions)?;
        if let (None, Some(name), []) = (self.listing, &self.options.function, &regions[..]) {
            return Err(Error::no_function(name));
        }
        let loops = |listing| describe(&sites, &regions, &settings, &Places::new(&unit, &files), listing);
        let mut result = Optimized {
            source: self.text.to_vec(),
            uses_threads: false,
            report: Report::new(self.listing.map(loops).unwrap_or_default()),
            warnings: internal_errors(&source, &regions),
            notes: stored.notes(),
            dump: dumps(&regions, &source),
            loop_lines: steering.loop_lines(&sites),
        };
        for region in &regions {
            let (Some(Ok(steered)), line) = (&region.steered, source.line(region.at())) else {
                continue;
            };
            let why = "is left out, since this nest can have no threads";
            result.notes.extend(steered.dropped.iter().map(|it| format!("{line}: `{it}` {why}")));
        }
        if rewrite {
            require_loops(&self.options.schedules, &result.loop_lines, true)?;
        }
        if rewrite && self.options.target == Target::Ptx {
            result.source = kernels_alone(&regions, &source, &settings)?.into_bytes();
            result.notes.extend(without_kernels(&regions, &source));
        } else if rewrite {
            let aligner = Aligner::new(&unit, self.text);
            let (mut prelude, wraps) =
                self.rewrite(&mut result, &source, &aligner, Rewrite::all(&regions), &settings)?;
            let (comments, is_complete) = steering.comment_out();
            prelude
                .extend((!is_complete).then_some("#pragma GCC diagnostic ignored \"-Wunknown-pragmas\"\n"));
            prelude.extend((!prelude.is_empty()).then(|| source.line_directive()));
            result.source = edited(self.text, itertools::chain!([(0..0, prelude)], wraps, comments));
        }
        Ok(result)
    }

    /// What goes above the user's text, and the calls that go around the nests.
    fn rewrite(
        &self,
        result: &mut Optimized,
        source: &Preprocessed,
        aligner: &Aligner,
        rewrites: Vec<Rewrite>,
        settings: &pipeline::Settings,
    ) -> Result<(String, Vec<Edit>)> {
        let spans =
            self.written_spans(source, aligner, &rewrites.iter().map(|it| it.region).collect_vec())?;
        let (mut kept, mut places) = (Vec::new(), Vec::new());
        for (rewrite, span) in rewrites.into_iter().zip(spans) {
            let Some(span) = span else {
                let at = aligner.locate(rewrite.region.at());
                let why = "it is written in a macro or a header, which only the launcher can rewrite";
                result.warnings.push(format!("{}:{}: the loop stays as it is: {why}", at.file, at.line));
                for report in result
                    .report
                    .loops
                    .iter_mut()
                    .filter(|it| (&it.file, it.place.line) == (&at.file, at.line))
                {
                    report.unchanged =
                        report.applied.drain(..).next().map(|_| why.into()).or(report.unchanged.take());
                }
                continue;
            };
            kept.push(rewrite);
            places.push(span);
        }
        result.warnings.dedup();
        if kept.is_empty() {
            return Ok(Default::default());
        }
        let regions = kept.iter().map(|it| it.region);
        let surroundings = Surroundings::new(source, regions, &self.compiler, &self.line);
        let generate = |kept: &[Rewrite]| generate(source, kept, settings, &surroundings);
        let Survivors { built: generated, kept: sound, failed } = contained(&kept, generate)?;
        result
            .warnings
            .extend(failed.iter().map(|(rewrite, error)| failure(source, rewrite.region, &error.gist())));
        let places = kept
            .iter()
            .zip(places)
            .filter(|(own, _)| sound.iter().any(|it| std::ptr::eq(it.region, own.region)));
        let hidden = |wrapper: &Wrapper| {
            identifiers(&wrapper.before)
                .find(|name| source.macros.body(name).is_some_and(|body| body != *name))
                .map(String::from)
        };
        if let Some(name) = generated.wrappers.iter().find_map(hidden) {
            return Err(Error::Refused(format!(
                "`{name}` is also a macro in {}, so only the launcher can rewrite it",
                source.main_file
            )));
        }
        let on_entry = Preprocessed::read(&self.compiler.preprocess(&self.line, Input::Text(b""))?).macros;
        let mut prelude = configuration_check(self.text, source, &on_entry) + &generated.prelude;
        let wraps =
            places.zip(&generated.wrappers).map(|((_, span), it)| wrapping(&span, &it.before, it.after));
        let mut edits = nested(wraps).collect_vec();
        // C is seldom valid C++, so nvcc sees only the kernels.
        if let Some(kernels) = &generated.cuda {
            prelude = format!("#ifdef __CUDACC__\n{kernels}#else\n{prelude}");
            edits.push((self.text.len()..self.text.len(), "\n#endif\n".into()));
        }
        result.uses_threads = generated.uses_threads;
        Ok((prelude, edits))
    }

    /// Where each region stands in the user's text. Marks put there must come out of the preprocessor at its ends.
    fn written_spans(
        &self,
        source: &Preprocessed,
        aligner: &Aligner,
        regions: &[&Region],
    ) -> Result<Vec<Option<std::ops::Range<usize>>>> {
        let spans = regions.iter().map(|region| aligner.source_span(&region.wrapped())).collect_vec();
        let (mut marks, mut edits) = (Vec::new(), vec![(0..0, source.line_directive())]);
        for (nth, (region, span)) in regions.iter().zip(&spans).enumerate() {
            let [start, end] = ["start", "end"].map(|end| format!("__loopwright_{end}{nth}"));
            edits.extend(
                span.iter().flat_map(|span| wrapping(span, &format!(" {start} "), &format!(" {end} "))),
            );
            marks.extend([(start, region.wrapped().start), (end, region.wrapped().end)]);
        }
        let text = edited(self.text, edits);
        let folder = self.path.and_then(Path::parent).unwrap_or(Path::new(""));
        let probed = self.compiler.preprocess(&self.line.including_from(folder), Input::Text(&text));
        let confirmed = probed
            .map_or(vec![false; marks.len()], |probed| aligner.confirm(&Preprocessed::read(&probed), &marks));
        Ok(spans
            .into_iter()
            .zip(confirmed.chunks(2))
            .map(|(span, ends)| span.filter(|_| ends == [true, true]))
            .collect())
    }
}
