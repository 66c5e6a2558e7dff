//! Interrupts, a full disk, no memory, and awkward names.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::common::{EXACT, Folder, LOOPWRIGHT, in_project};

const PROGRAM: &str = r#"#include <stdio.h>
static double a[300][300];
int main(int n, char **words) {
  for (int j = 0; j < 300 * n; j++)
    for (int i = 0; i < 300; i++)
      a[i][j] = i * 0.5 + j;
  printf("%g %s\n", a[2][1], __FILE__);
}
"#;

/// With a folder of its own for temporary files.
fn project() -> Folder {
    let folder = Folder::with(&[("a.c", PROGRAM)]);
    std::fs::create_dir(folder.path("tmp")).unwrap();
    let temporary = folder.path("tmp");
    folder.with_variable("TMPDIR", temporary.to_str().unwrap())
}

fn files(folder: &Folder) -> String {
    folder.quietly(&["sh", "-c", "find . -mindepth 1 | LC_ALL=C sort | tr '\\n' ' '"])
}

/// A compiler that sends the signal to Loopwright once it is given optimized text, and then does the `rest`.
fn interrupting(folder: &Folder, signal: &str, rest: &str) {
    folder.write(
        "script",
        format!("#!/bin/sh\ncase \"$*\" in *.i*) kill -{signal} $PPID; {rest};; esac\nexec gcc \"$@\"\n"),
    );
    folder.quietly(&["sh", "-c", "cat script >cc && chmod +x cc && rm script"]);
}

#[test]
fn an_interrupt_leaves_no_file() {
    let commands: [&[&str]; 3] = [
        &["./cc", "-O2", "-c", "a.c"],
        &["compare", "--cc", "./cc", "a.c"],
        &["tune", "--cc", "./cc", "a.c"],
    ];
    for (words, (name, number)) in commands.into_iter().zip([("INT", 2), ("TERM", 15), ("HUP", 1)]) {
        let folder = project();
        interrupting(&folder, name, "while kill -0 $PPID 2>/dev/null; do sleep 0.05; done; exit 1");
        // The tests may themselves run with some signal ignored.
        let mut command = Command::new("env");
        command.args(["--default-signal", LOOPWRIGHT]).args(words).current_dir(folder.path(""));
        let status = command.env("TMPDIR", folder.path("tmp")).output().unwrap().status;
        assert_eq!((status.signal(), &*files(&folder)), (Some(number), "./a.c ./cc ./tmp "), "{words:?}");
    }
}

#[test]
fn a_signal_that_was_ignored_stays_so() {
    let folder = project();
    interrupting(&folder, "HUP", "sleep 0.2");
    folder.quietly(&["env", "--ignore-signal=HUP", LOOPWRIGHT, "./cc", "-O2", "a.c", "-o", "a"]);
    assert!(folder.forced("1", &["./a"]).err.contains("ran fast"));
}

#[test]
fn a_full_disk_leaves_the_old_file_and_no_other() {
    for command in ["opt a.c -o out", "report a.c --machine fermi -o out"] {
        let folder = project();
        folder.write("out", "old");
        let ran = folder.run(&["sh", "-c", &format!("ulimit -f 1; exec \"$0\" {command}"), LOOPWRIGHT]);
        assert!(ran.status == Some(1) && ran.err.contains("out: File too large"), "{command}: {ran:?}");
        assert_eq!((&*folder.read("out"), &*files(&folder)), ("old", "./a.c ./out ./tmp "));
    }
    let ran = project().run(&["sh", "-c", "exec \"$0\" opt a.c >/dev/full", LOOPWRIGHT]);
    assert!(ran.status == Some(1) && ran.err.contains("No space left"), "{ran:?}");
}

#[test]
fn without_room_for_our_files_the_launcher_builds_the_original() {
    let folder = project();
    let ran = folder.run(&["sh", "-c", "ulimit -f 16; exec \"$0\" gcc -O2 -c a.c", LOOPWRIGHT]);
    assert!(ran.status == Some(0) && ran.err.starts_with("loopwright: warning:"), "{ran:?}");
    assert_eq!(files(&folder), "./a.c ./a.o ./tmp ");
}

#[test]
fn without_memory_for_scratch_space_the_original_runs() {
    let refusal = "#include <errno.h>\nvoid *__wrap_mmap(void) { errno = ENOMEM; return (void *)-1; }\n";
    for name in ["contractions", "irregular"] {
        let (folder, source) =
            (Folder::with(&[("refusal.c", refusal)]), in_project(&format!("tests/programs/{name}.c")));
        let compiler = [&["gcc", "-w", "refusal.c", "-Wl,--wrap=mmap"], &EXACT[..]].concat();
        let trace = folder.same(&compiler, source.to_str().unwrap(), &[]);
        assert!(trace.contains("ran original: there is no memory"), "{trace}");
    }
}

#[test]
fn paths_may_have_spaces_quotes_and_accents() {
    let source = "my \"café\" */ $(it's)\\ ??/a b.c";
    let folder = Folder::with(&[(source, PROGRAM), ("tmp é 'x'/keep", "")]);
    let temporary = folder.path("tmp é 'x'");
    let folder = folder.with_variable("TMPDIR", temporary.to_str().unwrap());
    assert_eq!(folder.same(&["gcc", "-O2"], source, &[]), format!("{source}:4: ran fast\n"));
    assert_eq!(folder.explain(source, &[])[0]["file"], source);
    folder.quietly(&[LOOPWRIGHT, "opt", source, "-o", "résumé 1.c"]);
    folder.quietly(&["gcc", "-O2", "résumé 1.c", "-o", "written"]);
    assert_eq!(folder.quietly(&["./written"]), folder.quietly(&["./plain"]));
    for command in
        [&["compare"][..], &["tune", "--budget", "2"], &["report", "--machine", "fermi", "-o", "é.html"]]
    {
        let ran = folder.run(&[&[LOOPWRIGHT], command, &[source]].concat());
        assert_eq!(ran.status, Some(0), "{command:?}: {ran:?}");
    }
}

#[test]
fn the_launcher_takes_a_file_however_it_was_saved() {
    let latin1 = [b"/* caf\xE9 */", PROGRAM.as_bytes(), b"char *word = \"\xE9\";"].concat();
    for text in [PROGRAM.replace('\n', "\r\n").into_bytes(), format!("\u{FEFF}{PROGRAM}").into(), latin1] {
        let folder = Folder::new();
        folder.write("a.c", text);
        assert_eq!(folder.same(&["gcc", "-O2"], "a.c", &[]), "a.c:4: ran fast\n");
    }
}
