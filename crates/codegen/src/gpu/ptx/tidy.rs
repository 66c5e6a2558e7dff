//! Removes the instructions that the simulator would count and an assembler would drop.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::code::{Instruction, Line, Operand, Register};
use super::memory::VECTOR_BYTES;

pub fn tidy(mut lines: Vec<Line>) -> Vec<Line> {
    loop {
        let count = lines.len();
        lines = without_unused(lines);
        if lines.len() == count {
            let uses = uses(&lines);
            lines = lines.into_iter().flat_map(|it| without_unused_lanes(it, &uses)).collect();
            lines.dedup_by(|next, line| absorbs_copy(line, next, &uses));
            return lines;
        }
    }
}

fn uses(lines: &[Line]) -> HashMap<Register, usize> {
    let instructions =
        lines.iter().filter_map(|it| if let Line::Instruction(it) = it { Some(it) } else { None });
    instructions.flat_map(Instruction::reads).counts()
}

/// A result is unused if nothing reads its register, or if that is set again before any read or jump.
fn without_unused(lines: Vec<Line>) -> Vec<Line> {
    let (mut uses, mut overwritten) = (uses(&lines), HashSet::new());
    let is_needed = |line: &Line| {
        let Line::Instruction(it) = line else { return true };
        let is_unused =
            |output| overwritten.contains(output) || uses.get(output).is_none_or(|&count| count == 0);
        if !it.outputs.is_empty() && it.outputs.iter().all(is_unused) {
            it.reads().for_each(|input| *uses.entry(input).or_default() -= 1);
            return false;
        }
        if it.opcode == "bra" {
            overwritten.clear();
        } else if it.guard.is_none() {
            overwritten.extend(it.outputs.iter().copied());
        }
        it.reads().for_each(|input| _ = overwritten.remove(&input));
        true
    };
    let mut kept = lines.into_iter().rev().filter(is_needed).collect_vec();
    kept.reverse();
    kept
}

/// Unless all of a vector is used, its elements are loaded one by one.
fn without_unused_lanes(line: Line, uses: &HashMap<Register, usize>) -> Vec<Line> {
    if let Line::Instruction(Instruction { opcode, outputs, inputs, .. }) = &line
        && let [Operand::Address(base, first)] = inputs[..]
        && outputs.iter().any(|it| !uses.contains_key(it))
    {
        let offsets = (first..).step_by(VECTOR_BYTES as usize / outputs.len());
        let used = outputs.iter().zip(offsets).filter(|(it, _)| uses.contains_key(it));
        let load = |(&it, offset)| Instruction::new(opcode, &[it], &[Operand::Address(base, offset)]).into();
        return used.map(load).collect();
    }
    vec![line]
}

/// Lets `line` put its result straight where it is wanted, if `next` only copies it there.
fn absorbs_copy(line: &mut Line, next: &Line, uses: &HashMap<Register, usize>) -> bool {
    if let (Line::Instruction(it), Line::Instruction(next)) = (line, next)
        && let (&[result], &[wanted], None) = (&it.outputs[..], &next.outputs[..], it.guard)
        && *next == Instruction::copy(wanted, result.into())
        && uses[&result] == 1
        && !result.is_variable()
    {
        it.outputs = vec![wanted];
        return true;
    }
    false
}
