//! The launcher in real builds: compiler flags, build systems, wrappers and other targets.

use crate::common::{CLANG, EXACT, Folder, LOOPWRIGHT, in_project};

const KERNEL: &str = "#include \"kernel.h\"
void relax(int n, double *out, const double *in) {
  int i, j;
  for (i = 0; i < n; i++)
    for (j = 0; j < n; j++)
      out[i * n + j] = in[i * n + j] * RATE + i;
}
";
const HEADER: &str =
    "#ifndef RATE\n#define RATE 2\n#endif\nvoid relax(int n, double *out, const double *in);\n";
const MAIN: &str = r#"#include "kernel.h"
#include <stdio.h>
static double a[1 << 18], b[1 << 18];
int main(void) {
  relax(512, b, a);
  relax(512, a, b);
  printf("%g\n", a[5000]);
  return 0;
}
"#;
const STRICT: [&str; 6] = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"];

fn project() -> Folder {
    Folder::with(&[("kernel.c", KERNEL), ("kernel.h", HEADER), ("main.c", MAIN)])
}

/// Each command must succeed, and the launcher must not have fallen back.
#[track_caller]
fn shell(folder: &Folder, script: &str) -> String {
    let ran = folder.shell(&format!("set -e; {script}"));
    assert!(ran.status == Some(0) && !ran.err.contains("loopwright: warning"), "{script}: {ran:?}");
    ran.out
}

#[track_caller]
fn assert_fast(folder: &Folder, words: &[&str]) {
    let ran = folder.forced("2", words);
    assert!(ran.out == "27\n" && ran.err.contains(":4: ran fast"), "{ran:?}");
}

fn try_commands(compiler: &str) {
    let scripts = [
        "$CC -O2 kernel.c main.c -o a",
        "$CC -O2 -c kernel.c main.c; $CC kernel.o main.o -o a",
        "$CC -O2 -S kernel.c; $CC kernel.s main.c -oa",
        "printf -- '-O2\\r\\n\"kernel.c\"\\r\\n@more' > args; echo main.c -o a > more; $CC @args",
        "cp kernel.c kernel.txt; $CC -O2 -x c kernel.txt main.c -o a",
        "$CC -O2 -x c - main.c -o a < kernel.c",
        "sed 1s/.*// kernel.c > bare.c; $CC -O2 -include kernel.h bare.c main.c -o a",
        "$CC -O2 -fPIC -shared kernel.c -o libk.so; gcc main.c ./libk.so -o a",
        "$CC -O2 -g -c kernel.c; ar rc libk.a kernel.o; $CC main.c -L. -lk -o a",
        "mkdir 'a é\"dir'; cp kernel.? 'a é\"dir'; $CC -O2 'a é\"dir/kernel.c' main.c -o a",
    ];
    let dialects = ["c89", "c99", "c11", "c17", "c2x"]
        .map(|standard| format!("$CC -O2 -std={standard} {} kernel.c main.c -o a", STRICT.join(" ")));
    for script in scripts.into_iter().chain(dialects.iter().map(String::as_str)) {
        let folder = project();
        shell(&folder, &format!("CC='loopwright {compiler}'; {script}"));
        assert_fast(&folder, &["./a"]);
    }
}

#[test]
fn gcc_takes_every_form_of_command() {
    try_commands("gcc");
}

#[test]
#[ignore = "needs clang"]
fn clang_takes_every_form_of_command() {
    try_commands(CLANG);
}

#[test]
fn link_time_optimization_and_static_links_work() {
    for script in [
        "-flto -c kernel.c main.c; loopwright gcc -O2 -flto kernel.o main.o -o a",
        "-static kernel.c main.c -o a",
    ] {
        let folder = project();
        shell(&folder, &format!("loopwright gcc -O2 {script}"));
        assert_fast(&folder, &["./a"]);
    }
}

#[test]
fn what_is_not_optimized_comes_out_as_from_the_compiler() {
    let folder = project();
    let commands = [
        "-O2 -E kernel.c",
        "-MM kernel.c",
        "-O0 -c kernel.c -o o; cksum o",
        "-O2 -MMD -MP -MF d -c kernel.c; cat d",
        "-O2 -MD -c kernel.c -o k.o; cat k.d",
    ];
    for command in commands {
        assert_eq!(
            shell(&folder, &format!("loopwright gcc {command}")),
            shell(&folder, &format!("gcc {command}"))
        );
    }
}

