//! Runs commands in a temporary folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{LOOPWRIGHT, Ran, emulator, in_project};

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

    /// With a link to a folder of the project, under its own name.
    pub fn linking(path: &str) -> Self {
        let (folder, path) = (Self::new(), in_project(path));
        std::os::unix::fs::symlink(&path, folder.0.path().join(path.file_name().unwrap())).unwrap();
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

    /// Blanks part the arguments.
    pub fn loopwright(&self, arguments: &str) -> Ran {
        // A test that fails shows it.
        println!("loopwright {arguments}");
        self.run(&Vec::from_iter([LOOPWRIGHT].into_iter().chain(arguments.split_whitespace())))
    }

    /// Runs shell commands in which `loopwright` is ours.
    pub fn shell(&self, script: &str) -> Ran {
        let ours = Path::new(LOOPWRIGHT).parent().unwrap().display();
        self.run_with(
            &[("PATH", &format!("{ours}:{}", std::env::var("PATH").unwrap()))],
            &["sh", "-c", script],
        )
    }

    /// Builds `plain` with the compiler alone, and `ours` through the launcher.
    #[track_caller]
    pub fn build_both(&self, compiler: &[&str], source: &str) {
        self.quietly(&[compiler, &[source, "-lm", "-o", "plain"]].concat());
        self.quietly(&[&[LOOPWRIGHT], compiler, &[source, "-lm", "-o", "ours"]].concat());
    }

    /// Runs a program with the size thresholds off and the trace on.
    pub fn forced(&self, threads: &str, words: &[&str]) -> Ran {
        // The spinning threads of a program's own OpenMP would starve the tests that run beside this one.
        let variables = [
            ("LOOPWRIGHT_FORCE", "1"),
            ("LOOPWRIGHT_TRACE", "1"),
            ("OMP_NUM_THREADS", threads),
            ("OMP_WAIT_POLICY", "passive"),
        ];
        let (before, program) =
            words.split_at(words.iter().position(|word| word.starts_with("./")).unwrap_or(0));
        let emulator = emulator().unwrap_or_default();
        self.run_with(
            &variables,
            &[before, &emulator.split_whitespace().collect::<Vec<_>>(), program].concat(),
        )
    }

    /// Builds `source` both ways, demands the same behaviour on 1, 2 and 5 threads, and gives the trace.
    #[track_caller]
    pub fn same(&self, compiler: &[&str], source: &str, arguments: &[&str]) -> String {
        self.build_both(compiler, source);
        let mut trace = String::new();
        for threads in ["1", "2", "5"] {
            let [wanted, got] =
                ["./plain", "./ours"].map(|program| self.forced(threads, &[&[program], arguments].concat()));
            // Two crashes, or two silences, would be equal too. A program may choose a status of its own.
            let has_ended_well = wanted.status.is_some_and(|status| status == 0 || wanted.err.is_empty());
            assert!(
                has_ended_well && !wanted.out.is_empty(),
                "{source} gives nothing to compare: {wanted:?}"
            );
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

    #[track_caller]
    pub fn explain(&self, source: &str, flags: &[&str]) -> Vec<Value> {
        let ran = self.run(&[&[LOOPWRIGHT, "explain", "--format", "json", source, "--"], flags].concat());
        ran.quiet_json()["loops"].as_array().unwrap().clone()
    }
}
