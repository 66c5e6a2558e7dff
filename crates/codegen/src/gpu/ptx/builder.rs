//! Local value numbering and loop-invariant code motion, as a kernel's instructions are emitted.
//!
//! A GPU's arithmetic never traps, so it may run where the source would have skipped it.

use std::collections::HashMap;

use super::code::{Instruction, Kind, Line, Operand, Register};

pub struct Builder {
    /// The kernel's body, then each loop and branch that is open.
    blocks: Vec<Block>,
    /// How many there are of each kind.
    registers: [usize; Kind::ALL.len()],
    labels: usize,
}

#[derive(Default)]
struct Block {
    repeats: bool,
    lines: Vec<Line>,
    /// By opcode and inputs.
    results: HashMap<(String, Vec<Operand>), Register>,
}

impl Builder {
    pub fn new() -> Self {
        Self { blocks: vec![Block::default()], registers: Default::default(), labels: 0 }
    }

    pub fn depth(&self) -> usize {
        self.blocks.len() - 1
    }

    pub fn register(&mut self, kind: Kind, depth: usize) -> Register {
        self.registers[kind as usize] += 1;
        Register { depth, kind, number: self.registers[kind as usize] }
    }

    /// Labels that belong together have the same number.
    pub fn labels<const N: usize>(&mut self, names: [&str; N]) -> [String; N] {
        self.labels += 1;
        names.map(|name| format!("${name}{}", self.labels))
    }

    pub fn push(&mut self, line: impl Into<Line>) {
        self.extend([line.into()]);
    }

    pub fn extend(&mut self, lines: impl IntoIterator<Item = Line>) {
        let depth = self.depth();
        self.blocks[depth].lines.extend(lines);
    }

    /// The result of an instruction that depends on nothing but its inputs.
    pub fn compute(&mut self, opcode: impl Into<String>, kind: Kind, inputs: &[Operand]) -> Register {
        let key = (opcode.into(), inputs.to_vec());
        if let Some(known) = self.blocks.iter().find_map(|block| block.results.get(&key)) {
            return *known;
        }
        let ready = inputs.iter().filter_map(Operand::register).map(|input| input.depth).max().unwrap_or(0);
        let depth =
            (ready..self.depth()).find(|&depth| self.blocks[depth + 1].repeats).unwrap_or(self.depth());
        let result = self.register(kind, depth);
        self.blocks[depth].lines.push(Instruction::new(&key.0, &[result], inputs).into());
        if ready != Register::VARIABLE {
            self.blocks[depth].results.insert(key, result);
        }
        result
    }

    pub fn in_register(&mut self, value: Operand, kind: Kind) -> Register {
        match value {
            Operand::Register(register) => register,
            constant => self.compute(format!("mov.{}", kind.bits()), kind, &[constant]),
        }
    }

    /// The same value, whatever is assigned later.
    pub fn snapshot(&mut self, value: Operand) -> Operand {
        match value.register().filter(|register| register.is_variable()) {
            Some(Register { kind, .. }) => {
                self.compute(format!("mov.{}", kind.bits()), kind, &[value]).into()
            }
            None => value,
        }
    }

    pub fn open(&mut self, repeats: bool) {
        self.blocks.push(Block { repeats, ..Block::default() });
    }

    /// What was hoisted out of the block is in place, so these lines can follow.
    pub fn close(&mut self) -> Vec<Line> {
        self.blocks.pop().expect("a block is open").lines
    }

    pub fn finish(mut self) -> Vec<Line> {
        self.push(Instruction::new("ret", &[], &[]));
        self.close()
    }
}
