//! Seeded damage to each kind of text that Loopwright parses by itself. `SEEDS=0..5000` tries more.

use fastrand::Rng;

use crate::common::{EXACT, Folder, LOOPWRIGHT, Ran, files, seeds};

const ODD_WORDS: [&str; 24] = [
    "",
    "0",
    "-1",
    "1",
    "2",
    "3",
    "63",
    "65536",
    "2147483648",
    "9223372036854775807",
    "-9223372036854775808",
    "99999999999999999999",
    "1e999",
    "0x",
    "(",
    ")",
    "é",
    "\u{1F600}",
    "\t",
    "\r\n",
    "\u{FEFF}",
    "\"",
    "/*",
    "@",
];

const PROGRAM: &str = r#"#include <stdio.h>
static double a[70][70], b[70][70];
__attribute__((noinline)) static void sweeps(int n) {
  for (int t = 0; t < 5; t++)
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n; j++) {
        a[i][j] += b[i - 1][j] / 3 + i;
        b[i][j] = a[i][j] / 7 + j * t;
      }
}
int main(int count, char **words) {
  sweeps(66 + count);
  fwrite(a, sizeof a, 1, stdout), fwrite(b, sizeof b, 1, stdout);
}
"#;

const STEPS: [&str; 7] = [
    "interchange(i, j) parallel(j) unroll(i, 2)",
    "skew(i, t, 1) tile(t:4, i:16) pipeline(t.block) vectorize(j, 2)",
    "distribute(j: S1 | S2) reverse(j@S1) fuse(j@S1, j@S2)",
    "shift(S2, j, 1) strip(j, 8) peel(t, 1)",
    "split(j, n - 3) strip(i, 3)",
    "partition(j:3) interchange(i, j.block) parallel(j.block) jam(i, 2)",
    "affine(i -> [x, y]: S1 = [i, i + j]; S2 = [i, i + j + 1]) vectorize(y)",
];

/// Replaces, repeats or drops a few words and signs.
fn damaged(text: &str, rng: &mut Rng) -> String {
    let is_word = |letter: &char| letter.is_alphanumeric() || *letter == '_';
    let letters: Vec<_> = text.chars().collect();
    let mut pieces: Vec<String> =
        letters.chunk_by(|a, b| is_word(a) && is_word(b)).map(String::from_iter).collect();
    for _ in 0..rng.choice([1, 1, 1, 2, 4]).unwrap() {
        // A piece of the same kind gets past the parser more often.
        let kind =
            |piece: &str| piece.chars().next().map(|first| (first.is_numeric(), first.is_alphabetic()));
        let place = rng.usize(..pieces.len());
        let words = (place..pieces.len())
            .chain(0..place)
            .find(|&index| pieces[index].starts_with(char::is_alphanumeric));
        let place = words.filter(|_| rng.u8(..4) > 0).unwrap_or(place);
        let all = pieces.iter().map(String::as_str).chain(ODD_WORDS);
        let (is_any, own) = (rng.u8(..4) == 0, kind(&pieces[place]));
        let others: Vec<_> = all.filter(|piece| is_any || kind(piece) == own).collect();
        pieces[place] = rng.choice(others).unwrap().into();
    }
    pieces.concat()
}

/// It must end soon, and either succeed or say why not. Tells which.
#[track_caller]
fn is_accepted(folder: &Folder, words: &[&str], input: &str) -> bool {
    let Ran { status, err, .. } = folder.run(&[&["timeout", "120", LOOPWRIGHT], words].concat());
    let is_orderly = status == Some(0) || matches!(status, Some(1 | 2)) && err.contains("error");
    let is_our_fault =
        ["internal error", "panicked", "loopwright: warning"].iter().any(|words| err.contains(words));
    assert!(is_orderly && !is_our_fault, "{words:?} ends with {status:?}: {err}\n{input}");
    status == Some(0) && !err.contains("tuning file ignored")
}

