//! The CPU target: C with explicit vectors, and threads from a pool of its own.
//!
//! Each nest becomes functions above the user's text, and a call before the loop as it was written:
//! `if (!lw_nest1(…)) for (…) …`. The call gives 0 if its guard fails.

mod compaction;
mod delegate;
mod doubling;
mod emitter;
mod entry;
mod frame;
mod guard;
mod handover;
mod inspector;
mod interior;
mod interleave;
mod loops;
mod masks;
mod narrow;
mod offload;
mod prefetch;
mod reductions;
mod registers;
mod relay;
mod running;
mod scalar;
mod scratch;
mod search;
mod skim;
mod stages;
mod support;
mod task;
mod threads;
mod transfers;
mod unanimous;
mod vector;

use itertools::Itertools;
use machine::Cpu;
use opt::lower::Program;
use opt::normalize::Requirements;

use super::c::{Edition, Expr, Function, Printer, Record};
use emitter::Emitter;
pub use offload::Device;
use support::Support;

/// What the user's compiler and flags mean for the generated code.
#[derive(Debug, Clone)]
pub struct Settings {
    pub cpu: Cpu,
    pub c89: bool,
    pub math_sets_errno: bool,
    /// Whether `optimize` attributes add to the command line's options, as they do from gcc 12 on.
    pub takes_function_options: bool,
    /// Whether the C library is a glibc from before 2.34, which leaves threads to another library.
    pub has_old_glibc: bool,
}

/// Where a nest was written, and what was done to it.
pub struct Caption {
    pub file: String,
    pub line: u32,
    pub steps: String,
}

/// The text to put around a nest as it was written. Neither part has a line break.
#[derive(Debug, Clone)]
pub struct Wrapper {
    pub before: String,
    pub after: &'static str,
}

/// The generated code of one file.
pub struct Generator {
    settings: Settings,
    support: Support,
    records: Vec<Record>,
    functions: Vec<Function>,
    nests: usize,
    pub uses_threads: bool,
}

/// Parts the support code from the nests' own functions.
pub const NESTS_HEADING: &str = "/* The nests. */\n\n";

/// The warnings that say nothing about the user's own code when ours draws them.
const QUIET: [&str; 21] = [
    "overlength-strings",
    "unused-function",
    "unused-but-set-variable",
    "tautological-compare",
    "type-limits",
    "pragmas",
    "unknown-warning-option",
    "unknown-pragmas",
    "cast-qual",
    "cast-align",
    "conversion",
    "sign-conversion",
    "double-promotion",
    "float-equal",
    "shadow",
    "declaration-after-statement",
    "unused-variable",
    "unused-parameter",
    "maybe-uninitialized",
    "uninitialized",
    "array-bounds",
];

impl Generator {
    /// `occurs` tells whether some text is anywhere in the user's program.
    pub fn new(settings: Settings, occurs: &dyn Fn(&str) -> bool) -> Self {
        let support = Support::new(settings.cpu.clone(), occurs);
        Self { settings, support, records: vec![], functions: vec![], nests: 0, uses_threads: false }
    }

    pub fn add(
        &mut self,
        program: &Program,
        device: Option<&Device>,
        requirements: &Requirements,
        caption: &Caption,
    ) -> Wrapper {
        self.nests += 1;
        self.uses_threads |= program.uses_threads() && device.is_none();
        let name = self.support.name(&format!("nest{}", self.nests));
        let mut emitter = Emitter::new(program, device, name, &self.settings, &mut self.support);
        let wrapper = emitter.entry(requirements, caption);
        self.records.append(&mut emitter.records);
        self.functions.append(&mut emitter.functions);
        wrapper
    }

    /// All that goes above the user's text. `kernels` is what a device's driver is given, and the support code that reaches it.
    pub fn prelude(&self, kernels: Option<(&str, &[&'static str])>) -> String {
        let mut printer = Printer::new(if self.settings.c89 { Edition::C89 } else { Edition::C99 });
        self.records.iter().for_each(|record| printer.record(record));
        self.functions.iter().for_each(|function| printer.function(function));
        let ignored: String =
            QUIET.iter().map(|name| format!("#pragma GCC diagnostic ignored \"-W{name}\"\n")).collect();
        let (mut support, mut more) = (String::new(), vec![]);
        more.extend(self.settings.has_old_glibc.then_some(include_str!("runtime/old_glibc.c")));
        if let Some((text, runtime)) = kernels {
            let lines = text.split_inclusive('\n').map(Expr::string).join("\n  ");
            support = format!("static const char {}[] =\n  {lines};\n\n", self.support.name("kernels"));
            more.extend(runtime);
        }
        support += &self.support.definitions(&printer.text, &more);
        format!(
            "#pragma GCC diagnostic push\n{ignored}\n{support}{NESTS_HEADING}{}#pragma GCC diagnostic pop\n",
            printer.text
        )
    }
}