#[test]
fn warnings_are_the_compilers_own() {
    let folder = project();
    folder.write(
        "kernel.c",
        KERNEL.replace("int i, j;", "int i, j, spare; float narrow = in[0]; out[0] = narrow;"),
    );
    let flags = [&["gcc", "-O2", "-c", "kernel.c"], &STRICT[..5]].concat();
    let own = folder.run(&flags);
    assert!(own.err.contains("spare"));
    assert_eq!(folder.run(&[&[LOOPWRIGHT], &flags[..]].concat()), own);
}

#[test]
fn a_language_that_no_input_follows_draws_the_same_warning() {
    let folder = project();
    for (ending, warnings) in [("-xc", 1), ("-x c -L.", 1), ("-xc -lm", 0)] {
        let own = folder.shell(&format!("gcc -O2 kernel.c main.c -o a {ending}"));
        assert_eq!(own.err.lines().count(), warnings);
        assert_eq!(folder.shell(&format!("loopwright gcc -O2 kernel.c main.c -o a {ending}")), own);
        assert_fast(&folder, &["./a"]);
    }
}

#[test]
fn a_program_needs_no_more_libraries_and_exports_no_more_symbols() {
    let folder = project();
    let listing = |launcher: &str| {
        let build = format!(
            "{launcher} gcc -O2 -fPIC -shared kernel.c -o k.so; {launcher} gcc -O2 kernel.c main.c -o a"
        );
        shell(&folder, &format!("{build}; readelf -d a | grep NEEDED; nm -D --defined-only -j k.so"))
    };
    assert_eq!(listing(""), listing("loopwright"));
    assert_fast(&folder, &["./a"]);
}

#[test]
fn debugger_lines_are_kept() {
    let folder = project();
    let lines =
        shell(&folder, "loopwright gcc -O2 -g -c kernel.c; readelf --debug-dump=decodedline kernel.o");
    let numbers = lines
        .lines()
        .filter_map(|line| line.strip_prefix("kernel.c ")?.split_whitespace().next()?.parse::<u32>().ok());
    let numbers: Vec<_> = numbers.collect();
    assert!(numbers.contains(&6) && numbers.iter().all(|line| (2..=7).contains(line)), "{lines}");
}

#[test]
fn dormant_pragmas_stay_dormant() {
    let source = r#"#include <stdio.h>
static double x[1 << 20];
int main(void) {
#pragma omp parallel for
  for (int i = 0; i < 1 << 20; i++) x[i] = i * 0.5;
#pragma omp parallel
  puts("once");
#ifdef _OPENMP
  puts("awake");
#endif
  return x[2] != 1;
}
"#;
    let folder = Folder::with(&[("a.c", source)]);
    assert!(folder.same(&["gcc", "-O2"], "a.c", &[]).contains("a.c:5: ran fast"));
}

#[test]
fn a_child_of_a_threaded_program_does_not_hang() {
    let folder = project();
    let forks =
        "relax(512, b, a); alarm(20); if (fork()) { int status; wait(&status); return status; } alarm(20);";
    folder.write(
        "main.c",
        format!("#include <sys/wait.h>\n#include <unistd.h>\n{}", MAIN.replace("relax(512, b, a);", forks)),
    );
    shell(&folder, "loopwright gcc -O2 kernel.c main.c -o a");
    assert_fast(&folder, &["./a"]);
}

#[test]
fn flags_that_change_the_language_are_honoured() {
    let source = format!(
        r#"#include "{}"
static char text[MAX]; static int sums[MAX]; static double x[MAX], y[MAX];
KERNEL widen(int n) {{ for (int i = 0; i < n; i++) sums[i] = text[i] * 3; }}
KERNEL wraps(int first) {{ for (int i = first; i > 0 && i != first + 40; i++) sums[i & 63] += 1; }}
KERNEL punned(int n, float *f, int *k) {{ for (int i = 0; i < n; i++) k[i] = (int)f[i] + 0x40000000; }}
KERNEL thirds(int n) {{ for (int i = 0; i < n; i++) y[i] = sqrt(fabs(x[i])) / 3; }}
int main(void) {{
  FILL(char, text); FILL(double, x); fesetround(FE_UPWARD);
  widen(MAX), wraps(2147483640), SHOW(sums, 0), punned(99, (float *)sums, sums + 1), SHOW(sums, 1), thirds(MAX), SHOW(y, errno);
}}
"#,
        in_project("tests/programs/harness.h").display()
    );
    let folder = Folder::with(&[("a.c", &source)]);
    for extra in [&["-funsigned-char"][..], &["-fsigned-char", "-fno-math-errno"]] {
        let flags =
            [&["gcc", "-fwrapv", "-fno-strict-aliasing", "-frounding-math"], &EXACT[..], extra].concat();
        let trace = folder.same(&flags, "a.c", &[]);
        assert!(
            ["3: ran fast", "5: ran original", "6: ran fast"].iter().all(|words| trace.contains(words)),
            "{trace}"
        );
    }
}

