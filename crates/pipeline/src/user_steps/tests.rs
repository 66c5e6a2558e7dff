//! Seeded lists of steps: each is refused with a true witness, or keeps the result. `SEEDS=100..200` tries more.

use std::ops::Range;
use std::process::Command;

use fastrand::Rng;
use ir::VarId;
use ir::interpret::Value;
use itertools::Itertools;
use loopwright::{Options, optimize};
use opt::transform::{Counterexample, Perfecting, Step, Violation, parse_steps, show_steps};

use super::Snapshot;
use crate::tests::{Instance, Timed, instances, random_source, with_snapshot};

const COUNTERS: [&str; 3] = ["i", "j", "k"];
const KERNELS: usize = 10;

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return default };
    let (first, last) = text.split_once("..").expect("SEEDS is a range");
    first.parse().unwrap()..last.parse().unwrap()
}

fn random_step(rng: &mut Rng, snapshot: &Snapshot) -> Step {
    let (schedule, placed) = (&snapshot.schedule, snapshot.schedule.placed_leaves());
    let (path, leaf) = rng.choice(placed.iter().filter(|(path, _)| !path.is_empty()).collect_vec()).unwrap();
    let [a, b] = [(); 2].map(|()| schedule.name_of(*rng.choice(path).unwrap()));
    let other = schedule.name_of(rng.choice(schedule.loops()).unwrap());
    let variable =
        &snapshot.nest().arrays[snapshot.analysis().statements[leaf.statement].assign.target.array].name;
    let (by, size, statement) = (rng.choice([-2, -1, 1, 1, 2]).unwrap(), rng.u8(2..6), &leaf.name);
    let choices = [
        format!("interchange({a}, {b})"),
        format!("interchange({a}, {other})"),
        format!("skew({a}, {b}, {by})"),
        format!("reverse({a})"),
        format!("strip({a}, {size})"),
        format!("tile({a}:{size}, {b}:3)"),
        format!("partition({a}:{size})"),
        format!("partition({a}:{size}, {b}:2)"),
        format!("distribute({a})"),
        format!("fuse({a}, {other})"),
        format!("shift({statement}, {a}, {by})"),
        format!("peel({a}, {by})"),
        format!("split({a}, {size})"),
        format!("unroll({a}, {size})"),
        format!("jam({a}, {size})"),
        format!("rename({variable})"),
        format!("expand({variable})"),
        format!("parallel({a})"),
        format!("pipeline({a})"),
        format!("vectorize({a})"),
        format!("vectorize({a}, 2)"),
        format!("skim({a})"),
        format!("share({a}, {b}, {size})"),
        format!("pack({}, {a})", rng.choice(["a", "b", "x"]).unwrap()),
    ];
    parse_steps(rng.choice(&choices).unwrap()).unwrap().remove(0)
}

/// Both iterations run, they reach one element in this order, and the schedule may not keep that.
fn is_true(Counterexample { dependence, witness }: &Counterexample, snapshot: &Snapshot) -> bool {
    let (all, dependence) = (instances(snapshot.nest()), &snapshot.analysis().dependences[*dependence]);
    let find = |statement, values: &[(VarId, i64)]| {
        let has_values = |run: &Instance| {
            values.iter().all(|(var, value)| run.vars[var] == Value::Integer((*value).into()))
        };
        all.iter().position(|run| run.statement == statement && has_values(run))
    };
    let ends = find(dependence.source.statement, &witness.source)
        .zip(find(dependence.sink.statement, &witness.sink));
    let Some((first, second)) = ends else { return false };
    let [early, late] = [first, second].map(|nth| Timed::new(snapshot.nest(), &snapshot.schedule, &all[nth]));
    // The model does not know where a partition's blocks end, how lanes go with jamming, or that each has its own temporaries.
    let marks = snapshot.schedule.marks(&snapshot.schedule.loops());
    let is_modelled = marks
        .iter()
        .all(|marks| marks.parts.is_none() && (marks.vectors.is_none() || dependence.source.in_memory))
        && marks.iter().filter(|marks| marks.is_blocked()).count() < 2;
    first < second
        && early.conflicts_with(&late)
        && !(is_modelled && early.stays_before(&late, &snapshot.schedule))
}

