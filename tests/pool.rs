//! The pool of threads: its protocol under delays and a race detector, and how many threads it starts.

use crate::common::{CLANG, Folder, constants_as_assertions, in_project, read_in_project};

const RUNTIME: &str = "crates/codegen/src/cpu/runtime";

/// Prints the threads that it has just after a heavy loop.
const COUNTER: &str = r#"#include <stdio.h>
#include <sys/stat.h>
static unsigned out[1 << 16];
int main(int count, char **words) {
  struct stat tasks;
  int most = 0;
  for (int round = 0; round < 4; round++) {
    for (int i = 0; i < 1 << 16; i++)
      for (int k = 0; k < 256 * count; k++)
        out[i] = (out[i] ^ out[i] >> 7) * 2654435761u + 1;
    stat("/proc/self/task", &tasks);
    most = most > tasks.st_nlink - 2 ? most : tasks.st_nlink - 2;
  }
  printf("%d", most + !out[7]);
}
"#;

fn stress(command: &[&str], runner: &[&str]) {
    let (folder, source) = (Folder::new(), in_project("tests/pool/stress.c"));
    for delays in ["-DDELAYS=0", "-DDELAYS=1"] {
        folder.quietly(
            &[command, &["-O2", "-g", "-pthread", delays, source.to_str().unwrap(), "-lm", "-o", "a"]]
                .concat(),
        );
        let ran = folder.forced("5", &[&["timeout", "300"], runner, &["./a"]].concat()).quiet();
        let [chunks, helped] =
            [0, 1].map(|nth| ran.split_whitespace().nth(nth).unwrap().parse::<u32>().unwrap());
        assert!(helped * 50 > chunks, "helpers ran {helped} of {chunks} chunks");
    }
}

#[test]
fn every_chunk_runs_once_whatever_the_delays() {
    stress(&["gcc"], &[]);
}

#[test]
#[ignore = "needs clang and the sanitizers"]
fn the_thread_sanitizer_finds_no_race() {
    for compiler in ["gcc", CLANG] {
        stress(&[compiler, "-fsanitize=thread"], &[]);
    }
}

#[test]
#[ignore = "needs a cross compiler, qemu-user and musl"]
fn it_works_on_arm_and_with_musl() {
    stress(&["aarch64-linux-gnu-gcc", "-static"], &["qemu-aarch64"]);
    stress(&["musl-gcc", "-static"], &[]);
}

#[test]
fn the_environment_and_the_affinity_set_its_size() {
    let folder = Folder::with(&[("a.c", COUNTER)]);
    folder.shell("loopwright gcc -O2 a.c -o a; loopwright --no-threads gcc -O2 a.c -o alone").quiet();
    let one_core = "taskset -c $(taskset -cp $$ | sed 's/.*[ ,-]//')";
    let threads = |before: &str| {
        folder.shell(&format!("unset OMP_NUM_THREADS; LOOPWRIGHT_FORCE=1 {before} ./a")).quiet()
    };
    assert_eq!(threads("") + "\n", folder.shell("unset OMP_NUM_THREADS; nproc").quiet());
    assert_eq!(threads("OMP_NUM_THREADS=3"), "3");
    assert_eq!(threads("OMP_NUM_THREADS=' 4,2'"), "4");
    assert_eq!(threads("OMP_NUM_THREADS=4 OMP_THREAD_LIMIT=2"), "2");
    assert_eq!(threads(one_core), "1");
    assert_eq!(threads("OMPI_COMM_WORLD_SIZE=2"), "1");
    assert_eq!(threads("OMPI_COMM_WORLD_SIZE=2 OMP_NUM_THREADS=2"), "2");
    assert_eq!(folder.forced("3", &["./alone"]).out, "1");
}

