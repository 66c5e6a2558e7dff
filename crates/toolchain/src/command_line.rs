//! The arguments of gcc and clang, sorted by the stage that they matter to.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// The options whose value may be the next argument.
const WITH_VALUE: [&str; 44] = [
    "-o",
    "-x",
    "-D",
    "-U",
    "-I",
    "-A",
    "-L",
    "-l",
    "-T",
    "-u",
    "-z",
    "-e",
    "-B",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-iprefix",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-isysroot",
    "-imultilib",
    "-include-pch",
    "-Xlinker",
    "-Xassembler",
    "-Xpreprocessor",
    "-Xclang",
    "-mllvm",
    "-target",
    "-arch",
    "--param",
    "--sysroot",
    "-specs",
    "-aux-info",
    "-dumpbase",
    "-dumpdir",
    "-dumpbase-ext",
    "-wrapper",
    "--output",
];

const MAX_RESPONSE_DEPTH: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Assembly,
    Object,
    /// Or a shared library.
    Program,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    CSource,
    OtherInput,
    Output,
    Language,
    /// `-c`, `-S`, `-E` and the like.
    Stage,
    Dependencies,
    Preprocessor,
    Linker,
    General,
}

/// One option with its value, or one file.
#[derive(Debug, Clone)]
pub struct Argument {
    pub role: Role,
    pub words: Vec<OsString>,
    /// The `-x` that is in force for it.
    pub language: OsString,
}

#[derive(Debug, Clone)]
pub struct CommandLine {
    pub(super) arguments: Vec<Argument>,
}

impl CommandLine {
    pub fn parse(words: &[OsString]) -> Self {
        let mut words = expand_response_files(words, 0).into_iter();
        let (mut arguments, mut language) = (Vec::new(), OsString::from("none"));
        while let Some(word) = words.next() {
            let value = WITH_VALUE.iter().any(|option| word == *option).then(|| words.next()).flatten();
            let role = role(&word, &language);
            let argument = Argument {
                role,
                words: [word].into_iter().chain(value).collect(),
                language: language.clone(),
            };
            if role == Role::Language {
                language = argument.value();
            }
            arguments.push(argument);
        }
        Self { arguments }
    }

    /// What the command makes, if that is a file of code.
    pub fn product(&self) -> Option<Product> {
        // A header is precompiled, whatever the stage.
        let is_header = |it: &Argument| {
            let [language, name] = [&it.language, &it.words[0]].map(|word| word.to_string_lossy());
            language.ends_with("-header") || language == "none" && name.ends_with(".h")
        };
        let has_input = self.inputs().any(|it| !is_header(it));
        let stages = self.words(&[Role::Stage]);
        // An option that lacks its value would take one from what we append.
        let is_cut_short =
            self.arguments.last().is_some_and(|it| WITH_VALUE.iter().any(|option| it.words == [*option]));
        let makes_code =
            has_input && !is_cut_short && stages.iter().all(|stage| stage == "-c" || stage == "-S");
        makes_code.then(|| match stages.is_empty() {
            true => Product::Program,
            false if self.has("-S") => Product::Assembly,
            false => Product::Object,
        })
    }

    /// Whether the compiler vectorizes loops of unknown length, as gcc does from `-O3` on and clang from `-O2`.
    pub fn vectorizes(&self, is_clang: bool) -> bool {
        let level = self.options().rfind(|option| option.starts_with("-O"));
        let is_off = self.has("-fno-tree-vectorize") || self.has("-fno-vectorize");
        !is_off && (matches!(level, Some("-O3" | "-Ofast")) || is_clang && level == Some("-O2"))
    }

    pub fn allows_optimizing(&self) -> bool {
        let level = self.options().rfind(|option| option.starts_with("-O"));
        let to_a_stream = self.output().is_some_and(|path| {
            path == Path::new("-") || path.starts_with("/dev") && !path.starts_with("/dev/shm")
        });
        !matches!(level, Some("-O0" | "-Og")) && self.unknown_option(false).is_none() && !to_a_stream
    }

    /// Whether it names an input that can be read only once, such as the shell's `<(…)`.
    pub fn reads_a_pipe(&self) -> bool {
        let words = self.arguments.iter().filter(|it| it.role != Role::Output).flat_map(|it| &it.words);
        words.map(|word| word.to_string_lossy()).any(|word| {
            let is_pipe = |path| std::fs::metadata(path).is_ok_and(|it| it.file_type().is_fifo());
            word.split([',', '=']).any(|part| part == "/dev/stdin" || is_pipe(part))
        })
    }

    /// Whether it compiles one file, and beside a dependency file writes nothing else.
    pub fn makes_one_file(&self) -> bool {
        self.inputs().count() == 1 && !self.options().any(|option| option.starts_with("-MJ"))
    }

    fn inputs(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(|it| matches!(it.role, Role::CSource | Role::OtherInput))
    }

    /// Whether some option takes back the leave to reorder floating-point sums.
    pub fn keeps_order_of_sums(&self) -> bool {
        let forbid = [
            "-fno-associative-math",
            "-fno-unsafe-math-optimizations",
            "-fsigned-zeros",
            "-ftrapping-math",
            "-frounding-math",
            "-fprotect-parens",
        ];
        forbid.iter().any(|option| self.has(option))
    }

    pub fn has_dynamic_rounding(&self) -> bool {
        self.options().rfind(|option| option.ends_with("rounding-math")) == Some("-frounding-math")
    }

