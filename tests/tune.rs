//! `loopwright tune`, and the tuning file in later builds.
//!
//! Nothing here rests on how fast a build runs. The program keeps a clock of its own, which the tuner's
//! probes read, and the compiler is a script that sets that clock's pace by the steps that it is given.

use crate::common::{Folder, LOOPWRIGHT, Ran, assert_holds};

const PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static int pace = 20, wrong = 0;
int clock_gettime(clockid_t clock, struct timespec *now) {
  static long milliseconds;
  milliseconds += pace;
  *now = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
  return 0;
}
static double x[5000];
static void ramp(int n) {
  for (int i = 0; i < n; i++)
    x[i] = i * 0.5;
}
int main(int argc, char **argv) {
  ramp(argc > 1 ? atoi(argv[1]) : 5000);
  /* A gain counts only if the whole run is no slower. */
  usleep(pace * 1000);
  printf("%g\n", x[7] + wrong);
  return 0;
}
"#;
const OUTPUT: &str = "3.5\n";
const FILE: &str = "loopwright.tune";
const FAST: &str = "sed -i 's/pace = 20/pace = 1/' \"$text\"";
/// The search ends when the candidates do.
const AMPLE: &str = "3000";

/// The compiler runs `action` before it compiles the program with its nest as written.
fn project(action: &str) -> Folder {
    let folder = Folder::with(&[("a.c", PROGRAM)]).with_options("--eager");
    set_compiler(&folder, &format!("grep -q lw_nest \"$text\" || {{ {action}; }}"));
    folder
}

/// `action` finds the preprocessed source in the file `$text`.
fn set_compiler(folder: &Folder, action: &str) {
    let script = format!("for text; do case $text in *.i) {action};; esac; done\nexec gcc \"$@\"\n");
    folder.write("cc.sh", script);
}

fn tune(folder: &Folder, words: &[&str]) -> Ran {
    let command = [LOOPWRIGHT, "tune", "--cc", "sh cc.sh", "--no-threads", "--budget", AMPLE];
    folder.run(&[&command, words].concat())
}

/// A project whose file has one entry, with these steps.
fn tuned(steps: &str) -> Folder {
    let folder = project("true");
    assert_eq!(tune(&folder, &["a.c", "--budget", "0.001"]).status, Some(0));
    folder.write(FILE, folder.read(FILE).replace("steps    planner", &format!("steps    {steps}")));
    folder
}

/// Builds through the launcher, and gives what it said and whether the nest was rewritten.
#[track_caller]
fn build(folder: &Folder, options: &[&str]) -> (String, bool) {
    let command = ["gcc", "-O2", "-march=native", "a.c", "-o", "a"];
    let built = folder.run(&[&[LOOPWRIGHT, "--no-threads"], options, &command].concat());
    let ran = folder.forced("1", &["./a"]);
    assert_eq!((built.status, &*ran.out), (Some(0), OUTPUT), "{built:?}");
    (built.err, ran.err.contains("ran fast"))
}

fn explain(folder: &Folder, source: &str) -> serde_json::Value {
    let words = [LOOPWRIGHT, "explain", "--no-threads", "--format", "json", source, "--", "-march=native"];
    folder.run(&words).quiet_json()["loops"][0].take()
}

#[test]
fn the_winner_is_saved_and_later_builds_use_it() {
    let folder = project(FAST);
    let ran = tune(&folder, &["a.c"]);
    assert_eq!((ran.status, &*ran.err), (Some(0), ""));
    // Each time is 10 µs short, the most that the probe allows for reading the clock.
    for said in ["a.c:14 in ramp", "20.19x faster", "steps: off", "none is left", "saved in loopwright.tune"]
    {
        assert!(ran.out.contains(said), "{said}: {ran:?}");
    }
    let file = folder.read(FILE);
    assert!(file.starts_with("loopwright tuning 1\n") && file.ends_with("steps    off\n"), "{file}");
    assert_eq!(build(&folder, &[]), (String::new(), false));
    assert_eq!(build(&folder, &["--no-tuning"]), (String::new(), true));

    assert!(tune(&folder, &["a.c"]).out.contains("nothing new to save"));
    assert_eq!(folder.read(FILE), file);
}