#[test]
fn a_search_reads_ahead_in_any_standard_but_not_under_a_sanitizer() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\nint main(int n, char **words) {\n int *a = calloc(100, sizeof *a), i;\n a[99] = n, n = words[1] ? 5 : 5000;\n for (i = 0; i < n; i++) if (a[i]) break;\n free(a);\n printf(\"%d\", i);\n return 0;\n}\n";
    let folder = Folder::with(&[("a.c", source)]);
    let trace = |flags: &[&str]| folder.same(&[&["gcc", "-O2"], &STRICT[..], flags].concat(), "a.c", &[]);
    assert_eq!(trace(&["-std=c89"]), "a.c:6: ran fast\n");
    assert_eq!(trace(&["-fsanitize=address"]), "");
}

#[test]
fn reassociated_sums_are_close_and_the_same_on_any_threads() {
    let source = "#include <stdio.h>\nstatic double x[99999];\nint main(void) {\n double sum = 0;\n for (int i = 0; i < 99999; i++) x[i] = 1.0 / (i + 1);\n puts(\"\");\n for (int i = 0; i < 99999; i++) sum += x[i];\n printf(\"%.17g\", sum);\n}\n";
    let folder = Folder::with(&[("a.c", source)]);
    for command in ["--reassociate gcc -O2", "gcc -Ofast"] {
        shell(&folder, &format!("loopwright {command} a.c -o a"));
        let runs = ["1", "2", "5"].map(|threads| folder.forced(threads, &["./a"]));
        assert!(runs.iter().all(|ran| *ran == runs[0] && ran.err.contains("a.c:7: ran fast")), "{runs:?}");
        assert!((runs[0].out.trim().parse::<f64>().unwrap() - 12.090_136_129_863).abs() < 1e-10);
    }
}

#[test]
fn opts_output_refuses_other_definitions() {
    for (written_for, others) in [("", "-DRATE=3"), ("-DRATE=2", "-DRATE=3"), ("-DRATE=2", "")] {
        let folder = project();
        let strict = STRICT.join(" ");
        shell(
            &folder,
            &format!(
                "loopwright opt kernel.c -o k.c -- -std=c89 {written_for}; gcc -O2 -std=c89 {strict} {written_for} k.c main.c -o a"
            ),
        );
        assert_fast(&folder, &["./a"]);
        let refused = folder.run(&["sh", "-c", &format!("gcc -c k.c {others}")]);
        assert!(refused.status == Some(1) && refused.err.contains("other -D options"), "{refused:?}");
    }
}

#[test]
#[ignore = "needs make, CMake, Meson, Autoconf, ccache and g++"]
fn build_systems_and_wrappers_use_it() {
    let scripts = [
        "printf 'a: kernel.o main.o\\n\\t$(CC) $^ -o $@\\n' > Makefile; CC='loopwright gcc' CFLAGS=-O2 make -j4",
        "cmake -S. -Bb -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER_LAUNCHER=loopwright; cmake --build b; cp b/a .",
        "CC='loopwright gcc' cmake -S. -Bb -DCMAKE_BUILD_TYPE=Release; cmake --build b; cp b/a .",
        "CC='loopwright gcc' meson setup --buildtype=release b; meson compile -C b; cp b/a .",
        "autoconf; ./configure CC='loopwright gcc'; make",
        "export CCACHE_DIR=$PWD/cache; for _ in 1 2; do loopwright ccache gcc -O2 -c kernel.c; done; loopwright ccache gcc kernel.o main.c -o a",
        "export CCACHE_DIR=$PWD/cache; for _ in 1 2; do ccache loopwright --reassociate gcc -O2 -c kernel.c; done; ccache --print-stats | grep -P 'direct_cache_hit\\t1|preprocessed_cache_hit\\t1'; gcc kernel.o main.c -o a",
        "echo '#include <string>' > s.cpp; loopwright gcc -O2 -c kernel.c main.c s.cpp; g++ kernel.o main.o s.o -o a",
    ];
    for script in scripts {
        let folder = project();
        folder.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.21)\nproject(a C)\nadd_executable(a kernel.c main.c)\n",
        );
        folder.write("meson.build", "project('a', 'c')\nexecutable('a', 'kernel.c', 'main.c')\n");
        folder.write("configure.ac", "AC_INIT([a], [1])\nAC_PROG_CC\nAC_CHECK_LIB([m], [sqrt])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n");
        folder.write("Makefile.in", "a:\n\t@CC@ @CFLAGS@ kernel.c main.c -o a\n");
        shell(&folder, script);
        assert_fast(&folder, &["./a"]);
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn each_rank_of_an_mpi_job_runs_fast() {
    let folder = project();
    let gathers = "double sum; int rank; MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n\
                   MPI_Reduce(a + 5000, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD); MPI_Finalize(); a[5000] = sum; if (!rank) printf(";
    folder.write("main.c", format!("#include <mpi.h>\n{}", MAIN.replace("printf(", gathers)));
    shell(&folder, "loopwright mpicc -O2 -c kernel.c main.c; loopwright mpicc kernel.o main.o -o a");
    let run =
        "LOOPWRIGHT_TRACE=1 mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -n 2 ./a 2>&1";
    let said = shell(&folder, run);
    assert!(said.matches("kernel.c:4: ran fast").count() == 2 && said.contains("54\n"), "{said}");
}

#[test]
#[ignore = "needs a cross compiler and qemu-user"]
fn a_cross_build_uses_the_targets_widths_and_types() {
    for name in ["lanes", "structs", "irregular", "contractions"] {
        let (folder, source) = (Folder::new(), in_project(&format!("tests/programs/{name}.c")));
        let build = format!("aarch64-linux-gnu-gcc -O2 -ffp-contract=off '{}' -lm", source.display());
        shell(&folder, &format!("{build} -o plain; loopwright {build} -o ours"));
        let [plain, ours] = ["plain", "ours"]
            .map(|program| folder.forced("2", &["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program]));
        assert!(
            !plain.out.is_empty()
                && (plain.status, plain.out) == (ours.status, ours.out)
                && ours.err.contains("ran fast"),
            "{name}: {}",
            ours.err
        );
    }
    let source = shell(&project(), "loopwright opt --cc aarch64-linux-gnu-gcc kernel.c");
    assert!(source.contains("lw_double2") && source.contains("fpcr"));
}

fn assert_no_new_warnings(compiler: &str) {
    let (folder, programs) = (Folder::new(), in_project("tests/programs"));
    let flags =
        [&["-O2", "-march=native", "-fopenmp", "-I", programs.to_str().unwrap()], &STRICT[..5]].concat();
    for name in ["lanes", "structs", "irregular", "pointers", "flat", "steps", "exits", "filters", "records"]
    {
        let source = programs.join(name).with_extension("c");
        let source = source.to_str().unwrap();
        folder
            .run(&[&[LOOPWRIGHT, "opt", "--cc", compiler, source, "-o", "out.c", "--"], &flags[..]].concat())
            .output();
        assert!(folder.read("out.c").contains("lw_nest"), "{name} was not rewritten");
        let [before, after] =
            [source, "out.c"].map(|file| folder.run(&[&[compiler, "-c", file], &flags[..]].concat()));
        let kinds = |text: &str| {
            text.lines()
                .filter_map(|line| Some(line.split_once("warning: ")?.1.to_owned()))
                .collect::<Vec<_>>()
        };
        let new: Vec<_> =
            kinds(&after.err).into_iter().filter(|warning| !kinds(&before.err).contains(warning)).collect();
        assert!(after.status == Some(0) && new.is_empty(), "{name}: {new:?}");
    }
}

#[test]
fn opts_output_draws_no_new_warning_from_gcc() {
    assert_no_new_warnings("gcc");
}

#[test]
#[ignore = "needs clang"]
fn opts_output_draws_no_new_warning_from_clang() {
    assert_no_new_warnings(CLANG);
}

#[test]
#[ignore = "needs clang and its sanitizers"]
fn testing_the_range_of_a_size_does_not_overflow() {
    let compiler =
        [&[CLANG, "-fsanitize=signed-integer-overflow", "-fno-sanitize-recover=all"], &EXACT[..]].concat();
    let source = "#include <stdio.h>\nstatic double x[500];\n\
                  void fill(long from, long n) {\n\
                  for (long i = from; i < from + n; i++) x[i - from] += i & 7;\n}\n\
                  int main(int n, char **words) {\n\
                  fill(__LONG_MAX__ - 500, 499 + n), fill(-__LONG_MAX__, 499 + n), printf(\"%a\\n\", x[77]);\n}\n";
    let trace = Folder::with(&[("a.c", source)]).with_options("--eager").same(&compiler, "a.c", &[]);
    assert!(trace.contains("a.c:4: ran original: from is out of range"), "{trace}");
}

#[test]
#[ignore = "needs clang and its sanitizers"]
fn no_address_is_formed_from_an_array_that_is_null() {
    let compiler =
        [&[CLANG, "-w", "-fsanitize=pointer-overflow", "-fno-sanitize-recover=all"], &EXACT[..]].concat();
    let source = "#include <stdio.h>\nstatic double x[500];\n\
                  void add(int n, int is_biased, double *bias) {\n\
                  for (int i = 0; i < n; i++) x[i] = x[i] / 3 + (is_biased ? bias[i] : 1);\n}\n\
                  int main(int n, char **words) { add(499 + n, n > 1, 0), printf(\"%a\\n\", x[77]); }\n";
    let folder = Folder::with(&[("a.c", source)]).with_options("--eager");
    assert!(folder.same(&compiler, "a.c", &[]).contains("a.c:4: ran fast"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn nested_choices_do_not_crash_gcc_under_sse2() {
    let source = crate::common::in_project("tests/programs/host_bugs.c");
    let compiler = ["gcc", "-O3", "-march=x86-64", "-ffp-contract=off"];
    let trace = Folder::new().same(&compiler, source.to_str().unwrap(), &[]);
    assert!(trace.contains("host_bugs.c:9: ran fast"), "{trace}");
}

#[test]
fn a_nest_that_the_compiler_rejects_costs_only_that_nest() {
    let kernels = ["first", "spoilt", "third", "fourth"];
    let kernel = |name| {
        format!(
            "double {name}[4000];\nvoid fill_{name}(int n) {{ for (int i = 0; i < n; i++) {name}[i] = i / 3.0; }}\n"
        )
    };
    let calls = kernels.map(|name| format!("fill_{name}(4000);")).concat();
    let source =
        format!("{}int main(void) {{ {calls} return spoilt[3] != 1; }}\n", kernels.map(kernel).concat());
    let picky = "#!/bin/sh\nfor word; do case $word in *.i) grep -q '__restrict spoilt' $word && echo 'error: no' >&2 && exit 1; esac; done\nexec gcc \"$@\"\n";
    let folder = Folder::with(&[("a.c", &source), ("picky", picky)]);
    let built = folder.shell("chmod +x picky; loopwright ./picky -O2 a.c -o a");
    assert_eq!(
        (built.status, &*built.err),
        (Some(0), "loopwright: warning: a.c:4: the loop stays as it is: error: no\n")
    );
    let ran = folder.forced("2", &["./a"]);
    assert_eq!((ran.status, &*ran.err), (Some(0), "a.c:2: ran fast\na.c:6: ran fast\na.c:8: ran fast\n"));
}

#[test]
fn an_unknown_option_leaves_the_compilers_own_object_and_explain_names_it() {
    let folder = project();
    for option in ["-fsignaling-nans", "-fstack-usage", "-ftrapv"] {
        let object =
            |launcher| shell(&folder, &format!("{launcher} gcc -O2 {option} -c kernel.c; cksum kernel.o"));
        assert_eq!(object("loopwright"), object(""));
        let loops = folder.explain("kernel.c", &["-O2", option]);
        assert_eq!(loops[0]["verdict"], "parallel");
        assert_eq!(loops[0]["unchanged"], format!("the option `{option}` is not known to be harmless"));
    }
}

#[test]
fn a_type_that_the_host_lays_out_otherwise_keeps_its_loop_as_written() {
    let source = "#include <stdio.h>\nstruct pair { char tag; double value; } pairs[9999];\nint main(void) {\n\
                  for (int i = 0; i < 9999; i++) pairs[i].value = i / 3.0 / 5 / 7;\nprintf(\"%a\", pairs[998].value);\n}\n";
    let folder =
        Folder::with(&[("a.c", source), ("packing", "#!/bin/sh\nexec gcc -fpack-struct=4 \"$@\"\n")]);
    shell(&folder, "chmod +x packing");
    assert_eq!(folder.same(&["gcc", "-O2"], "a.c", &[]), "a.c:4: ran fast\n");
    assert_eq!(folder.same(&["./packing", "-O2"], "a.c", &[]), "");
}
