//! Seeded random nests, compiled for the vector machine and run against the reference interpreter.
//! `SEEDS=100..200` tries more.

use fastrand::Rng;

use crate::common::{Folder, seeds};

const LENGTHS: &str = "n=0,1,63,64,65,300";
const PARAMETERS: &str =
    "int n, int m, REAL s, REAL *x, REAL *y, REAL *z, int *g, int *k, REAL a[][n + 4], REAL b[][n + 4]";

struct Generator {
    rng: Rng,
    /// Whether the loop over `i` has one over `j` around it or inside it.
    has_rows: bool,
    /// Whether it keeps to what SIMD instructions can do.
    is_plain: bool,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn nest(&mut self) -> String {
        let long = self.pick(&[
            "for (i = 2; i < n + 2; i++)",
            "for (i = 2; i < n + 2; i++)",
            "for (i = 2; i <= n; i++)",
            "for (i = n + 1; i >= 2; i--)",
            "for (i = 2; i < n + 2; i += 3)",
        ]);
        let rows = self.pick(&["for (j = 1; j <= m; j++)", "for (j = m; j > 0; j--)"]);
        let shape = self.rng.u8(..8);
        self.has_rows = shape < 3;
        let body: String = (0..self.rng.usize(1..4)).map(|_| self.statement()).collect();
        match shape {
            0 => format!("{rows} {long} {{\n{body}}}\n"),
            1 => format!("{long} {rows} {{\n{body}}}\n"),
            2 => format!("{long} {{ u = 0; {rows} {{\n{body}u += a[j][i]; }} z[i] = u; }}\n"),
            3 => format!("{rows} {long} a[j][i] = (a[j - 1][i] + a[j][i - 1] + b[j + 1][i]) / 3;\n"),
            _ => format!("{long} {{\n{body}}}\n"),
        }
    }

    fn statement(&mut self) -> String {
        let (target, value) = (self.element(&["x", "y"], 4), self.value(2));
        match self.rng.u8(if self.is_plain { 8..16 } else { 0..16 }) {
            0 | 1 => format!("if ({}) {target} = {value};\n", self.test(1)),
            2 => {
                format!("if ({}) {{\n{}}} else {{\n{}}}\n", self.test(1), self.statement(), self.statement())
            }
            3 => self.tally(),
            4 => format!("g[i] = {} + {};\n", self.integer(), self.pick(&["1", "i", "-m", "k[i] * 3"])),
            5 => format!("if ({}) continue;\n", self.test(0)),
            6 => format!(
                "{{ REAL t = {value}; if ({}) t = {}; {target} = t; }}\n",
                self.test(0),
                self.value(1)
            ),
            7 => "if (z[i] * s > most) most = z[i] * s;\n".into(),
            8 => format!("sum += {value};\n"),
            9 => format!("{{ REAL t = {value}; {target} = t * t + {}; }}\n", self.value(0)),
            // More values are alive at once than there are vector registers.
            10 => {
                let named =
                    (0..10).map(|nth| format!("t{nth} = z[i + {nth}] - s")).collect::<Vec<_>>().join(", ");
                let sum = "(t0 + t1 + t2 + t3 + t4 + t5 + t6 + t7 + t8 + t9)";
                format!("{{ REAL {named}, t = {sum}; {target} = {}; }}\n", sum.replace(" +", " * t +"))
            }
            11 => format!("{target} += {value};\n"),
            _ => format!("{target} = {value};\n"),
        }
    }

    /// A reduction of integers.
    fn tally(&mut self) -> String {
        let (test, term) = (self.test(1), self.integer());
        match self.rng.u8(..5) {
            0 => format!("count += {term};\n"),
            1 => format!("if ({test}) total -= {term};\n"),
            2 => "if (g[i] - 9 < least) least = g[i] - 9;\n".into(),
            _ => format!("if ({test}) count++;\n"),
        }
    }

