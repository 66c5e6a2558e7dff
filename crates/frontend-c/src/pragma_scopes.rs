//! The pragmas that are known to be harmless, and how far each of the others reaches.

use std::collections::BTreeMap;

use frontend::{Line, Pragma};
use itertools::Itertools;

use super::Preprocessed;

/// By their first words. `pragmas.rs` handles those that apply to the next loop.
const HARMLESS: &str = "once, message, warning, region, endregion, mark, comment, ident, push_macro, pop_macro, scop, endscop, \
    GCC diagnostic, GCC warning, GCC poison, GCC system_header, GCC dependency, GCC visibility, GCC ivdep, GCC unroll, \
    GCC novector, GCC aarch64, clang diagnostic, clang system_header, clang assume_nonnull, clang deprecated, clang final, \
    clang restrict_expansion, clang loop, unroll, nounroll, unroll_and_jam, nounroll_and_jam, unused, \
    STDC FENV_ACCESS OFF";

/// Other compilers' hints, and OpenACC without its flag. gcc and clang ignore them.
const IGNORED: &str = "acc, ivdep, simd, vector, novector, loop_count, loop count, prefetch, noprefetch, nofusion, \
    distribute_point, inline, forceinline, noinline, _CRI, HLS, intrinsic, nv_diag_suppress, diag_suppress, coverity, hdrstop";

/// OpenMP's constructs, which `pragmas.rs` sees to, and the declarations that change nothing outside those.
const OPENMP: &str = "parallel, for, simd, loop, sections, section, single, master, masked, critical, barrier, atomic, flush, \
    ordered, task, taskloop, taskwait, taskyield, taskgroup, cancel, cancellation, scan, scope, target, teams, distribute, \
    tile, unroll, depobj, nothing, declare simd, declare reduction";

/// What a pragma changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    /// How structs are laid out.
    Layout,
    /// gcc's options for functions. It defines macros to match.
    Options,
    /// What else functions mean.
    Code,
    /// The variables and functions that it names.
    Names,
}

pub(super) struct Scope<'a> {
    pub subject: Subject,
    pub pragma: &'a Pragma,
    /// The pragma that undoes it. Without one it lasts to the end of its function, or else of the file.
    pub end: Option<&'a Pragma>,
}

/// How a pragma moves the setting of its family, which has a stack.
#[derive(Clone, Copy)]
enum Move {
    Push,
    Set,
    Reset,
    Pop,
}

fn begins(words: &[&str], list: &str) -> bool {
    list.split(", ").any(|start| words.starts_with(&start.split(' ').collect_vec()))
}

/// What the pragma changes, the name of its setting, and how it moves that. None if it is harmless.
fn meaning(text: &str, openmp: bool) -> Option<(Subject, &'static str, &'static [Move])> {
    use Move::*;
    use Subject::*;
    let words = super::syntax::words(text).collect_vec();
    Some(match words[..] {
        [] => return None,
        ["omp", ref rest @ ..] if !openmp || begins(rest, OPENMP) => return None,
        _ if begins(&words, HARMLESS) || begins(&words, IGNORED) => return None,
        ["weak" | "redefine_extname", ..] | ["omp", "threadprivate", ..] => (Names, "", &[]),
        ["pack"] => (Layout, "pack", &[Reset]),
        ["pack", "push"] => (Layout, "pack", &[Push]),
        ["pack", "push", ..] => (Layout, "pack", &[Push, Set]),
        ["pack", "pop"] => (Layout, "pack", &[Pop]),
        // That may pop any number of levels.
        ["pack", "pop", ..] | ["options" | "align" | "ms_struct", ..] => (Layout, "", &[]),
        ["pack", ..] => (Layout, "pack", &[Set]),
        ["scalar_storage_order", "default"] => (Layout, "order", &[Reset]),
        ["scalar_storage_order", ..] => (Layout, "order", &[Set]),
        ["GCC", "push_options"] => (Options, "options", &[Push]),
        ["GCC", "pop_options"] => (Options, "options", &[Pop]),
        ["GCC", "reset_options"] => (Options, "options", &[Reset]),
        ["GCC", "target" | "optimize", ..] => (Options, "options", &[Set]),
        ["clang", "attribute", "pop"] => (Code, "attribute", &[Pop]),
        ["clang", "attribute", "push", ..] => (Code, "attribute", &[Push, Set]),
        ["clang", "optimize", "on"] => (Code, "optimize", &[Reset]),
        ["clang", "optimize", "off"] => (Code, "optimize", &[Set]),
        ["float_control", "pop"] => (Code, "float_control", &[Pop]),
        ["float_control", .., "push"] => (Code, "float_control", &[Push, Set]),
        ["omp", "end", ..] => (Code, "omp", &[Pop]),
        ["omp", "begin", ..] | ["omp", "declare", "target"] => (Code, "omp", &[Push, Set]),
        _ => (Code, "", &[]),
    })
}

impl Preprocessed {
    /// The scopes of the pragmas that are not known to be harmless.
    pub(super) fn pragma_scopes(&self, openmp: bool) -> Vec<Scope<'_>> {
        let mut scopes = Vec::new();
        // For each setting, whether it differs from the default at each level of its stack, and the scope that is open.
        let mut settings = BTreeMap::<_, (Vec<bool>, Option<usize>)>::new();
        for pragma in &self.pragmas {
            let Some((subject, setting, moves)) = meaning(&pragma.text, openmp) else { continue };
            let (stack, open) = settings.entry(setting).or_insert((vec![false], None));
            for step in moves {
                let top = stack.len() - 1;
                match step {
                    Move::Push => stack.push(stack[top]),
                    Move::Set | Move::Reset => stack[top] = matches!(step, Move::Set),
                    Move::Pop => stack.truncate(top.max(1)),
                }
            }
            match (stack[stack.len() - 1], *open) {
                _ if moves.is_empty() => scopes.push(Scope { subject, pragma, end: None }),
                (true, None) => {
                    *open = Some(scopes.len());
                    scopes.push(Scope { subject, pragma, end: None });
                }
                (false, Some(nth)) => (scopes[nth].end, *open) = (Some(pragma), None),
                _ => {}
            }
        }
        scopes
    }

    /// The user's pragmas that change gcc's options, each with the line at which that ends, if it does.
    pub fn changes_of_options(&self) -> Vec<(&Pragma, Option<&Line>)> {
        let scopes = self.pragma_scopes(false).into_iter();
        let own =
            scopes.filter(|scope| scope.subject == Subject::Options && !scope.pragma.line.in_system_header);
        own.map(|scope| (scope.pragma, scope.end.map(|end| &end.line))).collect()
    }
}
