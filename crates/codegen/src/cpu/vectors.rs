//! The support code for one type of vector, from the templates in `runtime/`.

use ir::{Class, Type};
use itertools::Itertools;
use machine::{Cpu, InstructionSet};

/// The functions that `ROUND` stands for, each with its `MODE` on x86 and on Arm.
const ROUNDINGS: [(&str, &str, &str); 5] = [
    ("floor", "9", "m"),
    ("ceil", "10", "p"),
    ("trunc", "11", "z"),
    ("rint", "4", "x"),
    ("nearbyint", "12", "i"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Vector {
    instructions: InstructionSet,
    /// As [`target_attribute`] gives it.
    target: Option<&'static str>,
    element: Type,
    lanes: usize,
}

/// What lets a function use instructions that the user's flags do not. Without FMA's, AVX2 cannot fuse.
pub fn target_attribute(cpu: &Cpu) -> Option<&'static str> {
    cpu.is_dispatched.then_some(match cpu.instructions {
        InstructionSet::Avx512 => "__target__(\"avx512f,avx512dq,avx512bw,avx512vl\")",
        _ => "__target__(\"avx2\")",
    })
}

impl Vector {
    pub fn new(cpu: &Cpu, element: Type, lanes: usize) -> Self {
        Self { instructions: cpu.instructions, target: target_attribute(cpu), element, lanes }
    }

    pub fn mask(self) -> Self {
        Self { element: Type::signed(self.element.bytes), ..self }
    }

    /// One file may have code for several instruction sets.
    pub fn name(self) -> String {
        let element = self.element.name.replace("unsigned ", "u").replace("signed ", "s").replace(' ', "_");
        let name = format!("{element}{}", self.lanes);
        self.target.map(|_| self.instructions.name()).into_iter().chain([&name[..]]).join("_")
    }

    pub fn conversion(self, to: Self) -> String {
        let each = (0..self.lanes).map(|lane| format!("({})x[{lane}]", to.element.name)).join(", ");
        let file = include_str!("runtime/convert.c").replace("SOURCE", &self.name());
        self.targeted(&file.replace("RESULT", &to.name()).replace("EACH", &each))
    }

    /// The file with its functions built for these instructions.
    fn targeted(self, file: &str) -> String {
        let before_functions =
            |target| file.replace("\nstatic ", &format!("\n__attribute__(({target}))\nstatic "));
        self.target.map_or(file.into(), before_functions)
    }

    /// Its operations. Where two of the files define a name, the first counts.
    pub fn files(self) -> Vec<String> {
        let Self { instructions, element, lanes, .. } = self;
        let (size, mask) = (usize::from(element.bytes), Type::signed(element.bytes));
        let special = match instructions {
            _ if size * lanes < 16 => "",
            InstructionSet::Avx512 => include_str!("runtime/avx512.c"),
            InstructionSet::Avx2 => include_str!("runtime/avx2.c"),
            InstructionSet::Sse2 => include_str!("runtime/sse2.c"),
            InstructionSet::Neon => include_str!("runtime/neon.c"),
        };
        let has_masks = instructions == InstructionSet::Avx2 && size >= 4 && size * lanes >= 16;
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
        let at_the_end = match instructions {
            InstructionSet::Sse2 | InstructionSet::Neon => "__attribute__((__noinline__)) static",
            InstructionSet::Avx2 | InstructionSet::Avx512 => "static __inline__",
        };
        let words = [
            ("AT_THE_END", at_the_end.into()),
            ("MAXIMUM", extreme("max")),
            ("MINIMUM", extreme("min")),
            ("VECTOR", self.name()),
            ("MASK", self.mask().name()),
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
                    let mode = if instructions == InstructionSet::Neon { on_arm } else { on_x86 };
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
            self.targeted(&words.iter().fold(file, |text, (word, value)| text.replace(word, value)))
        };
        [
            special,
            masked,
            packed,
            include_str!("runtime/x86_extremes.c"),
            include_str!("runtime/ordered_sum.c"),
            include_str!("runtime/lanes.c"),
            include_str!("runtime/vector.c"),
        ]
        .map(fill)
        .into()
    }
}
