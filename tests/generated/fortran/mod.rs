//! One generated Fortran program: a kernel, and the procedure through which `harness.f90` calls it.

mod arrays;
mod source_form;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::choices::{Choices, Cut};
use super::grammar::{Dialect, Expander, Rules, rules};
use super::program::Program;
use arrays::{Arrays, Declarations};

const HARNESS: &str = "interface
subroutine fill(array, class, bytes, top)
type(*), target :: array(..)
character :: class
integer :: bytes, top
end subroutine
subroutine show(label, array, class, bytes)
character(*) :: label
type(*), target :: array(..)
character :: class
integer :: bytes
end subroutine
end interface";

/// The ends of those intrinsics' names.
const UNDEFINED_FOR_NANS: [&str; 7] = ["min", "max", "sign", "dim", "int", "floor", "ceiling"];

struct Fortran {
    arrays: Arrays,
    last_label: u32,
}

impl Dialect for Fortran {
    fn rules() -> &'static Rules {
        static RULES: LazyLock<Rules> = LazyLock::new(|| rules(include_str!("loops.grammar")));
        &RULES
    }

    fn class(&self) -> &'static str {
        self.arrays.usual.class
    }

    fn builtin(&mut self, name: &str, arguments: &[String], choices: &mut Choices) -> Option<String> {
        match name {
            "at" => Some(self.arrays.element(&arguments[0], &arguments[1..], choices)),
            "whole" => Some(self.arrays.whole(&arguments[0], choices)),
            "T" => Some(self.arrays.usual.to_string()),
            "label" => {
                self.last_label += 10;
                Some(self.last_label.to_string())
            }
            _ => None,
        }
    }
}

pub fn is_complex(seed: u64) -> bool {
    Arrays::new(&mut Choices::new(seed, &BTreeSet::new())).usual.class == "complex"
}

pub fn program(seed: u64, cuts: &BTreeSet<Cut>) -> Program {
    let mut choices = Choices::new(seed, cuts);
    let dialect = Fortran { arrays: Arrays::new(&mut choices), last_label: 0 };
    let mut expander = Expander { choices, dialect };
    let shape = expander.global("shape");
    let [body, results, live, counters, key, sizes] =
        [&shape, "results", "live", "counters", "key_type", "sizes"].map(|rule| expander.global(rule));
    // Only those that it calls, so that a loop that runs fast is the kernel's own.
    let procedures = ["mix", "halved", "axpy", "damp", "scaled"].into_iter();
    let called = procedures.filter(|name| body.contains(&format!("{name}(")));
    let procedures: String = called.map(|name| expander.global(name) + "\n").collect();

    let takes_nans = !UNDEFINED_FOR_NANS.iter().any(|name| body.contains(&format!("{name}(")));

    let Expander { mut choices, dialect: Fortran { arrays, .. } } = expander;
    let Declarations { shared, dummies, locals, entry, exit, actuals, owned, setup, report } =
        arrays.declare();
    let counters = format!("{counters} :: i, j, k, t");
    let (shared_counters, own_counters) =
        match choices.once("counters live in", &[(6, "kernel"), (1, "module"), (1, "common")]) {
            "module" => (counters, String::new()),
            "common" => (String::new(), counters + "\ncommon /counters/ i, j, k, t"),
            _ => (String::new(), counters),
        };
    let place = choices.once("kernel lies in", &[(6, "module"), (1, "caller"), (1, "two levels")]);
    let (body, contained) = match place {
        "two levels" => {
            ("call inner()".into(), format!("contains\nsubroutine inner()\n{body}\nend subroutine"))
        }
        _ => (body, String::new()),
    };
    let (element, kind, low, most) = (arrays.usual, arrays.usual.kind, arrays.low, arrays.most());
    let kernel = format!(
        "subroutine kernel(n, m, steps, step, top, ld{dummies})
integer :: n, m, steps, step, top, ld
{own_counters}
integer :: found, place
{element} :: s, total
{key} :: best
logical :: flag
{locals}
{entry}
i = -1; j = -2; k = -3; t = -4; found = 0; place = 0
s = 1; total = 0; best = 0; flag = .false.
{body}
{results}
{live}
{exit}
{contained}
end subroutine"
    );
    let (in_module, in_caller) = if place == "caller" { ("", &*kernel) } else { (&*kernel, "") };
    let text = format!(
        "module kernels
implicit none
integer, parameter :: w = {kind}, low = {low}, most = {most}
{HARNESS}
{shared_counters}
{shared}
contains
{procedures}
{in_module}
end module

subroutine try_kernel()
use kernels
implicit none
integer :: n, m, steps, step, top, ld, gap
{owned}
call choose(most, .{takes_nans}., n, m, steps, step, gap)
{sizes}
top = max(n, m, 3); ld = top + mod(steps, 3)
{setup}
call kernel(n, m, steps, step, top, ld{actuals})
{report}
contains
{in_caller}
end subroutine"
    );
    let (file, text) = match choices.once("is in fixed form", &[(3, false), (1, true)]) {
        true => ("a.f", source_form::fixed(&text)),
        false => ("a.f90", source_form::free(&text)),
    };
    Program { file, text, shape, possible_cuts: choices.possible }
}