#[test]
fn a_nest_is_timed_as_written_however_small_the_budget() {
    let folder = project(FAST);
    let ran = tune(&folder, &["a.c", "--budget", "0.001"]);
    assert_holds(
        ran.output(),
        &["as written 0.99 ms, as planned 19.99 ms", "20.19x faster", "steps: off", "1 tried"],
    );
    assert_eq!(build(&folder, &[]), (String::new(), false));

    set_compiler(&folder, &format!("! grep -q lw_nest \"$text\" || {FAST}"));
    tune(&folder, &["a.c", "--budget", "0.001"]).output();
    assert_eq!(build(&folder, &[]), (String::new(), true));
}

#[test]
fn a_faster_candidate_that_misbehaves_is_discarded() {
    for (action, why) in [
        ("sed -i 's/wrong = 0/wrong = 1/' \"$text\"", "its result is different: line 1 of the output"),
        ("sed -i 's/usleep(pace/return (3/' \"$text\"", "its result is different: how it ended"),
        ("sed -i 's/usleep(pace/abort(), (0/' \"$text\"", "it crashed"),
        ("echo 'error: no' >&2; exit 1", "it could not be built: error: no"),
    ] {
        let folder = project(&format!("{FAST}; {action}"));
        let ran = tune(&folder, &["a.c"]);
        assert!(ran.status == Some(0) && ran.err.contains(&format!("discarded `off`: {why}")), "{ran:?}");
        assert!(folder.read(FILE).ends_with("steps    planner\n"));
    }
}

#[test]
fn a_candidate_that_hangs_is_stopped() {
    let folder = project(&format!("{FAST}; sed -i 's/usleep(pace/sleep(9/' \"$text\""));
    let ran = tune(&folder, &["a.c"]);
    assert!(ran.status == Some(0) && ran.out.contains("stopped for running too long"), "{ran:?}");
    assert!(folder.read(FILE).ends_with("steps    planner\n"));
}

#[test]
fn an_interrupted_run_keeps_its_winner_and_what_was_there() {
    let folder = tuned("planner");
    folder.write(FILE, folder.read(FILE).replace("function ramp", "function gone"));
    let before = folder.read(FILE);
    // Every build but the first, which has the planner's steps, is fast.
    let kill = "if grep -q 'x faster' loopwright.tune; then kill -KILL $PPID; fi";
    set_compiler(&folder, &format!("{kill}; if test -e began; then {FAST}; fi; touch began"));
    let words = [LOOPWRIGHT, "tune", "--cc", "sh cc.sh", "--no-threads", "--budget", AMPLE, "a.c"];
    let ran = folder.run_with(&[("TMPDIR", folder.path("").to_str().unwrap())], &words);
    assert_eq!(ran.status, None, "{ran:?}");
    let after = folder.read(FILE);
    assert!(after.starts_with(&before) && after.contains("function ramp"), "{after}");
}

#[test]
fn a_stale_entry_is_ignored_with_a_note_until_tuning_removes_it() {
    let folder = tuned("off");
    folder.write("a.c", format!("/* Moved. */\n\n{}", PROGRAM.replace("i * 0.5", "i*0.5")));
    assert_eq!(build(&folder, &[]), (String::new(), false));

    let (said, rewritten) = build(&folder, &["--reassociate"]);
    assert!(rewritten && said.contains("it is stale: it was tuned for `"), "{said}");
    folder.write("a.c", PROGRAM.replace("i * 0.5", "i / 2.0"));
    let note = "entry ignored: it is stale: the nest in `ramp` has changed since it was tuned";
    assert_eq!(build(&folder, &[]), (format!("loopwright: note: {FILE}:4: {note}\n"), true));

    assert!(tune(&folder, &["a.c", "--budget", "0.001"]).out.contains("stale entries removed: 1"));
    assert_eq!(build(&folder, &[]), (String::new(), true));
}

