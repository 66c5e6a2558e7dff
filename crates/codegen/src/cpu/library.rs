//! The large parts of the support code, compiled once and carried in each object as assembly.
//!
//! A module is a COMDAT group, so a program has one copy of it. The group is named for a hash of its assembly, so only
//! equal code is merged. It defines no global function: after `ld -r`, `objcopy` may make such a symbol local, and the
//! link would fail once the group was dropped for another. Instead each object reaches a table of jumps through the
//! `__start_` symbol that the linker gives to the table's section.

use itertools::Itertools;
use machine::InstructionSet;

use super::support::{Support, fingerprint};
use crate::c::Expr;

/// Has the host compile some C for the baseline of its target.
pub type ToAssembly<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Module {
    name: &'static str,
    /// The functions through which all other code uses it. Each is a paragraph of its own.
    pub exports: &'static [&'static str],
}

pub const MODULES: [Module; 3] = [
    Module {
        name: "threads",
        exports: &["threads", "chunk", "share", "pipeline_wait", "pipeline_pass", "is_abandoned"],
    },
    Module {
        name: "memory",
        exports: &["allocate", "deallocate", "scratch_begin", "scratch_end", "list_add", "list_collides"],
    },
    Module {
        name: "sections",
        exports: &[
            "note_exact",
            "note_range",
            "note_limit",
            "is_apart",
            "owners_clash",
            "boxes_meet",
            "box_repeats",
            "stayed_apart",
            "probe",
        ],
    },
];

/// The bytes of a jump in the table.
const STRIDE: usize = 8;

/// These would speak for all of the user's file.
const DROPPED: [&str; 6] = [".file", ".ident", ".arch", ".cpu", ".addrsig", ".aeabi_"];

impl Module {
    /// An `asm` statement that defines the exports. None if the host's output is not understood.
    pub fn compile(&self, source: &str, support: &Support, to_assembly: ToAssembly) -> Option<String> {
        let exports = self.exports.iter().map(|name| support.name(name)).collect_vec();
        // A function whose address is taken keeps its name and its calling convention.
        let uses =
            exports.iter().map(|name| format!("__asm__ __volatile__(\"\" : : \"r\"({name}));")).join(" ");
        let anchor = format!(
            "__attribute__((__destructor__)) static void {}(void) {{ {uses} }}\n",
            support.name("anchor")
        );
        let defines_all =
            |assembly: &String| exports.iter().all(|name| assembly.contains(&format!("\n{name}:")));
        let assembly = to_assembly(&format!("{source}{anchor}")).filter(defines_all)?;
        // The module's local names must differ from those of the file, and of the other modules.
        let (prefix, own) = (support.name(""), support.name(&format!("{}.", self.name)));
        let assembly = assembly.replace(&prefix, &own).replace(".L", &format!(".L{}.", self.name));
        let table = format!("loopwright_{}_{}", self.name, fingerprint(&assembly));
        // To a group named as its section, clang gives a nameless signature, and lld takes all those for one group.
        let group = format!("{table}.group");

        let (jump, no_relocation) = match support.cpu.instructions {
            InstructionSet::Neon => ("b", "R_AARCH64_NONE"),
            _ => ("jmp", "R_X86_64_NONE"),
        };
        let function = |name: &str, to: &str| {
            format!(".balign {STRIDE}\n.type {name},@function\n{name}: {jump} {to}\n.size {name},.-{name}\n")
        };
        let mut text = format!(".pushsection .text\n.hidden __start_{table}\n");
        for (nth, name) in exports.iter().enumerate() {
            text += &function(name, &format!("__start_{table}+{}", nth * STRIDE));
        }
        text += &format!(".section {table},\"axG\",@progbits,{group},comdat\n");
        for name in self.exports {
            text += &function(&format!("{own}to_{name}"), &format!("{own}{name}"));
        }
        // To lld's `--gc-sections` a `__start_` symbol is no use of the table. Each module has a destructor, which stays.
        text += &in_group(
            &format!(".section .fini_array\n.reloc ., {no_relocation}, {own}to_{}", self.exports[0]),
            &group,
        )?;
        text += &in_group(&assembly, &group)?;
        Some(format!("__asm__({});\n\n", Expr::string(&(text + ".popsection"))))
    }
}

/// The same assembly with its code, constants and constructors in a group. Its variables are merged as weak symbols.
fn in_group(assembly: &str, group: &str) -> Option<String> {
    let (mut text, mut is_in_note) = (String::new(), false);
    for line in assembly.lines().map(str::trim) {
        let mut words = line.split([' ', '\t', ',']).map(|word| word.trim_matches('"'));
        let section = match words.next()? {
            ".section" => words.next()?,
            name @ (".text" | ".data" | ".bss") => name,
            ".pushsection" | ".popsection" | ".previous" | ".subsection" | ".globl" | ".global" => {
                return None;
            }
            first => {
                if !is_in_note && !DROPPED.iter().any(|start| first.starts_with(start)) {
                    text.extend([line, "\n"]);
                }
                continue;
            }
        };
        is_in_note = section.starts_with(".note");
        text += &match section.split('.').nth(1)? {
            "text" => format!(".section {section}.{group},\"axG\",@progbits,{group},comdat\n"),
            "rodata" => format!(".section .rodata.{group},\"aG\",@progbits,{group},comdat\n"),
            kind @ ("init_array" | "fini_array") => {
                format!(".section {section},\"awG\",@{kind},{group},comdat\n")
            }
            "data" | "bss" => format!("{line}\n"),
            "note" => continue,
            _ => return None,
        };
    }
    Some(text)
}

/// That of the function which a paragraph defines.
pub fn declaration(paragraph: &str) -> String {
    let head = paragraph.split_once(" {").and_then(|(head, _)| head.rsplit_once("static "));
    format!("__attribute__((__visibility__(\"hidden\"))) extern {};", head.expect("it is a function").1)
}
