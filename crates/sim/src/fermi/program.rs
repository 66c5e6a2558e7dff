//! A kernel that is ready to run, with the functions that it calls inlined.

use std::ops::Range;

use super::instruction::{Instruction, Source, Special};
use super::settings::Shape;
use crate::types::Type;

#[derive(Debug, Clone, Default)]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub instructions: Vec<Instruction>,
    /// Where each instruction is written.
    pub places: Vec<Range<usize>>,
    /// For each instruction, the first that every path from it comes to.
    pub joins: Vec<usize>,
    /// By number.
    pub registers: Vec<Type>,
    /// The most words of 32 bits that are live at once, which estimates the registers that a thread needs.
    pub pressure: u64,
    /// Without those that the launch adds, which come last.
    pub shared_bytes: u64,
    pub has_dynamic_shared: bool,
    pub private_bytes: u64,
    /// What `.reqntid` demands.
    pub required_block: Option<Shape>,
    /// What `.maxntid` allows.
    pub largest_block: Option<Shape>,
    /// What `.minnctapersm` asks for.
    pub resident_blocks: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Parameter {
    /// Without the kernel's name before it.
    pub name: String,
    pub ty: Type,
    /// Among the bytes of all parameters.
    pub bytes: Range<u64>,
}

impl Kernel {
    /// How many axes of its grid it tells apart.
    pub fn axes(&self) -> usize {
        let axes = self.instructions.iter().flat_map(|instruction| &instruction.inputs).map(|input| {
            match input.source {
                Source::Special(Special::Thread(axis) | Special::Block(axis)) => axis,
                _ => 0,
            }
        });
        axes.max().unwrap_or(0) + 1
    }

    pub fn parameter_bytes(&self) -> u64 {
        self.parameters.last().map_or(0, |parameter| parameter.bytes.end)
    }
}
