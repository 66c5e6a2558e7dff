//! One generated program: a kernel, and the function through which `harness.c` calls it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::arrays::{Arrays, Declarations};
use super::choices::{Choices, Cut};
use super::grammar::{Dialect, Expander, Rules, rules};

pub struct Program {
    /// The name to compile it under.
    pub file: &'static str,
    pub text: String,
    /// The rule that it was made for.
    pub shape: String,
    pub possible_cuts: Vec<Cut>,
}

/// Makes the program of a seed, simplified by some cuts.
pub type Generator = fn(u64, &BTreeSet<Cut>) -> Program;

struct C {
    arrays: Arrays,
    /// The greatest `n` and `m`.
    sizes: [u32; 2],
}

impl Dialect for C {
    fn rules() -> &'static Rules {
        static RULES: LazyLock<Rules> = LazyLock::new(|| rules(include_str!("loops.grammar")));
        &RULES
    }

    fn class(&self) -> &'static str {
        if self.arrays.is_real() { "real" } else { "integer" }
    }

    fn builtin(&mut self, name: &str, arguments: &[String], choices: &mut Choices) -> Option<String> {
        match name {
            "at" => Some(self.arrays.element(&arguments[0], &arguments[1..], choices)),
            "pointer" => Some(self.arrays.pointer(&arguments[0], choices)),
            "sizes" => {
                self.sizes = [0, 1].map(|nth| arguments[nth].parse().unwrap());
                Some(String::new())
            }
            _ => None,
        }
    }
}

pub fn program(seed: u64, cuts: &BTreeSet<Cut>) -> Program {
    let mut choices = Choices::new(seed, cuts);
    let arrays = Arrays::new(&mut choices);
    let mut expander = Expander { choices, dialect: C { arrays, sizes: [0; 2] } };
    let shape = expander.global("shape");
    let [body, counter, live, helpers] =
        [&shape, "counter", "live", "helpers"].map(|symbol| expander.global(symbol));
    let ([n, m], element) = (expander.dialect.sizes, expander.dialect.arrays.usual);
    let Declarations { global, parameters, setup, arguments } = expander.dialect.arrays.declare(n.max(m));
    let text = format!(
        "#include \"harness.h\"
typedef {counter} I;
typedef {element} T;
const struct plan plan = {{{seed}, {n}, {m}}};
{global}{helpers}

__attribute__((noinline)) void kernel(I n, I m, int steps, I pitch, int side, I stride, I base{parameters}) {{
I i = 0, j = 0, k = 0, l = 0;
int t = 0, count = 0, where = -1;
T s = 1, sum = 0, best = 2;
{body}
keep(sum), keep(best), keep(count), keep(where);
{live}
}}

void try_kernel(const struct call *call) {{
{setup}  seal();
  kernel(call->n, call->m, call->steps, call->pitch, call->side, call->stride, NEAR_LIMIT(I, call){arguments});
}}
"
    );
    Program { file: "a.c", text, shape, possible_cuts: expander.choices.possible }
}