    /// The name that a file is to have in an object.
    pub fn mapped_name(&self, file: &str) -> String {
        let map = |option: &str| {
            let (kind, map) = option.split_once("-prefix-map=")?;
            let (old, new) =
                map.rsplit_once('=').filter(|_| ["-ffile", "-fmacro", "-fdebug"].contains(&kind))?;
            Some(format!("{new}{}", file.strip_prefix(old)?))
        };
        self.options().rev().find_map(map).unwrap_or_else(|| file.into())
    }

    pub fn wraps_signed_overflow(&self) -> bool {
        let last = self.options().rfind(|it| {
            matches!(*it, "-fwrapv" | "-fno-wrapv" | "-fstrict-overflow" | "-fno-strict-overflow")
        });
        matches!(last, Some("-fwrapv" | "-fno-strict-overflow"))
            || self.has("-fwrapv") && !self.has("-fno-wrapv")
    }

    /// Whether it lets a multiplication and an addition be fused, if it says.
    pub fn contracts(&self) -> Option<bool> {
        self.options()
            .filter_map(|option| option.strip_prefix("-ffp-contract="))
            .next_back()
            .map(|it| it != "off")
    }

    pub fn sanitizes(&self) -> bool {
        self.options().any(|option| option.starts_with("-fsanitize="))
    }

    pub fn sanitizes_threads(&self) -> bool {
        self.options().any(|option| option.starts_with("-fsanitize=") && option.contains("thread"))
    }

    pub fn has(&self, option: &str) -> bool {
        self.options().any(|own| own == option)
    }

    pub(super) fn options(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments.iter().filter_map(|argument| argument.words[0].to_str())
    }

    /// Each with its place among the arguments.
    pub fn c_sources(&self) -> impl Iterator<Item = (usize, &Path)> {
        self.arguments
            .iter()
            .enumerate()
            .filter(|(_, it)| it.role == Role::CSource)
            .map(|(place, it)| (place, Path::new(&it.words[0])))
    }

    /// Whether the command names this source, and has no `-x` for it.
    pub(super) fn leaves_language_open(&self, source: &Path) -> bool {
        self.c_sources().any(|(place, path)| path == source && self.arguments[place].language == "none")
    }

    fn output(&self) -> Option<PathBuf> {
        self.arguments.iter().rfind(|it| it.role == Role::Output).map(|it| it.value().into())
    }

    /// The file that the source at `place` ends up in.
    pub fn output_of(&self, place: usize, product: Product) -> PathBuf {
        let source = Path::new(&self.arguments[place].words[0]);
        let beside = |extension| Path::new(source.file_name().unwrap_or_default()).with_extension(extension);
        self.output().unwrap_or_else(|| match product {
            Product::Assembly => beside("s"),
            Product::Object => beside("o"),
            Product::Program => "a.out".into(),
        })
    }

    /// The same, but `#include "…"` looks in `folder` first.
    pub fn including_from(&self, folder: &Path) -> Self {
        let mut line = Self::parse(&["-iquote".into(), Path::new(".").join(folder).into()]);
        line.arguments.extend(self.arguments.clone());
        line
    }

    pub(super) fn words(&self, roles: &[Role]) -> Vec<OsString> {
        self.arguments.iter().filter(|it| roles.contains(&it.role)).flat_map(|it| it.words.clone()).collect()
    }
}

impl Argument {
    /// Of `-o` or `-x`.
    fn value(&self) -> OsString {
        let joined = self.words[0].as_encoded_bytes();
        let attached = joined.strip_prefix(b"--output=").unwrap_or(&joined[2..]);
        self.words.get(1).cloned().unwrap_or_else(|| OsString::from_vec(attached.to_vec()))
    }
}

fn role(word: &OsStr, language: &OsStr) -> Role {
    let text = word.to_string_lossy();
    let starts = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    match &*text {
        _ if text == "-" || !text.starts_with('-') => {
            if language == "c" || language == "none" && text.ends_with(".c") {
                Role::CSource
            } else {
                Role::OtherInput
            }
        }
        "-c" | "-S" | "-E" | "-M" | "-MM" | "-fsyntax-only" | "-###" | "-r" | "--version" | "--help"
        | "--analyze" => Role::Stage,
        _ if starts(&["-print-", "--print-", "-dumpv", "-dumpm", "-dumps", "-show", "--show"]) => Role::Stage,
        _ if starts(&["-o", "--output"]) => Role::Output,
        _ if starts(&["-x"]) => Role::Language,
        _ if starts(&["-M", "-Wp,-M"]) => Role::Dependencies,
        // These change the form of the preprocessed text, or print during it.
        "-P" | "-C" | "-CC" | "-H" | "-v" | "-dM" | "-fdirectives-only" => Role::Dependencies,
        _ if starts(&["-D", "-U", "-I", "-A", "-i", "-Wp,", "-Xpreprocessor", "-finput-charset"]) => {
            Role::Preprocessor
        }
        _ if starts(&["-l", "-L", "-Wl,", "-Xlinker", "-T", "-z", "-fuse-ld"]) => Role::Linker,
        _ => Role::General,
    }
}

/// An `@file` that cannot be read stays a word, as it does for the compiler.
fn expand_response_files(words: &[OsString], depth: usize) -> Vec<OsString> {
    let expand = |word: &OsString| {
        let path = word.as_encoded_bytes().strip_prefix(b"@").filter(|_| depth < MAX_RESPONSE_DEPTH)?;
        let mut text = std::fs::read(OsString::from_vec(path.to_vec())).ok()?;
        text.retain(|&byte| byte != b'\r');
        let inner: Vec<_> = shlex::bytes::split(&text)?.into_iter().map(OsString::from_vec).collect();
        Some(expand_response_files(&inner, depth + 1))
    };
    words.iter().flat_map(|word| expand(word).unwrap_or_else(|| vec![word.clone()])).collect()
}
