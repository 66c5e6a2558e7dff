//! Plans survive being written down, the candidates cover what they should, and the tuning file keeps its format.

use std::path::{Path, PathBuf};
use std::process::Command;

use frontend::Frontend;
use frontend_c::{Preprocessed, Unit};
use ir::Nest;
use itertools::Itertools;
use machine::Cpu;
use opt::transform::{Schedule, parse_steps, show_steps};
use planner::Goal;

use super::file::{Choice, TuningFile};
use super::key::fingerprint;
use super::{Space, Stored};
use crate::{Analysed, Settings};

fn preprocessed(text: &str) -> Preprocessed {
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    preprocessed_file(file.path())
}

fn preprocessed_file(path: &Path) -> Preprocessed {
    let output = Command::new("gcc").args(["-E", "-dD", "-w", "-march=native"]).arg(path).output().unwrap();
    assert!(output.status.success(), "{path:?}");
    Preprocessed::read(&output.stdout)
}

/// Calls `visit` on each nest that is analysed.
fn each_nest(source: Preprocessed, mut visit: impl FnMut(&Analysed)) {
    let settings = Settings {
        budget: opt::polyhedra::Budget::WHOLE,
        other_cpus: vec![],
        obstacle: None,
        goal: Goal {
            target: machine::Target::Cpu,
            cpu: Cpu::from_macros(&|name| source.macros.has(name)).unwrap(),
            threads: true,
            is_eager: false,
        },
        semantics: Default::default(),
        device: Err("there is none"),
        function: None,
        dump: None,
        host: ir::HostCompiler::default(),
        allowance: crate::Allowance::for_tokens(0),
        explains: false,
        emits: true,
        step_lists: Default::default(),
    };
    let unit = Unit::parse(&source, Default::default()).unwrap();
    let sites = unit.sites().into_iter().filter(|site| unit.may_run(site)).collect_vec();
    let regions = crate::run(&unit, &sites, &settings, &mut Stored::default());
    regions.iter().flat_map(|region| &region.outcome).for_each(&mut visit);
}

fn sources(folder: &str) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder)).unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "c"))
        .collect()
}

fn plans_replay(folder: &str) {
    let mut replayed = 0;
    for path in sources(folder) {
        each_nest(preprocessed_file(&path), |analysed| {
            let Some(plan) = analysed.search().plan.clone() else { return };
            let text = show_steps(&plan.steps);
            let steps = parse_steps(&text).unwrap_or_else(|error| panic!("{path:?}: {text}: {error}"));
            let again = analysed.replay(&steps).unwrap_or_else(|error| panic!("{path:?}: {text}: {error}"));
            let show = |schedule: &Schedule, nest: &Nest| schedule.show(nest, &analysed.analysis.statements);
            assert_eq!(
                show(&again.schedule, &analysed.nest),
                show(&plan.schedule, &analysed.nest),
                "{path:?}: {text}"
            );
            replayed += 1;
        });
    }
    assert!(replayed >= 14, "{replayed}");
}

#[test]
fn the_plans_of_the_test_programs_print_parse_and_replay() {
    plans_replay("tests/programs");
}

#[test]
fn the_plans_of_the_benchmark_print_parse_and_replay() {
    plans_replay("benches/kernels");
}

#[test]
fn the_candidates_vary_sizes_order_and_marks() {
    let source = "void f(int n, double a[n][n], double b[n][n]) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] = b[j][i]; }";
    let mut found = Vec::new();
    each_nest(preprocessed(source), |analysed| {
        let space = Space::new(analysed);
        for steps in
            ["tile(i:32, j:8) vectorize(j)", "parallel(i)", "strip(j, 8) share(j.block, i, 16) unroll(i, 4)"]
        {
            found.extend(
                space
                    .around(&parse_steps(steps).unwrap())
                    .iter()
                    .map(|candidate| show_steps(&candidate.steps)),
            );
        }
    });
    for wanted in [
        "tile(i:64, j:8) vectorize(j)",
        "tile(i:16, j:4) vectorize(j)",
        "tile(i:32, j:8) vectorize(j, 2)",
        "tile(i:32, j:8) vectorize(i)",
        "tile(i:32, j:8) vectorize(j) jam(i, 4)",
        "tile(i:32, j:8) vectorize(j) parallel(i.block)",
        "tile(i:32, j:8) interchange(i, j) vectorize(i)",
        "tile(i:32, j:256) parallel(i.block)",
        "strip(j, 8) share(j.block, i, 32) unroll(i, 4)",
        "strip(j, 8) share(j.block, i, 16) unroll(i, 2)",
        "vectorize(j)",
        "off",
    ] {
        assert!(found.iter().any(|steps| steps == wanted), "{wanted}: {found:#?}");
    }
}

