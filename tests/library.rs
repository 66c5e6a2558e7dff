//! The support code that objects carry as assembly: its cache, and its merging by every kind of link.

use crate::common::{CLANG, Folder};

/// Its loop needs the pool, and memory for the guard's list of rows.
const PART: &str = "void NAME(int n, double **a, double **b) {
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] += b[i][j] * b[i][j] / (i + 1); }";

const MAIN: &str = r#"#include <stdio.h>
#include <sys/stat.h>
void f(int, double **, double **), g(int, double **, double **);
static double cells[4][2] = {{1, 2}, {3, 4}, {5, 6}, {7, 8}}, *rows[] = {cells[0], cells[1], cells[2], cells[3]};
int main(void) {
  struct stat tasks;
  f(2, rows, rows + 2), g(2, rows + 2, rows);
  stat("/proc/self/task", &tasks);
  printf("%g on %d", cells[3][1], (int)tasks.st_nlink - 2);
}"#;

/// With `f.o` and `g.o`, and a cache of its own.
fn objects(compiler: &str) -> Folder {
    let folder = Folder::with(&[("part.c", PART), ("main.c", MAIN)]);
    let cache = folder.path("cache");
    let folder = folder.with_variable("XDG_CACHE_HOME", cache.to_str().unwrap());
    folder.loopwright(&format!("{compiler} -O2 -fPIC -DNAME=f -c part.c -o f.o")).quiet();
    folder.loopwright(&format!("{compiler} -O3 -g -fPIC -DNAME=g -c part.c -o g.o")).quiet();
    folder
}

/// Runs a script that makes the program `a`.
#[track_caller]
fn assert_runs(folder: &Folder, script: &str) {
    folder.shell(script).quiet();
    let ran = folder.forced("3", &["./a"]);
    assert_eq!((&*ran.out, ran.err.matches("ran fast").count()), ("656 on 3", 2), "{script}: {ran:?}");
}

fn copies_of_the_pool(folder: &Folder) -> usize {
    folder.quietly(&["nm", "a"]).lines().filter(|line| line.ends_with(" lw_threads.worker")).count()
}

#[test]
fn a_program_has_one_copy_however_it_is_linked() {
    let folder = objects("gcc");
    for flags in ["", "-static", "-no-pie", "-Wl,--gc-sections", "-fuse-ld=gold -Wl,--gc-sections"] {
        assert_runs(&folder, &format!("gcc {flags} main.c f.o g.o -o a"));
        assert_eq!(copies_of_the_pool(&folder), 1, "{flags}");
    }
    assert_runs(&folder, "gcc -shared f.o g.o -o libp.so && gcc main.c ./libp.so -o a");
    assert!(!folder.quietly(&["nm", "-D", "--defined-only", "libp.so"]).contains("T __start_"));
}

#[test]
fn partial_links_may_make_their_symbols_local() {
    let hide = |name| format!("ld -r {name}.o -o {name}2.o && objcopy --keep-global-symbol={name} {name}2.o");
    assert_runs(&objects("gcc"), &format!("{} && {} && gcc main.c f2.o g2.o -o a", hide("f"), hide("g")));
}

#[test]
fn an_object_with_the_code_as_c_shares_the_pool() {
    let script = "loopwright gcc -O2 -flto -DNAME=g -c part.c -o g.o && gcc -flto main.c f.o g.o -o a";
    assert_runs(&objects("gcc"), script);
}

#[test]
fn the_cache_never_changes_the_object() {
    let (folder, build) =
        (objects("gcc"), "loopwright gcc -O2 -fPIC -DNAME=f -c part.c -o again.o && cmp f.o again.o");
    assert_eq!(folder.shell("ls cache/loopwright/runtime | wc -l").quiet(), "2\n");
    for before in ["true", "truncate -s 999 cache/loopwright/runtime/*", "rm -r cache && touch cache"] {
        folder.shell(&format!("{before} && {build}")).quiet();
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn clang_and_lld_merge_it_too() {
    let folder = objects(CLANG);
    assert_runs(&folder, &format!("{CLANG} -fuse-ld=lld -Wl,--gc-sections main.c f.o g.o -o a"));
    assert_eq!(copies_of_the_pool(&folder), 1);
}
