//! What became of a nest in a built x86-64 program, read from its machine code.

use std::collections::{BTreeMap, BTreeSet};

use super::Folder;

pub struct Disassembly {
    image: Vec<u8>,
    /// The instructions of each function.
    functions: BTreeMap<String, Vec<String>>,
}

impl Disassembly {
    pub fn of(folder: &Folder, program: &str) -> Self {
        let options = ["--disassemble", "--file-offsets", "--no-show-raw-insn"];
        let listing = folder.quietly(&[&["objdump"], &options[..], &[program]].concat());
        let mut functions = BTreeMap::<_, Vec<_>>::new();
        for (header, body) in listing.split("\n\n").filter_map(|text| text.split_once('\n')) {
            let instructions = body.lines().filter_map(|line| Some(line.split_once('\t')?.1.to_owned()));
            let name = symbol(header).unwrap_or_default().trim_end_matches(".cold");
            functions.entry(name.to_owned()).or_default().extend(instructions);
        }
        Self { functions, image: std::fs::read(folder.path(program)).unwrap() }
    }

    /// Whether the functions of the nest at `place`, a `FILE:LINE`, work on whole vectors.
    pub fn has_vectors(&self, place: &str) -> bool {
        let own = self.reached_from(place).into_iter().filter(|name| is_of_a_nest(name));
        own.flat_map(|name| &self.functions[name]).any(|instruction| is_packed(instruction))
    }

    /// Whether that nest can reach the code that starts threads.
    pub fn has_threads(&self, place: &str) -> bool {
        let mut instructions = self.reached_from(place).into_iter().flat_map(|name| &self.functions[name]);
        instructions.any(|instruction| instruction.contains("<pthread_create@"))
    }

    /// The nest's guard, and all that it calls or refers to.
    fn reached_from(&self, place: &str) -> BTreeSet<&str> {
        let string = format!("{place}\0").into_bytes();
        let offset = self.image.windows(string.len()).position(|bytes| bytes == string);
        let mut pending = self.guards(&format!("(File Offset: {:#x})", offset.expect("it was rewritten")));
        assert!(!pending.is_empty(), "no guard traces {place}");
        let mut reached = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                let symbols = self.functions[name].iter().filter_map(|instruction| symbol(instruction));
                pending.extend(symbols.filter(|symbol| self.functions.contains_key(*symbol)));
            }
        }
        reached
    }

    /// A guard is known by the string that it traces, which the host may have moved into a clone of `lw_trace`.
    fn guards(&self, reference: &str) -> Vec<&str> {
        let mut guards = Vec::new();
        for (name, instructions) in &self.functions {
            if !instructions.iter().any(|instruction| instruction.contains(reference)) {
                continue;
            } else if is_of_a_nest(name) {
                guards.push(name.as_str());
            } else if name.starts_with("lw_") && !reference.contains(name) {
                guards.extend(self.guards(&format!("<{name}>")));
            }
        }
        guards
    }
}

fn symbol(line: &str) -> Option<&str> {
    Some(line.split_once('<')?.1.split_once('>')?.0)
}

fn is_of_a_nest(function: &str) -> bool {
    function.contains("_lw_nest")
}

/// Scalar code has packed instructions too, to copy a register, change a sign or spill. Those do not count.
fn is_packed(instruction: &str) -> bool {
    let (mnemonic, operands) = instruction.split_once(' ').unwrap_or_default();
    let mnemonic = mnemonic.trim_start_matches('v');
    let on_floats = mnemonic.ends_with("ps") || mnemonic.ends_with("pd");
    let on_integers = (mnemonic.starts_with('p') || mnemonic.starts_with("movdq")) && operands.contains("mm");
    let computes = ["add", "sub", "mul", "div", "sqrt", "min", "max", "cmplt", "cmple", "cmpgt"];
    let is_arithmetic = computes.iter().any(|stem| mnemonic.trim_start_matches('p').starts_with(stem));
    let is_in_an_array =
        operands.contains('(') && !["(%rsp)", "(%rbp)", "(%rip)"].iter().any(|base| operands.contains(base));
    (on_floats || on_integers) && (is_arithmetic || is_in_an_array)
}
