//! Local copy propagation, constant folding and value numbering, of integers between two labels.
//!
//! ```text
//! LI R1,#8; MOV R2,R1; DADDU R3,R4,R2   =>   LI R1,#8; LI R2,#8; DADDIU R3,R4,#8
//! ```

use std::collections::BTreeMap;

use sim::vmips::Register;
use sim::vmips::instruction::{Instruction, IntegerOp, Operand, R};

use super::code::{Code, Line, Op, ZERO, branch};

/// For each register, the instruction that would still give it its present value.
#[derive(Default)]
struct Known(BTreeMap<R, Op>);

impl Code {
    pub fn propagate(&mut self) {
        let mut known = Known::default();
        self.lines.retain_mut(|line| {
            match line {
                Line::Label(_) => known.0.clear(),
                Line::Comment(_) => {}
                Line::Op(op) => {
                    known.simplify(op);
                    known.learn(op);
                    return op.instruction != Instruction::Nop;
                }
            }
            true
        });
    }
}

impl Known {
    /// The constant or the older register that it is a copy of, or else itself.
    fn value(&self, operand: Operand) -> Operand {
        match operand {
            Operand::Register(R(0)) => ZERO,
            Operand::Register(register) => {
                self.0.get(&register).filter(|op| op.name.is_none()).and_then(Op::copied).unwrap_or(operand)
            }
            Operand::Immediate(_) => operand,
        }
    }

    fn register(&self, register: R) -> R {
        match self.value(Operand::Register(register)) {
            Operand::Register(older) => older,
            ZERO => R(0),
            Operand::Immediate(_) => register,
        }
    }

    fn simplify(&self, op: &mut Op) {
        match op.instruction {
            Instruction::Integer { to, .. } => {
                self.fold(op);
                let repeats = |earlier: &&Op| {
                    op.copied().is_none() && earlier.result() != op.result() && earlier.computes_as(op)
                };
                if let Some(Register::Integer(twin)) = self.0.values().find(repeats).and_then(Op::result) {
                    (op.instruction, op.name) = (Instruction::copy(to, Operand::Register(twin)), None);
                }
            }
            Instruction::Branch { comparison, left, right, target } => {
                let (left, right) = match (self.value(Operand::Register(left)), self.value(right)) {
                    (_, right @ Operand::Register(_)) => (Operand::Register(self.register(left)), right),
                    operands => operands,
                };
                op.instruction = branch(comparison, left, right, target).unwrap_or(Instruction::Nop);
            }
            _ => {
                let usage = op.usage();
                for read in usage.reads.iter().filter(|read| !usage.writes.contains(read)) {
                    if let Register::Integer(own) = *read {
                        op.replace(*read, Register::Integer(self.register(own)));
                    }
                }
            }
        }
    }

    fn fold(&self, own: &mut Op) {
        use {IntegerOp::*, Operand::Immediate};
        let Instruction::Integer { op, width, to, left, right } = own.instruction else { return };
        let is_named = own.name.is_some();
        let (first, right) = (self.value(Operand::Register(left)), self.value(right));
        let folded = match (op, first, right) {
            _ if is_named => None,
            (_, Immediate(a), Immediate(b)) => op.apply(width, a, b).ok().map(Immediate),
            (Add, ZERO, other) | (Add | Subtract, other, ZERO) => Some(other),
            _ => None,
        };
        own.instruction = match (folded, op, first, right) {
            (Some(value), ..) => Instruction::copy(to, value),
            (_, Add | Multiply, Immediate(_), Operand::Register(left)) => {
                Instruction::Integer { op, width, to, left, right: first }
            }
            _ => Instruction::Integer { op, width, to, left: self.register(left), right },
        };
        // A pointer may as well begin with its array's label.
        if let Some(Operand::Register(from)) = folded
            && let Some(label) =
                self.0.get(&from).filter(|source| source.name.is_some() && source.copied().is_some())
        {
            (own.instruction, own.name) = (Instruction::copy(to, ZERO), label.name.clone());
        }
    }

    fn learn(&mut self, op: &Op) {
        let Some(written @ Register::Integer(to)) = op.result() else { return };
        self.0.retain(|own, source| *own != to && !source.usage().reads.contains(&written));
        if matches!(op.instruction, Instruction::Integer { .. }) && !op.usage().reads.contains(&written) {
            self.0.insert(to, op.clone());
        }
    }
}
