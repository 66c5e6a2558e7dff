//! The run-time support code: picks from `runtime/` the definitions that generated code uses.

use std::collections::{BTreeMap, BTreeSet};

use ir::{Class, Type};
use itertools::Itertools;
use machine::{Cpu, InstructionSet};
use vector::Ty;

use crate::c::Expr;
use crate::identifiers;

/// How the files in `runtime/` begin each name.
const PREFIX: &str = "lw_";

/// The functions that `ROUND` stands for, each with its `MODE` on x86 and on Arm.
const ROUNDINGS: [(&str, &str, &str); 5] = [
    ("floor", "9", "m"),
    ("ceil", "10", "p"),
    ("trunc", "11", "z"),
    ("rint", "4", "x"),
    ("nearbyint", "12", "i"),
];

/// The files that are the same for every processor and type.
const COMMON: [&str; 8] = [
    include_str!("runtime/core.c"),
    include_str!("runtime/libc.c"),
    include_str!("runtime/scratch.c"),
    include_str!("runtime/process.c"),
    include_str!("runtime/pool.c"),
    include_str!("runtime/threads.c"),
    include_str!("runtime/errors.c"),
    include_str!("runtime/inspect.c"),
];

pub struct Support {
    pub cpu: Cpu,
    prefix: String,
    vectors: BTreeSet<(Type, usize)>,
    conversions: BTreeSet<([Type; 2], usize)>,
}

impl Support {
    /// `occurs` tells whether some text is anywhere in the user's program.
    pub fn new(cpu: Cpu, occurs: &dyn Fn(&str) -> bool) -> Self {
        let mut prefixes = [PREFIX.to_owned()].into_iter().chain((1..).map(|nth| format!("lw{nth}_")));
        let prefix = prefixes.find(|prefix| !occurs(prefix)).expect("prefixes do not run out");
        Self { cpu, prefix, vectors: BTreeSet::new(), conversions: BTreeSet::new() }
    }

    /// A name at file scope that cannot be one of the user's.
    pub fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// The name of a vector type. Those of its operations begin with it.
    pub fn vector(&mut self, element: Type, lanes: usize) -> String {
        self.vectors.extend([(element, lanes), (Type::signed(element.bytes), lanes)]);
        self.name(&vector_name(element, lanes))
    }

    /// A vector converted from the first type to the second.
    pub fn by_element(&mut self, value: Expr, types: [Ty; 2]) -> Expr {
        let (lanes, types) = (types[0].lanes().expect("it is a vector"), types.map(Ty::element));
        self.conversions.insert((types, lanes));
        let [from, _] = types.map(|ty| self.vector(ty, lanes));
        Expr::call(format!("{from}_to_{}", vector_name(types[1], lanes)), [value])
    }

    /// The definitions that `code` needs, each after those that it needs in turn. `more` has further files, which go first.
    pub fn definitions(&self, code: &str, more: &[&str]) -> String {
        let of_processor = match self.cpu.instructions {
            InstructionSet::Neon => {
                [include_str!("runtime/arm_state.c"), include_str!("runtime/arm_system.c")]
            }
            _ => [include_str!("runtime/x86_state.c"), include_str!("runtime/x86_system.c")],
        };
        let version = version();
        let fixed =
            more.iter().chain(&COMMON).chain(&of_processor).map(|file| file.replace("_VERSION\"", &version));
        let typed = self.vectors.iter().flat_map(|&(element, lanes)| self.vector_files(element, lanes));
        let conversions = self.conversions.iter().map(|&([from, to], lanes)| {
            include_str!("runtime/convert.c")
                .replace("SOURCE", &vector_name(from, lanes))
                .replace("RESULT", &vector_name(to, lanes))
                .replace("EACH", &(0..lanes).map(|lane| format!("({})x[{lane}]", to.name)).join(", "))
        });
        let files = fixed
            .chain(typed)
            .chain(conversions)
            .map(|file| file.replace(PREFIX, &self.prefix))
            .collect_vec();
        let mut paragraphs = BTreeMap::new();
        // The first paragraph of a file describes it.
        for paragraph in files.iter().flat_map(|file| file.trim_end().split("\n\n").skip(1)) {
            for name in defined_names(paragraph).filter(|name| name.starts_with(&self.prefix)) {
                paragraphs.entry(name).or_insert(paragraph);
            }
        }
        let mut picker = Picker { paragraphs, begun: BTreeSet::new(), text: String::new() };
        picker.add_needs_of(code);
        picker.text
    }