#[test]
fn an_old_glibc_needs_no_library_for_threads() {
    let older = "#include <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 28\n";
    let folder = Folder::with(&[("a.c", &format!("{older}{COUNTER}"))]);
    let needed = folder.shell("loopwright gcc -O2 -c a.c; gcc a.o -o a; nm -u a.o").quiet();
    let optional = ["pthread_create", "pthread_join", "pthread_attr_setstack", "_pthread_cleanup_push"];
    assert!(optional.iter().all(|name| needed.contains(&format!("w {name}\n"))), "{needed}");
    assert_eq!(folder.forced("3", &["./a"]).out, "3");
}

#[test]
fn the_quota_is_the_least_of_the_groups_above() {
    let source = format!(
        "#include <stdio.h>\n#include \"{}\"\nint main(int count, char **words) {{ printf(\"%ld\", lw_quota(words[1], \"mount\")); }}",
        in_project("tests/pool/runtime.h").display()
    );
    let folder = Folder::with(&[
        ("a.c", &source),
        ("mount/cpu.max", "1600000 100000\n"),
        ("mount/jobs/cpu.max", "250000 100000\n"),
        ("mount/jobs/mine/cpu.max", "max 100000\n"),
        ("mount/small/cpu.max", "50000 100000\n"),
        ("mount/cpu,cpuacct/cpu.cfs_quota_us", "-1\n"),
        ("mount/cpu,cpuacct/old/cpu.cfs_quota_us", "400000\n"),
        ("mount/cpu,cpuacct/old/cpu.cfs_period_us", "50000\n"),
    ]);
    folder.quietly(&["gcc", "-O2", "a.c", "-o", "a"]);
    let listings = [
        ("0::/\n", "16"),
        ("0::/jobs/mine\n", "3"),
        ("0::/small\n", "1"),
        ("0::/of/another/namespace\n", "16"),
        ("5:cpuset:/small\n4:cpu,cpuacct:/old\n", "8"),
        ("4:cpu,cpuacct:/\n", "256"),
        ("", "256"),
    ];
    for (listing, cores) in listings {
        folder.write("listing", listing);
        assert_eq!(folder.quietly(&["./a", "listing"]), cores, "{listing}");
    }
}

fn assert_constants(compiler: &str, system: &str) {
    let headers = ["fcntl", "linux/futex", "pthread", "signal", "sys/mman", "sys/stat", "sys/syscall"]
        .map(|name| format!("#include <{name}.h>\n"));
    let ours = ["libc.c", system]
        .map(|name| constants_as_assertions(&read_in_project(&format!("{RUNTIME}/{name}"))));
    let source = format!("#define _GNU_SOURCE\n{}{}", headers.concat(), ours.concat());
    assert!(source.contains("SYS_futex ==") && source.contains("MAP_STACK =="));
    Folder::with(&[("a.c", &source)]).quietly(&[compiler, "-fsyntax-only", "a.c"]);
}

#[test]
fn its_constants_are_the_systems() {
    assert_constants("gcc", if cfg!(target_arch = "x86_64") { "x86_system.c" } else { "arm_system.c" });
}

#[test]
#[ignore = "needs a cross compiler"]
fn its_constants_are_those_of_arm() {
    assert_constants("aarch64-linux-gnu-gcc", "arm_system.c");
}

#[test]
fn a_short_loop_comes_to_run_the_faster_way() {
    let source = format!(
        r#"#include <stdio.h>
#include "{}"
static int share_alone(lw_history *history, long alone, long helped) {{
  int count = 0;
  for (int call = 0; call < 100000; call++) {{
    count += lw_goes_alone(history);
    lw_remember(history, lw_goes_alone(history) ? alone : helped, 1 << 18);
  }}
  return (count + 5000) / 10000;
}}
int main(void) {{
  lw_history *history = lw_history_of((lw_task *)main);
  printf("%d ", share_alone(history, 20000, 12000));
  printf("%d ", share_alone(history, 20000, 40000));
  printf("%d", share_alone(history, 20000, 12000));
}}"#,
        in_project("tests/pool/runtime.h").display()
    );
    let folder = Folder::with(&[("a.c", &source)]);
    folder.quietly(&["gcc", "-O2", "a.c", "-o", "a"]);
    assert_eq!(folder.quietly(&["./a"]), "0 10 0", "tenths of the calls that ran alone");
}