const SCALE: &str = "#include <assert.h>
#define N 500
typedef double real;
void f(int n, real (*a)[N]) {
  for (int i = 0; i < n; i++) { for (int j = 0; j < N; j++) a[i][j] *= '\"'; }
}";

fn fingerprint_of(text: &str) -> String {
    let source = preprocessed(text);
    let unit = Unit::parse(&source, Default::default()).unwrap();
    fingerprint(&unit, &unit.sites()).unwrap()
}

/// Users' files hold such values. If this fails, all of their entries have gone stale.
#[test]
fn the_fingerprint_is_that_of_the_first_release() {
    assert_eq!(fingerprint_of(SCALE), "e3bff45135f3f37e");
    let mixed = "struct point { float x; short y; };
        void f(int n, struct point *p, const unsigned char *u, long *l, int **rows) {
            for (int i = 0; i < n; i++) { double t = p[i].x * u[i]; l[i] = t + p[i].y + rows[i][0]; } }";
    assert_eq!(fingerprint_of(mixed), "241e51bec3ce75bc");
}

#[test]
fn the_fingerprint_follows_the_nest_but_not_its_place_or_layout() {
    let text = SCALE.replace("{ for", "{ assert(i < 9000); for");
    let with = |from: &str, to: &str| fingerprint_of(&text.replace(from, to));
    let wanted = fingerprint_of(&text);
    assert_eq!(with("void f", "#line 90 \"../b.c\"\nint other;\nvoid f"), wanted);
    assert_eq!(with("; j++) ", &format!(";j ++ ) /* each */{}\t", "\r\n".repeat(20))), wanted);
    for (from, to) in
        [("N 500", "N 501"), ("double", "float"), ("*=", "+="), ("'\"'", "'!'"), ("9000", "900")]
    {
        assert_ne!(with(from, to), wanted, "{to}");
    }
}

const FILE: &str = "# Ours.
loopwright tuning 1

# About the first.
file a b.c
function f
nest 00ff
target avx2 256-bit threads
steps jam(i, 2)

file   b.c
  function g
nest 0100
target neon 128-bit no-threads
colour red
steps off
";

#[test]
fn an_entry_is_replaced_and_the_others_keep_their_text() {
    let mut file = TuningFile::parse(FILE).unwrap();
    assert_eq!(file.to_string(), FILE);
    let key = file.entries[0].key.clone();
    assert_eq!((&*key.file, file.entries[0].line), ("a b.c", 5));
    file.set(&key, &Choice::Planner, "Anew.");
    let text = file.to_string();
    assert!(text.starts_with("# Ours.\nloopwright tuning 1\n\n# Anew.\nfile     a b.c\n"), "{text}");
    assert!(text.ends_with(FILE.split_once("jam(i, 2)").unwrap().1), "{text}");
    let again = TuningFile::parse(&text).unwrap();
    assert_eq!((&again.entries[0].key, &again.entries[0].choice), (&key, &Ok(Choice::Planner)));
}

#[test]
fn comments_between_entries_outlive_them() {
    let mut file = TuningFile::parse(&FILE.replace("2)\n", "2)\n\n# The solver.\n")).unwrap();
    let key = file.entries[0].key.clone();
    file.set(&key, &Choice::Planner, "Anew.");
    assert!(file.to_string().contains("planner\n\n# The solver.\n\nfile   b.c"), "{file}");
    assert_eq!(file.remove(|other| *other == key), 1);
    assert!(file.to_string().contains("tuning 1\n\n# The solver.\n\nfile   b.c"), "{file}");
}

#[test]
fn a_fault_names_its_line_and_spares_the_other_entries() {
    let sound = FILE.replace("colour red\n", "");
    for (from, to, message) in [
        ("jam(i, 2)", "jam(i, 0)", "9: column 14: a count must be"),
        ("jam(i, 2)", "jam(i, 2)\n  parallel(i)", "10: a line must begin with one of file, function"),
        ("steps jam", "steps off\nsteps jam", "10: `steps` is given twice"),
        ("nest 00ff\n", "", "5: `nest` is missing"),
        ("file a b.c\n", "", "5: `file` is missing"),
    ] {
        let file = TuningFile::parse(&sound.replace(from, to)).unwrap();
        let said = file.entries[0].choice.as_ref().unwrap_err().to_string();
        assert!(said.starts_with(message), "{said}");
        assert_eq!(file.entries[1].choice, Ok(Choice::Steps(vec![])));
    }
}
