//! Seeded random nests, compiled to PTX and run on the simulated GPU against the reference interpreter.
//! `SEEDS=100..200` tries more.

use fastrand::Rng;
use itertools::Itertools;

use crate::common::{Folder, LOOPWRIGHT, seeds};

/// The generator's nests, each with what the comments on its kernels are to say.
const SHAPES: [(Shape, &str); 6] = [
    (Generator::map, "a thread for each"),
    (Generator::contraction, "a contraction"),
    (Generator::stencil, "a stencil"),
    (Generator::reduction, "folds the partial results"),
    (Generator::rows, "a thread for each"),
    (Generator::sequence, "a thread for each"),
];
const INTEGERS: [&str; 9] = [
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "unsigned long",
    "_Bool",
];

type Shape = fn(&mut Generator) -> String;

struct Generator {
    rng: Rng,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn rows_and_columns(&mut self) -> String {
        let rows = self.pick(&["i = 1; i <= m; i++", "i = 1; i <= m; i++", "i = m; i > 0; i--"]);
        let columns = self.pick(&["j = 1; j <= n; j++", "j = 2; j < n; j += 3", "j = i; j <= n; j++"]);
        format!("for ({rows}) for ({columns})")
    }

    fn map(&mut self) -> String {
        let statements: String = (0..3).map(|_| self.statement()).collect();
        format!("{} {{\n{statements}}}", self.rows_and_columns())
    }

    fn contraction(&mut self) -> String {
        let (left, right) =
            (self.pick(&["b[i][k]", "b[i][k]", "b[k][i]"]), self.pick(&["c[k][j]", "c[j][k]"]));
        let (columns, depth) =
            (self.pick(&["j < m", "j < m", "j <= i"]), self.pick(&["k < 19", "k < m", "k < n / 4"]));
        let inner = format!("for (k = 0; {depth}; k++)");
        let body = match self.rng.u8(..4) {
            0 => format!("{inner} a[i][j] += s * {left} * {right};"),
            1 => format!("{{ REAL t = 0; {inner} t += {left} * {right}; a[i][j] = s * a[i][j] - t; }}"),
            2 => format!("{inner} g[i][j] += h[i][k] * h[k][j];"),
            _ => {
                return "for (i = 0; i < n; i++) for (k = 0; k < 3 * m; k++) x[i] += b[i][k] * y[k];".into();
            }
        };
        format!("for (i = 0; i < n; i++) for (j = 0; {columns}; j++) {body}")
    }

    fn stencil(&mut self) -> String {
        let mut offsets = (0..3).cartesian_product(0..5).collect_vec();
        self.rng.shuffle(&mut offsets);
        let reads =
            offsets[..self.rng.usize(4..8)].iter().map(|(i, j)| format!("b[i + {i}][j + {j}]")).join(" + ");
        let sweep = "for (i = 0; i < 2 * m; i++) for (j = 0; j < n; j++)";
        match self.rng.bool() {
            true => format!("{sweep} a[i][j] = ({reads}) / 7 + {};", self.real(1)),
            false => format!(
                "for (k = 0; k < 2; k++) {{ {sweep} a[i][j] = {reads}; {sweep} b[i][j] = a[i][j] / 7; }}"
            ),
        }
    }

    fn reduction(&mut self) -> String {
        let (value, test) = (self.integer(1), self.test(1));
        let update = match self.rng.u8(..3) {
            0 => format!("count += {value};"),
            1 => format!("if ({test}) count++; bits ^= {value};"),
            _ => format!("if (h[i][j] + j > most) most = h[i][j] + j; bits |= {value};"),
        };
        format!("{} {{ {update} }}", self.rows_and_columns())
    }

    /// Each thread has a loop of its own.
    fn rows(&mut self) -> String {
        let (value, length) = (self.real(1), self.pick(&["5", "m", "h[i][0] % 7", "i % 3 + 1"]));
        let body = match self.rng.u8(..3) {
            0 => format!("REAL t = 0; for (j = 0; j < {length}; j++) t = t / 2 + {value}; x[i] = t;"),
            1 => format!(
                "REAL t[6]; for (j = 0; j < 6; j++) t[j] = {value}; x[i] = t[1] - t[(h[i][1] & 3) + 2];"
            ),
            _ => format!("for (j = 1; j <= {length}; j++) a[i][j] = a[i][j - 1] / 2 + {value};"),
        };
        format!("for (i = 0; i < n; i++) {{ {body} }}")
    }

    /// The host has a loop of launches.
    fn sequence(&mut self) -> String {
        let body = self.pick(&[
            "a[i][j] = (a[i - 1][j] + a[i][j - 1]) / 2 +",
            "a[i][j] = a[i - 1][j + 1] / 2 - a[i - 1][j - 1] / 4 +",
        ]);
        format!("for (i = 1; i <= m; i++) for (j = 1; j <= n; j++) {body} {};", self.real(1))
    }

    fn statement(&mut self) -> String {
        match self.rng.u8(..7) {
            0 => {
                format!("if ({}) {{\n{}}} else {{\n{}}}\n", self.test(1), self.statement(), self.statement())
            }
            1 => format!("if ({}) {}", self.test(1), self.statement()),
            2 | 3 => format!("g[i][j] += {};\n", self.integer(2)),
            4 => format!("{{ REAL t = {}; if ({}) t = -t; a[i][j] -= t; }}\n", self.real(2), self.test(0)),
            _ => format!("a[i][j] += {};\n", self.real(2)),
        }
    }