    /// Where two of them define a name, the first counts.
    fn vector_files(&self, element: Type, lanes: usize) -> Vec<String> {
        let (size, mask) = (usize::from(element.bytes), Type::signed(element.bytes));
        let special = match self.cpu.instructions {
            _ if size * lanes < 16 => "",
            InstructionSet::Avx512 => include_str!("runtime/avx512.c"),
            InstructionSet::Avx2 => include_str!("runtime/avx2.c"),
            InstructionSet::Sse2 => include_str!("runtime/sse2.c"),
            InstructionSet::Neon => include_str!("runtime/neon.c"),
        };
        let has_masks = self.cpu.instructions == InstructionSet::Avx2 && size >= 4 && size * lanes >= 16;
        let masked = if has_masks { include_str!("runtime/avx2_masked.c") } else { "" };
        let packed = if has_masks && size * lanes == 32 { include_str!("runtime/avx2_packed.c") } else { "" };
        let behind = |by| {
            (0..lanes)
                .map(|lane: usize| lane.checked_sub(by).map_or("edge".into(), |from| format!("x[{from}]")))
                .join(", ")
        };
        let builtin = |name| format!("__builtin_{name}{}", if size == 4 { "f" } else { "" });
        let by_size = |choices: [&str; 4]| choices[size.ilog2() as usize].to_owned();
        let extreme = |name: &str| match element.class {
            _ if element.is_float() => format!("{name}PACKED"),
            Class::Unsigned => format!("p{name}uWIDTH"),
            _ => format!("p{name}sWIDTH"),
        };
        // Without masked instructions, a loop's last vector would take the host longer to compile than the loop.
        let at_the_end = match self.cpu.instructions {
            InstructionSet::Sse2 | InstructionSet::Neon => "__attribute__((__noinline__)) static",
            InstructionSet::Avx2 | InstructionSet::Avx512 => "static __inline__",
        };
        let words = [
            ("AT_THE_END", at_the_end.into()),
            ("MAXIMUM", extreme("max")),
            ("MINIMUM", extreme("min")),
            ("VECTOR", vector_name(element, lanes)),
            ("MASK", vector_name(mask, lanes)),
            ("ELEMENT", element.name.into()),
            ("SIGNED", mask.name.into()),
            ("GREATEST", mask.range().1.to_string()),
            ("LANES", lanes.to_string()),
            ("BYTES", (size * lanes).to_string()),
            ("BITS", (size * 8).to_string()),
            ("REPEATED", vec!["x"; lanes].join(", ")),
            ("ASCENDING", (0..lanes).join(", ")),
            ("BACKWARD", (0..lanes).rev().map(|lane| format!("x[{lane}]")).join(", ")),
            ("BEHIND_1", behind(1)),
            ("BEHIND_2", behind(2)),
            ("BEHIND_4", behind(4)),
            ("BEHIND_8", behind(8)),
            ("WIDTH", by_size(["b", "w", "d", "q"])),
            ("PACKED", by_size(["", "", "ps", "pd"])),
            ("ARRANGEMENT", by_size(["", "", "4s", "2d"])),
            ("BUILTIN_SQRT", builtin("sqrt")),
            ("BUILTIN_FMIN", builtin("fmin")),
            ("BUILTIN_FMAX", builtin("fmax")),
        ];
        let each_rounding = |paragraph: &str| match paragraph.contains("ROUND") {
            true => ROUNDINGS
                .map(|(name, on_x86, on_arm)| {
                    let mode = if self.cpu.instructions == InstructionSet::Neon { on_arm } else { on_x86 };
                    paragraph
                        .replace("BUILTIN_ROUND", &builtin(name))
                        .replace("ROUND", name)
                        .replace("MODE", mode)
                })
                .join("\n\n"),
            false => paragraph.to_owned(),
        };
        let fill = |file: &str| {
            let file = file.trim_end().split("\n\n").map(each_rounding).join("\n\n");
            words.iter().fold(file, |text, (word, value)| text.replace(word, value))
        };
        [
            special,
            masked,
            packed,
            include_str!("runtime/x86_extremes.c"),
            include_str!("runtime/lanes.c"),
            include_str!("runtime/vector.c"),
        ]
        .map(fill)
        .into()
    }
}

/// Ends the symbols that the objects of a module share. Objects whose support code differs then keep theirs apart.
fn version() -> String {
    let fnv = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("_{:08x}\"", COMMON.iter().flat_map(|file| file.bytes()).fold(0x811c_9dc5, fnv))
}

fn vector_name(element: Type, lanes: usize) -> String {
    format!("{}{lanes}", element.name.replace("unsigned ", "u").replace("signed ", "s").replace(' ', "_"))
}

/// The names that a paragraph declares: on its unindented lines, those that no other name follows.
fn defined_names(paragraph: &str) -> impl Iterator<Item = &str> {
    let heads = paragraph.lines().filter(|line| !line.starts_with([' ', '/']));
    heads.flat_map(|line| {
        let line = line
            .strip_prefix("__attribute__")
            .map_or(line, |rest| rest.split_once("))").map_or(rest, |(_, after)| after));
        // A pointer to a function has its name in parentheses.
        let line = line.split_once('(').and_then(|(_, inside)| inside.strip_prefix('*')).unwrap_or(line);
        let head = line.split(['(', ';', '[']).next().unwrap_or(line);
        let head = head.strip_suffix(" __attribute__").unwrap_or(head);
        head.split(',').filter_map(|declarator| identifiers(declarator.split('=').next()?).last())
    })
}

struct Picker<'a> {
    paragraphs: BTreeMap<&'a str, &'a str>,
    begun: BTreeSet<&'a str>,
    text: String,
}

impl Picker<'_> {
    fn add_needs_of(&mut self, code: &str) {
        for name in identifiers(code) {
            if let Some(&paragraph) = self.paragraphs.get(name)
                && self.begun.insert(paragraph)
            {
                self.add_needs_of(paragraph);
                self.text += paragraph;
                self.text += "\n\n";
            }
        }
    }
}