    fn test(&mut self, size: u8) -> String {
        let comparison = self.pick(&["<", "<=", ">", ">=", "!="]);
        match (size, self.rng.u8(..7)) {
            (1.., 0..3) => {
                format!("({} {} {})", self.test(0), self.pick(&["&&", "||", "&& !"]), self.test(0))
            }
            (_, 3) => format!("({} {comparison} {})", self.integer(), self.integer()),
            (_, 4) => format!("({} {comparison} 0)", self.value(0)),
            _ => format!("({} {comparison} {})", self.value(size), self.value(0)),
        }
    }

    fn integer(&mut self) -> &'static str {
        self.pick(&["g[i]", "g[i + 1]", "k[i]", "i", "m", "7", "(n - i)", "-g[i]", "i / 2"])
    }

    fn value(&mut self, size: u8) -> String {
        match (size, self.rng.u8(if self.is_plain { 3..12 } else { 0..12 })) {
            (0, 0) => format!("(REAL){}", self.integer()),
            (0, 3 | 4) => self.pick(&["s", "(REAL)0.25", "z[0]"]).into(),
            (0, _) | (_, 3) => self.element(&["x", "y", "z", "z", "z"], 2),
            (_, 0) => format!("({} ? {} : {})", self.test(0), self.value(size - 1), self.value(0)),
            (_, 1) => format!("fabs({})", self.value(size - 1)),
            (_, 2) => format!("-({})", self.value(size - 1)),
            (_, 4) => format!("{} / 3", self.value(size - 1)),
            _ => {
                format!("({} {} {})", self.value(size - 1), self.pick(&["+", "-", "*"]), self.value(size - 1))
            }
        }
    }

    /// One in `odds` is not the iteration's own.
    fn element(&mut self, names: &[&str], odds: u8) -> String {
        let others = ["i - 1", "i + 1", "i + 2", "2 * i", "n + 2 - i", "k[i]", "k[i] + 1", "i + m", "i / 2"];
        let is_in_row = self.has_rows && self.rng.u8(..4) > 0;
        let others = &others[..if self.is_plain || is_in_row { 3 } else { others.len() }];
        let column = if self.rng.u8(..odds) == 0 { self.pick(others) } else { "i" };
        if is_in_row {
            let (name, row) = (self.pick(&["a", "b"]), self.pick(&["j", "j", "j - 1", "j + 1"]));
            return format!("{name}[{row}][{column}]");
        }
        format!("{}[{column}]", self.pick(names))
    }
}

fn program(seed: u64) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), has_rows: false, is_plain: seed % 4 == 3 };
    let (real, counter) =
        (generator.pick(&["double", "double", "float"]), generator.pick(&["int", "int", "long"]));
    let nests: String = (0..2).map(|_| generator.nest()).collect();
    format!(
        "#include <math.h>\ntypedef {real} REAL;\n{}int count, least; long total; REAL sum, most, last;\n\
         void f({PARAMETERS}) {{\n{counter} i = 0, j = 0; REAL u;\n{nests}last = i + 2 * j + m;\n}}\n",
        if real == "float" { "#define fabs fabsf\n" } else { "" }
    )
}

#[test]
fn random_nests_end_as_the_interpreter_does() {
    let (mut in_vectors, seeds) = (0, seeds(0..8));
    for seed in seeds.clone() {
        let folder = Folder::with(&[("a.c", &program(seed))]);
        // A failure leaves its program behind.
        std::fs::write(format!("{}/vmips{seed}.c", env!("CARGO_TARGET_TMPDIR")), program(seed)).unwrap();
        let runs = |options: &str| {
            let command = format!("sim a.c --format json --param m=3 --set seed={seed} {options}");
            let report = folder.loopwright(&command).json();
            let runs: Vec<_> =
                report["runs"].as_array().unwrap().iter().map(|run| run["result"].clone()).collect();
            assert!(runs.iter().all(|run| run["matches_source"] == true), "seed {seed}, {options}");
            runs
        };
        in_vectors += usize::from(runs(&format!("--sweep {LENGTHS}")).iter().any(|run| run["chimes"] != 0));
        runs("--param n=65 --sweep mvl=1,7,128 --set chaining=off --set memory_pipes=2");
        runs("--sweep n=3,66 --compare --reassociate");
    }
    assert!(4 * in_vectors >= 3 * seeds.count(), "only {in_vectors} ran in vectors");
}