#[test]
fn a_refusal_has_a_true_witness() {
    let mut refused = 0;
    for seed in seeds(0..120) {
        let rng = &mut Rng::with_seed(seed);
        let source = random_source(rng);
        with_snapshot(&source, |mut snapshot| {
            for _ in 0..6 {
                let Ok(next) = snapshot.then([&random_step(rng, &snapshot)]) else { continue };
                match next.check() {
                    Ok(()) => snapshot = next,
                    Err(Violation::Dependence(broken)) => {
                        let is_true =
                            broken.counterexample.as_ref().is_some_and(|found| is_true(found, &next));
                        assert!(
                            is_true,
                            "seed {seed}: {broken:?} for {} in {source}",
                            show_steps(&next.steps)
                        );
                        refused += 1;
                    }
                    Err(_) => {}
                }
            }
        });
    }
    assert!(refused >= 50, "{refused}");
}

/// A nest whose dependences are short enough for many steps to be legal.
fn random_nest(rng: &mut Rng, depth: usize) -> String {
    let (counter, outer) = (COUNTERS[depth], &COUNTERS[..depth]);
    let low = *rng.choice(&[&["2", "2", "2", "3"], outer].concat()).unwrap();
    let high = *rng.choice(&[&["n", "n", "m", "m", "n - 1", "9"], outer].concat()).unwrap();
    let header = match rng.u8(..10) {
        0 => format!("for (int {counter} = {high}; {counter} >= {low}; {counter}--)"),
        1 => format!("for (int {counter} = {low}; {counter} <= {high}; {counter} += 2)"),
        _ => format!("for (int {counter} = {low}; {counter} < {high}; {counter}++)"),
    };
    let parts = 0..rng.choice([1, 1, 2, 2, 3]).unwrap();
    let part = |_| match rng.usize(..4) > depth + 1 {
        true => random_nest(rng, depth + 1),
        false => random_statement(rng, &COUNTERS[..=depth]),
    };
    format!("{header} {{\n{}}}\n", parts.map(part).join(""))
}

fn random_statement(rng: &mut Rng, counters: &[&str]) -> String {
    let [target, first, second] = [(); 3].map(|()| {
        let name = rng.choice(["a", "b", "c", "x", "y"]).unwrap();
        let own = counters[counters.len().saturating_sub(2)..].iter().cycle();
        let subscripts = own.skip(usize::from(rng.u8(..4) == 0)).take(if name < "x" { 2 } else { 1 });
        let offset =
            |counter| format!("[{counter}{}]", rng.choice(["", "", "", " + 1", " - 1", " - 2"]).unwrap());
        format!("{name}{}", subscripts.map(offset).join(""))
    });
    match rng.u8(..15) {
        12 => format!("if ({first} < least) {{ least = {first}; place = {}; }}\n", counters.join(" * 64 + ")),
        13 => format!(
            "{{ double d = 0; for (int l = 0; l < m; l++) d += {first} * x[l]; if (d >= least) {{ place = {}; least = d; }} }}\n",
            counters[counters.len() - 1]
        ),
        14 => format!("if ({first} > 7) place = {};\n", counters[0]),
        0 => format!("t = {first} * 0.5; {target} = t - {second} * 0.25;\n"),
        1 => format!("{{ double own = {first} * 0.5; {target} = own + 1; }}\n"),
        2 => format!("if ({first} > 0) {target} = {second} * 0.5;\n"),
        3 => format!("count += {first} > {second};\n"),
        4 => format!("t = t * 0.5 + {first};\n"),
        5 => format!("{target} += {first} * 0.125;\n"),
        _ => format!("{target} = {first} * 0.5 - {second} * 0.25 + {};\n", counters[0]),
    }
}