/// Some inputs must get past the parser, and some not.
fn try_seeds(count: u64, attempt: impl Fn(&mut Rng) -> bool) {
    let outcomes: Vec<_> = seeds(0..count).map(|seed| attempt(&mut Rng::with_seed(seed))).collect();
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[test]
fn steps_are_refused_or_keep_the_result() {
    let folder = Folder::with(&[("a.c", PROGRAM)]);
    folder.quietly(&[&["gcc", "a.c", "-o", "plain"], &EXACT[..]].concat());
    let checksum = |program| {
        let script = format!("timeout 60 ./{program} > printed && cksum printed");
        folder.forced("3", &["sh", "-c", &script]).output().to_owned()
    };
    let wanted = checksum("plain");
    try_seeds(60, |rng| {
        let steps = format!("4: {}", damaged(rng.choice(STEPS).unwrap(), rng));
        let words = [&["--schedule", &steps, "gcc", "a.c", "-o", "ours"], &EXACT[..]].concat();
        let is_accepted = is_accepted(&folder, &words, "");
        assert!(!is_accepted || checksum("ours") == wanted, "{steps}");
        is_accepted
    });
}

fn simulate_damaged(examples: &str, extension: &str) {
    let paths = files(examples, extension);
    let (folder, name) = (Folder::new(), format!("a.{extension}"));
    try_seeds(100, |rng| {
        let text = damaged(&std::fs::read_to_string(rng.choice(&paths).unwrap()).unwrap(), rng);
        folder.write(&name, &text);
        is_accepted(&folder, &["sim", &name, "--set", "instruction_limit=5000"], &text)
    });
}

#[test]
fn vector_assembly_is_refused_or_runs() {
    simulate_damaged("examples/vmips", "s");
}

#[test]
fn ptx_is_refused_or_runs() {
    simulate_damaged("examples/fermi", "ptx");
}

#[test]
fn a_tuning_file_is_refused_or_read() {
    let file = "loopwright tuning 1\n\n# Why.\nfile     a.c\nfunction sweeps\nnest     4a17835de4a1bd7d\n\
                target   sse2 128-bit threads\nsteps    interchange(i, j) strip(j, 8)\n";
    let folder =
        Folder::with(&[("a.c", &PROGRAM.replace("#include <stdio.h>", "int fwrite(); void *stdout;"))]);
    try_seeds(40, |rng| {
        let text = damaged(file, rng);
        folder.write("loopwright.tune", &text);
        is_accepted(&folder, &["opt", "a.c", "--function", "sweeps", "--", "-w"], &text)
    });
}

/// Whatever the compiler makes of a command, the launcher ends alike, says the same and leaves the same files.
#[test]
fn any_command_line_does_what_the_compilers_does() {
    let words = "-c -c -c -S -E -M -MM -MD -MMD -MP -MF -MFd.d -MT -o -o out out.o -oout.s --output=out -x -xc c none \
                 -xc++ a.c b.c b.c ./a.c missing.c b.i - -- -O0 -O3 -Os -g -D -DN=1 -U -I . -include -l m -lm -L -Wall -w \
                 -Werror -std=c89 -std=gnu2x -fopenmp -fPIC -shared -r -pipe -fsyntax-only -Xlinker -Wl, -Wp,-MD,p.d \
                 -Wa,-a=list -fstack-usage -fdump-tree-original -m32 --param @words @missing -dumpversion é";
    let words: Vec<_> = words.split_whitespace().chain([""]).collect();
    let other = "void twice(int n, double *x) { int i; for (i = 0; i < n; i++) x[i] *= 2; }\n";
    try_seeds(30, |rng| {
        let mut command = vec!["gcc", "-O2", "a.c"];
        (0..rng.u8(1..6))
            .for_each(|_| command.insert(rng.usize(1..=command.len()), rng.choice(&words).unwrap()));
        let [wanted, got] = [&[][..], &[LOOPWRIGHT]].map(|launcher| {
            let folder =
                Folder::with(&[("a.c", PROGRAM), ("b.c", other), ("b.i", other), ("words", "-c 'b.c'")]);
            let Ran { status, err, .. } = folder.run(&[launcher, &command].concat());
            (status, err.lines().count(), folder.quietly(&["ls", "-A"]))
        });
        assert_eq!(wanted, got, "{command:?}");
        wanted.0 == Some(0)
    });
}