#[test]
fn one_file_serves_several_targets_and_the_folders_below_it() {
    let folder = tuned("off");
    folder.write("sub dir/b.c", PROGRAM);
    for words in [&["a.c", "--reassociate"][..], &["sub dir/b.c"]] {
        assert_eq!(tune(&folder, &[words, &["--budget", "0.001"]].concat()).status, Some(0));
    }
    assert_eq!(build(&folder, &[]), (String::new(), false));
    assert_eq!(build(&folder, &["--reassociate"]), (String::new(), true));
    assert!(folder.read(FILE).contains("file     sub dir/b.c\n"));
    folder.write(FILE, folder.read(FILE).replace("steps    planner", "steps    vectorize(i, 3)"));
    assert_eq!(explain(&folder, "sub dir/b.c")["applied"], serde_json::json!(["vectorize(i, 3)"]));
}

#[test]
fn a_program_of_several_sources_is_tuned() {
    let (top, main) = PROGRAM.split_once("int main").unwrap();
    let folder = project(FAST);
    folder.write(
        "a.c",
        top.replace("static int pace", "int pace")
            .replace("static double", "double")
            .replace("static void", "void"),
    );
    let declarations = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n\
                        extern int pace, wrong;\nextern double x[];\nvoid ramp(int n);\n";
    folder.write("-main.c", format!("{declarations}int main{main}"));
    let ran = tune(&folder, &["./-main.c", "a.c", "--arg", "4000", "--tuning", "other.tune"]);
    assert!(ran.out.contains("steps: off") && ran.out.contains("saved in other.tune"), "{ran:?}");
    assert!(folder.read("other.tune").contains("file     a.c\n") && !folder.path(FILE).exists());
}

#[test]
fn the_file_reads_alike_however_it_was_saved() {
    let folder = tuned("strip(i, 64) vectorize(i, 3)");
    let clean = folder.read(FILE);
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{FEFF}{clean}"),
        clean.replace("    ", "\t").replace('\n', " \n  "),
        clean.trim_end().replace("\n\n", "\n"),
        clean,
    ] {
        folder.write(FILE, &text);
        let report = explain(&folder, "a.c");
        assert_eq!(report["applied"], serde_json::json!(["strip(i, 64)", "vectorize(i, 3)"]), "{text}");
        assert!(report["tuned"].as_str().unwrap().starts_with("loopwright.tune:"));
    }
}

#[test]
fn steps_that_cannot_be_followed_give_way_to_the_planners() {
    let folder = tuned("STEPS");
    let file = folder.read(FILE);
    for (steps, why) in [
        ("vectorise(i)", "8: entry ignored: column 10: `vectorise` is no step"),
        ("vectorize(k)", "4: entry ignored: vectorize(k): there is no `k` here"),
        ("strip(i, 9) unroll(i, 64) unroll(i.block, 64)", "would be repeated more than 2048 times"),
        ("strip(i, 8) vectorize(i.block)", "marked in a way that cannot be combined"),
        ("independent(i) vectorize(i)", "independent(i): only a directive or `--schedule` can give"),
        ("parallel(i)", "4: entry ignored: this nest can have no threads"),
    ] {
        folder.write(FILE, file.replace("STEPS", steps));
        let (said, rewritten) = build(&folder, &[]);
        assert!(rewritten && said.lines().count() == 1 && said.contains(why), "{said}");
    }
}

#[test]
fn steps_that_would_change_the_result_are_never_followed() {
    let folder = project("true");
    folder.write(
        "a.c",
        PROGRAM.replace("x[i] = i * 0.5", "x[i / 8] = x[i] = i * 0.5").replace("x[7] +", "x[0] +"),
    );
    assert_eq!(tune(&folder, &["a.c", "--budget", "0.001"]).status, Some(0));
    folder.write(FILE, folder.read(FILE).replace("steps    planner", "steps    reverse(i)"));
    let (said, _) = build(&folder, &[]);
    assert!(said.contains("entry ignored: the plan was not carried out"), "{said}");
}