/// A function with a list that the checker accepts, and that has at least one step.
fn kernel_with_steps(rng: &mut Rng, number: usize) -> String {
    let nest = random_nest(rng, 0);
    let function = |pragma: &str| {
        format!(
            "__attribute__((noinline)) static double kernel{number}(int n, int m) {{ double t = 1, least = 0; long count = 0, place = 0;\n{pragma}\n{nest}return t + count + least + place * 1024; }}\n"
        )
    };
    let steps = with_snapshot(
        &format!("double a[40][40], b[40][40], c[40][40], x[40], y[40];\n{}", function("")),
        |mut snapshot| {
            let wanted = rng.usize(1..6);
            // The list must be legal this way, if it is not with loops of their own for what stands in the way.
            snapshot = snapshot.with(rng.choice([Perfecting::Distribute, Perfecting::Sink]).unwrap());
            for _ in 0..40 {
                let next = snapshot.then([&random_step(rng, &snapshot)]).ok();
                snapshot = next
                    .filter(|next| next.steps.len() <= wanted && next.check().is_ok())
                    .unwrap_or(snapshot);
            }
            snapshot.steps
        },
    );
    function(&format!("#pragma loopwright {}", show_steps(&steps)))
}

fn output(source: &[u8], flags: &[&str]) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    let [file, program] = ["a.c", "a"].map(|name| folder.path().join(name));
    std::fs::write(&file, source).unwrap();
    let built = Command::new("gcc").args(flags).arg(file).arg("-o").arg(&program).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let variables = [("LOOPWRIGHT_FORCE", "1"), ("LOOPWRIGHT_TRACE", "1"), ("OMP_NUM_THREADS", "3")];
    let ran = Command::new(program).envs(variables).output().unwrap();
    [ran.stdout, ran.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).into()
}

#[test]
fn an_accepted_list_keeps_the_result() {
    let include = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../../tests/programs");
    let flags = ["-O1", "-march=native", "-ffp-contract=off", "-w", include];
    for seed in seeds(0..6) {
        let rng = &mut Rng::with_seed(seed);
        let kernels = (0..KERNELS).map(|number| kernel_with_steps(rng, number)).collect_vec();
        let source = format!(
            "#include \"harness.h\"\nstatic double a[40][40], b[40][40], c[40][40], x[40], y[40];\n{}
            static double (*const kernels[])(int, int) = {{ {} }};
            int main(void) {{
              for (int k = 0; k < {KERNELS}; k++) for (int n = -1; n < 38; n += n < 6 ? 1 : 5) for (int m = 0; m < 38; m += 2 + m) {{
                FILL(double, a); FILL(double, b); FILL(double, c); FILL(double, x); FILL(double, y);
                printf(\"%a \", kernels[k](n, m)); SHOW(a, k); SHOW(b, k); SHOW(c, k); SHOW(x, k); SHOW(y, k);
            }} }}",
            kernels.concat(),
            (0..KERNELS).map(|number| format!("kernel{number}")).join(", ")
        );
        let mut options = Options::default();
        (options.compiler, options.flags) = ("gcc".into(), flags.map(Into::into).into());
        let optimized =
            optimize(source.as_bytes(), &options).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let [(wanted, _), (got, trace)] =
            [source.as_bytes(), &optimized.source].map(|text| output(text, &flags));
        let lines = wanted.lines().count() / KERNELS;
        let wrong =
            wanted.lines().zip_longest(got.lines()).position(|pair| pair.both().is_none_or(|(a, b)| a != b));
        assert!(wrong.is_none(), "seed {seed}:\n{}", kernels[wrong.unwrap_or(0) / lines]);
        assert_eq!(trace.matches("ran fast").count(), KERNELS, "seed {seed}: {trace}");
    }
}