    fn test(&mut self, size: u8) -> String {
        let comparison = self.pick(&["<", "<=", ">", ">=", "!=", "=="]);
        match (size, self.rng.u8(..4)) {
            (1.., 0) => format!("({} {} {})", self.test(0), self.pick(&["&&", "||", "&& !"]), self.test(0)),
            (_, 1) => format!("({} {comparison} {})", self.real(size), self.real(0)),
            _ => format!("({} {comparison} {})", self.integer(size), self.integer(0)),
        }
    }

    /// None overflows a signed type.
    fn integer(&mut self, size: u8) -> String {
        let leaves = ["h[i][j]", "h[j][i]", "(h[i][j] - 15)", "j", "(i - j)", "m", "7", "h[i][(j + 1) / 3]"];
        let Some(less) = size.checked_sub(1) else { return self.pick(&leaves).into() };
        let (left, right) = (self.integer(less), self.integer(0));
        match self.rng.u8(..9) {
            0 | 1 => format!("({})({left} * 37)", self.pick(&INTEGERS)),
            2 => format!("({left} {} ({right} | 1))", self.pick(&["/", "%"])),
            3 => format!("({left} {} 3)", self.pick(&["/", "%", ">>"])),
            4 => format!("((unsigned){left} {} ({right} & 7))", self.pick(&["<<", ">>"])),
            5 => format!("({} ? {}{left} : {right})", self.test(0), self.pick(&["", "~", "-", "!"])),
            6 => format!("(({})fabs(9 * b[i][j]) + (int)(-7 * c[i][j]))", self.pick(&INTEGERS)),
            _ => format!("({left} {} {right})", self.pick(&["+", "-", "*", "&", "|", "^"])),
        }
    }

    fn real(&mut self, size: u8) -> String {
        let leaves = ["b[i][j]", "c[i][j]", "c[j][i]", "y[j]", "y[h[i][j]]", "s", "0.1f", "1.5"];
        let Some(less) = size.checked_sub(1) else { return self.pick(&leaves).into() };
        let (left, right) = (self.real(less), self.real(0));
        match self.rng.u8(..10) {
            0 => format!("({}){}", self.pick(&["float", "double"]), self.integer(less)),
            1 => format!("({} ? {left} : -{right})", self.test(less)),
            2 => format!("{}({left} - 3 * {right})", self.pick(&["fabs", "floor", "ceilf", "trunc"])),
            3 => format!("{}({left}, 1 - {right})", self.pick(&["fmin", "fmaxf", "copysign"])),
            4 => format!("{}(fabs({left}))", self.pick(&["sqrt", "sqrtf"])),
            _ => format!("({left} {} {right})", self.pick(&["+", "-", "*", "/"])),
        }
    }
}

/// With what its kernels are meant to be.
fn program(seed: u64) -> (String, &'static str) {
    let (mut generator, (shape, purpose)) =
        (Generator { rng: Rng::with_seed(seed) }, SHAPES[seed as usize % SHAPES.len()]);
    let [real, small, counter] = [&["double", "float"][..], &INTEGERS[..8], &["int", "int", "long"]]
        .map(|types| generator.pick(types));
    let text = format!(
        "#include <math.h>\ntypedef {real} REAL;\nunsigned long count, bits; long most, last;\n\
         void f(int n, int m, int w, REAL s, REAL *x, REAL *y, REAL a[][w], REAL b[][w], REAL c[][w],\n\
         unsigned long g[][w], {small} h[][w]) {{\n{counter} i = 0, j = 0, k = 0;\n{}\nlast = i + 9 * j + k + m;\n}}\n",
        shape(&mut generator)
    );
    // A failure leaves its program behind.
    std::fs::write(format!("{}/fermi{seed}.c", env!("CARGO_TARGET_TMPDIR")), &text).unwrap();
    (text, purpose)
}

#[test]
fn random_nests_end_as_the_interpreter_does() {
    let (mut as_meant, seeds) = (0, seeds(0..18));
    for seed in seeds.clone() {
        let (text, purpose) = program(seed);
        let folder = Folder::with(&[("a.c", &text)]);
        let run = |options: &str| {
            folder.loopwright(&format!("sim a.c --machine fermi --param w=150 --set seed={seed} {options}"))
        };
        let launches = |options: &str| {
            let report = run(&format!("--format json {options}")).json();
            assert_eq!(report["matches_source"], true, "seed {seed}, {options}");
            report["launches"] != 0
        };
        launches("--param m=2 --param n=0");
        launches("--param m=4 --param n=37 --set block=24");
        as_meant +=
            usize::from(launches("--param m=9 --param n=70") && run("--listing").output().contains(purpose));
    }
    assert!(6 * as_meant >= 5 * seeds.count(), "only {as_meant} ran in the kernels that they were meant for");
}

#[test]
#[ignore = "needs ptxas"]
fn the_assembler_takes_their_ptx() {
    for seed in seeds(0..36) {
        let folder = Folder::with(&[("a.c", &program(seed).0)]);
        let fusing = if seed % 5 == 0 { "-ffast-math" } else { "-O2" };
        let ran = folder.run(&[LOOPWRIGHT, "opt", "--target", "ptx", "a.c", "-o", "a.ptx", "--", fusing]);
        assert_eq!(ran.status, Some(0), "seed {seed}: {}", ran.err);
        let ran = folder.run(&["ptxas", "-arch=sm_75", "a.ptx"]);
        assert_eq!((ran.status, &*ran.err), (Some(0), ""), "seed {seed}");
    }
}