#[test]
fn a_file_that_cannot_be_read_stops_no_build_and_is_not_overwritten() {
    let folder = project("true");
    for (text, why) in [
        (&b"loopwright tuning 2\n"[..], "version 2, which needs a later release"),
        (b"int main;\n", "must begin with the line `loopwright tuning 1`"),
        (b"\xFF\xFEl\0o\0", "UTF-8"),
    ] {
        folder.write(FILE, text);
        let (said, rewritten) = build(&folder, &[]);
        assert!(rewritten && said.contains("tuning file ignored") && said.contains(why), "{said}");
        let ran = tune(&folder, &["a.c"]);
        assert!(ran.status == Some(1) && ran.err.contains(why), "{ran:?}");
        assert_eq!(std::fs::read(folder.path(FILE)).unwrap(), text);
    }
}

#[test]
fn what_cannot_be_tuned_is_refused_with_its_cause() {
    let folder = project("true");
    folder.write("varies.c", PROGRAM.replace("x[7] + wrong", "(double)getpid() + x[7]").replace("%g", "%f"));
    folder.write("aborts.c", PROGRAM.replace("usleep(pace * 1000)", "abort()"));
    folder.write("idle.c", PROGRAM.replace("  ramp(", "  if (argc > 5) ramp("));
    folder.write("bare.c", "int main(void) { return 0; }\n");
    for (words, why) in [
        (&["varies.c"][..], "output varies from run to run"),
        (&["aborts.c"], "the original program ends with signal"),
        (&["idle.c"], "ran none of the nests"),
        (&["bare.c"], "there is no nest to tune"),
        (&["gone.c"], "gone.c"),
        (&["a.c", "--function", "rump"], "`rump`"),
        (&["a.c", "--tuning", "nowhere/a.tune"], "nowhere/a.tune"),
        (&["a.c", "--no-tuning"], "nowhere to save"),
        (&["a.c", "--", "-O0"], "with these flags"),
        (&["a.c", "--", "-c"], "with these flags"),
    ] {
        tune(&folder, words).assert_refused(1, &[why]);
        assert!(!folder.path(FILE).exists());
    }
    for budget in ["0", "nan", "1e99", "soon"] {
        assert_eq!(tune(&folder, &["a.c", "--budget", budget]).status, Some(2));
    }
}

#[test]
fn a_program_that_prints_nothing_draws_a_warning() {
    let folder = project("true");
    folder.write("a.c", PROGRAM.replace("printf(", "fprintf(stderr, "));
    let ran = tune(&folder, &["a.c", "--budget", "0.001"]);
    assert!(ran.status == Some(0) && ran.err.contains("only its exit status was checked"), "{ran:?}");
}

/// `tests/tuned/loopwright.tune` was written by `tune` at commit aacbfaf, and is never to be written again.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_file_from_an_earlier_release_still_applies() {
    let (folder, source) = (Folder::linking("tests/tuned"), "tuned/kernels.c");
    let flags = ["-O3", "-march=x86-64", "-ffp-contract=off"];
    // Both demand silence, so no entry is stale or ignored.
    let trace = folder.same(&[&["gcc"], &flags[..]].concat(), source, &[]);
    let loops = folder.explain(source, &flags);

    let file = folder.read("tuned/loopwright.tune");
    let field = |name| Vec::from_iter(file.lines().filter_map(|line| Some(line.strip_prefix(name)?.trim())));
    let entries = field("function").into_iter().zip(field("steps"));
    assert_eq!(entries.len(), 6);
    for (function, steps) in entries {
        let nest = loops.iter().find(|report| report["function"] == function).unwrap();
        let applied: Vec<String> = serde_json::from_value(nest["applied"].clone()).unwrap();
        // A tuning file leaves `normalize` unsaid.
        assert_eq!(applied.join(" ").trim_start_matches("normalize "), steps, "{function}");
        assert!(nest["tuned"].is_string(), "{function}");
        assert!(trace.contains(&format!("{source}:{}: ran fast", nest["line"])), "{function}: {trace}");
    }
}
