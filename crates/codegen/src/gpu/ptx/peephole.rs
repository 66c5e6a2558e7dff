//! Dead code elimination and copy coalescing, of what the simulator would count and an assembler would drop.
//!
//! ```text
//! ld.shared.v2.f64 {%fd1, %fd2}, [%rd1];
//! mov.f64 %fd3, %fd1;                      =>   ld.shared.f64 %fd3, [%rd1];
//! ```

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::code::{Instruction, Line, Operand, Register};
use super::memory::VECTOR_BYTES;

pub fn optimize(mut lines: Vec<Line>) -> Vec<Line> {
    while remove_dead_code(&mut lines) {}
    let uses = uses(&lines);
    lines = lines.into_iter().flat_map(|line| without_unused_lanes(line, &uses)).collect();
    lines.dedup_by(|next, line| absorbs_copy(line, next, &uses));
    lines
}

fn uses(lines: &[Line]) -> HashMap<Register, usize> {
    lines.iter().filter_map(Line::instruction).flat_map(Instruction::reads).counts()
}

/// A result is unused if nothing reads its register, or if that is set again before any read or jump.
/// Says whether there was any.
fn remove_dead_code(lines: &mut Vec<Line>) -> bool {
    let (count, mut uses, mut overwritten) = (lines.len(), uses(lines), HashSet::new());
    let is_needed = |line: &Line| {
        let Line::Instruction(instruction) = line else { return true };
        let is_unused =
            |output| overwritten.contains(output) || uses.get(output).is_none_or(|&count| count == 0);
        if !instruction.outputs.is_empty() && instruction.outputs.iter().all(is_unused) {
            instruction.reads().for_each(|input| *uses.entry(input).or_default() -= 1);
            return false;
        }
        if instruction.opcode == "bra" {
            overwritten.clear();
        } else if instruction.guard.is_none() {
            overwritten.extend(instruction.outputs.iter().copied());
        }
        instruction.reads().for_each(|input| _ = overwritten.remove(&input));
        true
    };
    *lines = lines.drain(..).rev().filter(is_needed).collect();
    lines.reverse();
    lines.len() < count
}

/// Unless all of a vector is used, its elements are loaded one by one.
fn without_unused_lanes(line: Line, uses: &HashMap<Register, usize>) -> Vec<Line> {
    if let Line::Instruction(Instruction { opcode, outputs, inputs, .. }) = &line
        && let [Operand::Address(base, first)] = inputs[..]
        && outputs.iter().any(|output| !uses.contains_key(output))
    {
        let offsets = (first..).step_by(VECTOR_BYTES as usize / outputs.len());
        let used = outputs.iter().zip(offsets).filter(|(output, _)| uses.contains_key(output));
        let load =
            |(&output, offset)| Instruction::new(opcode, &[output], &[Operand::Address(base, offset)]).into();
        return used.map(load).collect();
    }
    vec![line]
}

/// Lets `line` put its result straight where it is wanted, if `next` only copies it there.
fn absorbs_copy(line: &mut Line, next: &Line, uses: &HashMap<Register, usize>) -> bool {
    if let (Line::Instruction(instruction), Line::Instruction(next)) = (line, next)
        && let (&[result], &[wanted], None) = (&instruction.outputs[..], &next.outputs[..], instruction.guard)
        && *next == Instruction::copy(wanted, result.into())
        && uses[&result] == 1
        && !result.is_variable()
    {
        instruction.outputs = vec![wanted];
        return true;
    }
    false
}
