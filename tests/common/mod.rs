//! Builds and runs C programs, with and without the launcher.
#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const LOOPWRIGHT: &str = env!("CARGO_BIN_EXE_loopwright");
pub const CLANG: &str = "clang-22";
pub const AVX512: &str = "-march=skylake-avx512";
pub const EXACT: [&str; 3] = ["-O2", "-march=native", "-ffp-contract=off"];

/// For each `lw_NAME = VALUE` in the enumerations of some C, a line that asserts the same of `NAME`.
pub fn constants_as_assertions(source: &str) -> String {
    let lists = source.lines().filter_map(|line| line.strip_prefix("enum { ")?.strip_suffix(" };"));
    let constants =
        lists.flat_map(|list| list.split(", ")).map(|it| it.replace("lw_", "").replace('=', "=="));
    constants.map(|it| format!("_Static_assert({it}, \"\");\n")).collect()
}

/// The C files in a folder of the project.
pub fn sources(folder: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(in_project(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "c")).collect()
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Those that `SEEDS=100..200` asks for, or else the usual ones.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("SEEDS") else { return usual };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// With `AVX512_EMULATOR='sde64 --'` or the like, programs are built for AVX-512 and run under that command.
pub fn emulator() -> Option<String> {
    std::env::var("AVX512_EMULATOR").ok()
}

#[derive(Debug, PartialEq, Eq)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

/// A temporary folder to run commands in, and the variables that all of them get.
pub struct Folder(tempfile::TempDir, Vec<(&'static str, String)>);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), vec![])
    }

    pub fn with_variable(mut self, name: &'static str, value: &str) -> Self {
        self.1.push((name, value.into()));
        self
    }

    /// Loopwright's options, for each command.
    pub fn with_options(self, options: &str) -> Self {
        self.with_variable("LOOPWRIGHT_FLAGS", options)
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self::new();
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap()).into()
    }

    pub fn run_with(&self, variables: &[(&str, &str)], words: &[&str]) -> Ran {
        let program = if words[0].starts_with("./") { self.path(words[0]) } else { words[0].into() };
        let mut command = Command::new(program);
        for name in ["CC", "LOOPWRIGHT_FLAGS", "LOOPWRIGHT_TRACE", "LOOPWRIGHT_FORCE", "RUST_BACKTRACE"] {
            command.env_remove(name);
        }
        command.envs(self.1.iter().cloned());
        command.args(&words[1..]).envs(variables.iter().copied()).current_dir(self.0.path());
        let done = command.output().unwrap_or_else(|error| panic!("{words:?}: {error}"));
        let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Ran { status: done.status.code(), out, err }
    }

    pub fn run(&self, words: &[&str]) -> Ran {
        self.run_with(&[], words)
    }

    /// Runs a command that must succeed without a message, and gives its output.
    #[track_caller]
    pub fn quietly(&self, words: &[&str]) -> String {
        let ran = self.run(words);
        assert_eq!((ran.status, &*ran.err), (Some(0), ""), "{words:?}");
        ran.out
    }

    /// Runs a program with the size thresholds off and the trace on.
    pub fn forced(&self, threads: &str, words: &[&str]) -> Ran {
        // Spinning threads would starve the tests that run beside this one.
        let variables = [
            ("LOOPWRIGHT_FORCE", "1"),
            ("LOOPWRIGHT_TRACE", "1"),
            ("OMP_NUM_THREADS", threads),
            ("OMP_WAIT_POLICY", "passive"),
        ];
        let (before, program) = words.split_at(words.iter().position(|it| it.starts_with("./")).unwrap_or(0));
        let emulator = emulator().unwrap_or_default();
        self.run_with(&variables, &[before, &emulator.split_whitespace().collect::<Vec<_>>(), program].concat())
    }

    /// Builds `source` both ways, demands the same behaviour on 1, 2 and 5 threads, and gives the trace.
    #[track_caller]
    pub fn same(&self, compiler: &[&str], source: &str, arguments: &[&str]) -> String {
        self.quietly(&[compiler, &[source, "-lm", "-o", "plain"]].concat());
        self.quietly(&[&[LOOPWRIGHT], compiler, &[source, "-lm", "-o", "ours"]].concat());
        let mut trace = String::new();
        for threads in ["1", "2", "5"] {
            let [wanted, got] =
                ["./plain", "./ours"].map(|program| self.forced(threads, &[&[program], arguments].concat()));
            let difference = wanted.out.lines().zip(got.out.lines()).find(|(a, b)| a != b);
            assert!(
                (wanted.status, &wanted.out) == (got.status, &got.out),
                "{source}, {threads} threads: {difference:?}, {:?}",
                got.status
            );
            trace = got.err;
        }
        trace
    }

    pub fn explain(&self, source: &str, flags: &[&str]) -> Vec<serde_json::Value> {
        let json =
            self.quietly(&[&[LOOPWRIGHT, "explain", "--format", "json", source, "--"], flags].concat());
        serde_json::from_str::<serde_json::Value>(&json).unwrap()["loops"].as_array().unwrap().clone()
    }
}
