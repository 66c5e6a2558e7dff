//! What debuggers, profilers and sanitizers are told of our functions: the user's names and lines.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::common::{CLANG, Folder, assert_holds};

const RELAX: &str = "\
__attribute__((noinline)) void relax(int n, double *a, double *b, double *c) {
  for (int i = 0; i < n; i++) {
    a[i] = b[i] * 3 + 1;
    c[i] = a[i] / 7;
  }
}
";

/// From line 7 on. `roots` gets a coarse plan, and `main` gives `relax` too short an array.
const REST: &str = "\
__attribute__((used)) void multiply(int n, float *restrict c, float *restrict a, float *restrict b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}
void roots(int n, double *to) {
  for (int i = 0; i < n; i++) {
    double root = 1 + to[i];
    while (root * root - to[i] > 1.5)
      root = (root + to[i] / root) / 2;
    to[i] = root;
  }
}
#include <stdlib.h>
int main(int count, char **words) {
  int n = 4096 * count;
  double *whole = calloc(2 * n, 8), *part = calloc(n - 64, 8);
  relax(n, whole, whole + n, part);
  roots(n, whole);
  return whole[0] < 0;
}
";

/// Under DWARF 5, the addr2line of binutils 2.40 takes a table's second file for its first.
const FLAGS: &str = "-O2 -gdwarf-4";

/// The ways to build `a` from `a.c`.
const BUILDS: [&str; 3] = [
    "loopwright $CC $FLAGS a.c -o a",
    "loopwright $CC $FLAGS -flto -c a.c && $CC $FLAGS -flto a.o -o a",
    "loopwright opt a.c -o ours.c -- $FLAGS && $CC $FLAGS -Wall -Werror ours.c -o a",
];

fn folder(compiler: &str, flags: &str) -> Folder {
    Folder::with(&[("a.c", &format!("{RELAX}{REST}"))])
        .with_options("--eager")
        .with_variable("CC", compiler)
        .with_variable("FLAGS", &format!("{FLAGS} {flags}"))
}

/// For each local function of `a`, the `FILE:LINE`s of its instructions and of the calls that were inlined there.
fn lines_by_function(folder: &Folder) -> BTreeMap<String, BTreeSet<String>> {
    let lines_of = |symbol: &str| {
        let (start, size, "t", name) = symbol.split(' ').collect_tuple()? else { return None };
        let [start, size] = [start, size].map(|number| u64::from_str_radix(number, 16).unwrap());
        folder.write("addresses", (start..start + size).map(|address| format!("{address:x}\n")).join(""));
        let places = folder.shell("addr2line --inlines --basenames -e a < addresses").quiet();
        let places = places.lines().filter_map(|place| place.split(' ').next());
        // Code in assembly has no line, and nor has what the host has merged from several.
        let known = places.filter(|place| !place.ends_with(":?") && !place.ends_with(":0"));
        Some((name.to_owned(), known.map(String::from).collect()))
    };
    folder.quietly(&["nm", "--defined-only", "--print-size", "a"]).lines().filter_map(lines_of).collect()
}

fn check_line_tables(compiler: &str) {
    // How each nest's names begin, its lines, and those that must have code.
    let nests = [
        ("relax_line2_", 2..=4, &[2, 3, 4][..]),
        ("multiply_line8_", 8..=11, &[8, 11]),
        ("roots_line14_", 14..=18, &[14, 15, 16, 17, 18]),
    ];
    let is_users = |place: &&String| !place.starts_with("<loopwright>:") && !place.starts_with("ours.c:");
    let place = |line: u32| format!("a.c:{line}");
    for script in BUILDS {
        let folder = folder(compiler, "");
        folder.shell(script).quiet();
        let functions = lines_by_function(&folder);
        let places = |stem: &str| -> BTreeSet<_> {
            let own = functions.iter().filter(|(name, _)| name.starts_with(stem));
            own.flat_map(|(_, places)| places).collect()
        };
        for (stem, lines, with_code) in nests.clone() {
            let has_task = functions.keys().any(|name| name.starts_with(stem) && name.contains("_task"));
            assert!(has_task, "{script}: {stem}: {:?}", functions.keys());
            let found: BTreeSet<_> = places(stem).into_iter().filter(is_users).cloned().collect();
            let (least, most) = (with_code.iter().copied().map(place).collect(), lines.map(place).collect());
            assert!(found.is_superset(&least) && found.is_subset(&most), "{script}: {stem}: {found:?}");
        }
        let support = places("lw_");
        assert!(!support.is_empty() && !support.iter().any(is_users), "{script}: {support:?}");
    }
}

