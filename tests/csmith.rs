//! Csmith's programs through the launcher. Few of their loops can gain, but they try the front end on all of C.
//!
//! `SEEDS=0..1100 cargo test --release --test suite csmith:: -- --ignored --nocapture` tries more.

use crate::common::{EXACT, Folder, LOOPWRIGHT, seeds};

#[test]
#[ignore = "needs Csmith"]
fn programs_keep_their_checksums() {
    let (mut compared, mut ran_fast) = (0, 0);
    for seed in seeds(0..12) {
        let folder = Folder::new();
        // Loops over longer arrays are not left as too small.
        let arrays: &[&str] = match seed % 2 {
            0 => &[],
            _ => &[
                "--max-array-dim",
                "2",
                "--max-array-len-per-dim",
                "40",
                "--no-volatiles",
                "--max-funcs",
                "4",
            ],
        };
        folder.quietly(&[&["csmith", "--seed", &seed.to_string(), "--output", "a.c"], arrays].concat());
        let flags = ["a.c", "-w", "-I/usr/include/csmith", "-o"];
        folder.quietly(&[&["gcc"], &flags[..], &["plain"]].concat());
        let wanted = folder.run(&["timeout", "1", "./plain"]);
        // Csmith does not promise that a program ends.
        if wanted.status != Some(0) {
            continue;
        }
        println!("seed {seed}");
        folder.quietly(&[&["timeout", "600", LOOPWRIGHT, "gcc"], &EXACT[..], &flags, &["ours"]].concat());
        let got = folder.forced("2", &["timeout", "120", "./ours"]);
        assert_eq!((got.status, got.out), (wanted.status, wanted.out), "seed {seed}");
        compared += 1;
        ran_fast += usize::from(got.err.contains("ran fast"));
    }
    println!("{compared} programs gave the same checksum, and {ran_fast} of them ran a nest fast");
    assert!(ran_fast > 0);
}
