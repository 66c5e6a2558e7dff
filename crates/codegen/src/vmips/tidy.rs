//! Loop-invariant code motion and dead code elimination.
//!
//! ```text
//! L1: L.D F0,#2; DADDU R9,R1,R2 (unused)        L.D F0,#2
//!     MULVS.D V1,V1,F0; BNEZ R1,L1         =>   L1: MULVS.D V1,V1,F0; BNEZ R1,L1
//! ```

use std::collections::BTreeSet;

use itertools::Itertools;
use sim::vmips::Register;
use sim::vmips::instruction::{Instruction, IntegerOp, Operand};

use super::code::{Code, Label, Line, Op, number};

impl Code {
    /// The lines from `again` on are one loop. Moves in front of it what gives the same value in every iteration.
    pub fn hoist(&mut self, again: Label) {
        let head = self.lines.iter().rposition(|line| line.label() == Some(again)).expect("it is placed");
        let (mut body, mut merged) = (self.lines.split_off(head), Vec::<[Register; 2]>::new());
        let mut written = body.iter().filter_map(Line::op).filter_map(Op::result).counts();
        body.retain_mut(|line| {
            let Line::Op(op) = line else { return true };
            merged.iter().for_each(|&[old, new]| op.replace(old, new));
            let is_invariant =
                op.usage().reads.iter().all(|read| written.get(read).is_none_or(|count| *count == 0));
            let can_move = is_invariant && is_pure(op);
            let Some(result) = op.result().filter(|result| can_move && self.is_temporary(*result)) else {
                return true;
            };
            written.entry(result).and_modify(|count| *count -= 1);
            let is_whole = !self.is_group(result);
            let mut earlier = self.lines[head..].iter().filter_map(Line::op);
            match earlier.find(|other| is_whole && other.computes_as(op)).and_then(Op::result) {
                Some(twin) => merged.push([result, twin]),
                None => self.lines.push(Line::Op(Op { at: None, ..op.clone() })),
            }
            false
        });
        self.lines.append(&mut body);
    }

    /// Drops the instructions that nothing needs, the jumps to the next line, and the labels that none leads to.
    pub fn prune(&mut self) {
        let mut reached = self.reached().into_iter();
        self.lines.retain(|_| reached.next() == Some(true));
        for index in (0..self.lines.len()).rev() {
            let mut next = self.lines[index + 1..].iter().take_while(|line| line.op().is_none());
            let target = self.lines[index].op().and_then(|op| op.instruction.target());
            if next.any(|line| matches!(line, Line::Label(label) if target == Some(*label))) {
                self.lines.remove(index);
            }
        }
        let needed = self.needed();
        let targets: BTreeSet<_> = self.ops().filter_map(|op| op.instruction.target()).collect();
        self.lines.retain(|line| match line {
            Line::Op(op) => op.result().is_none_or(|result| needed.contains(&result)),
            Line::Label(label) => targets.contains(label),
            Line::Comment(_) => true,
        });
    }

    /// For each line, whether any path leads to it.
    fn reached(&self) -> Vec<bool> {
        let (places, mut reached, mut pending) = (self.places(), vec![false; self.lines.len()], vec![0]);
        while let Some(index) = pending.pop() {
            if reached.get_mut(index).is_some_and(|seen| !std::mem::replace(seen, true)) {
                pending.extend(self.successors(index, &places));
            }
        }
        reached
    }

    /// The registers that a store, a branch or a mask depends on.
    fn needed(&self) -> BTreeSet<Register> {
        let mut sources = self.ops().map(|op| (op.result(), op.usage().reads)).into_group_map();
        let (mut needed, mut pending) = (BTreeSet::new(), vec![None]);
        while let Some(result) = pending.pop() {
            let reads = sources.remove(&result).into_iter().flatten().flatten();
            pending.extend(reads.filter(|read| number(*read).is_some() && needed.insert(*read)).map(Some));
        }
        needed
    }
}

/// Whether it may run where it would not have.
fn is_pure(op: &Op) -> bool {
    use Instruction as I;
    match op.instruction {
        I::Integer { op: IntegerOp::Divide | IntegerOp::Remainder, right, .. } => {
            matches!(right, Operand::Immediate(1..))
        }
        I::Integer { .. } | I::Float { .. } | I::Unary { .. } | I::Constant { .. } => true,
        I::BitsToFloat { .. } | I::BitsFromFloat { .. } => true,
        _ => false,
    }
}