#[test]
fn names_and_line_tables_point_to_the_users_source() {
    check_line_tables("gcc");
}

#[test]
#[ignore = "needs clang"]
fn names_and_line_tables_point_to_the_users_source_under_clang() {
    check_line_tables(CLANG);
}

fn check_sanitizer_report(compiler: &str) {
    for script in BUILDS {
        let folder = folder(compiler, "-fsanitize=address")
            .with_variable("ASAN_SYMBOLIZER_PATH", "/usr/bin/addr2line");
        folder.shell(script).quiet();
        let report = folder.forced("2", &["./a"]).err;
        assert_holds(&report, &["a.c:2: ran fast", "heap-buffer-overflow", "WRITE of size"]);
        let frame = report.lines().find(|line| line.contains(" in relax_line2_"));
        assert!(frame.is_some_and(|frame| frame.ends_with("/a.c:4")), "{script}: {report}");
    }
}

#[test]
fn a_sanitizer_names_the_users_function_and_statement() {
    check_sanitizer_report("gcc");
}

#[test]
#[ignore = "needs clang"]
fn a_sanitizer_names_the_users_function_and_statement_under_clang() {
    check_sanitizer_report(CLANG);
}

#[test]
fn a_nest_in_a_header_has_that_file_under_its_mapped_prefix() {
    let folder = folder("gcc", "");
    folder.write("inner/relax.h", RELAX);
    folder.write("a.c", format!("#include \"inner/relax.h\"\n{REST}"));
    folder.shell("loopwright gcc $FLAGS -ffile-prefix-map=$PWD=/sources $PWD/a.c -o a").quiet();
    let script = "nm a | sed -n 's/ t relax_line2_lw_nest1_fast.*//p' | addr2line -e a";
    assert_eq!(folder.shell(script).quiet(), "/sources/inner/relax.h:2\n");
}

#[test]
fn opt_adds_line_directives_only_for_a_build_that_keeps_lines() {
    let folder = folder("gcc", "");
    for (flags, has_directives) in [("-O2", false), ("-O2 -ggdb", true), ("-O2 -fsanitize=undefined", true)] {
        let code = folder.loopwright(&format!("opt a.c -- {flags}")).quiet();
        assert_holds(&code, &["relax_line2_lw_nest1("]);
        assert_eq!(code.contains("#line 4 \"a.c\"\n"), has_directives, "{flags}");
    }
}

fn check_odd_names(compiler: &str) {
    // The files are as printf spells them. The last is not UTF-8.
    for (file, function, stem) in [
        (r#"a "b" \\ ??( *%%s.c"#, "_cost$", "_cost[$]"),
        (r"new\nline.c", "lw_nest1", "lw_nest1"),
        ("größe.c", "größe", "größe"),
        (r"caf\351.c", r"caf\u00e9", "café"),
    ] {
        let folder = folder(compiler, "-fPIC -shared");
        folder.write("a.c", RELAX.replace("relax", function));
        let script = format!(
            r#"file=$(printf '{file}') && mv a.c "$file" && loopwright $CC $FLAGS "$file" -o a &&
            nm a | sed -n 's/ t {stem}_line2_.*_nest1_fast.*//p' | addr2line --basenames -e a > found &&
            printf '%s:2\n' "$file" | diff -a - found >&2"#
        );
        folder.shell(&script).quiet();
    }
}

#[test]
fn odd_names_of_files_and_functions_stay_text() {
    check_odd_names("gcc");
}

#[test]
#[ignore = "needs clang"]
fn odd_names_of_files_and_functions_stay_text_under_clang() {
    check_odd_names(CLANG);
}
