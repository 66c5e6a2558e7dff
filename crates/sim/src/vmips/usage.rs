//! The registers and the unit that an instruction needs.

use super::instruction::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Register {
    Integer(R),
    Float(F),
    Vector(V),
    Mask,
    Length,
    /// What `C.LT.D` and the like set.
    Condition,
}

/// How many registers have elements, and how many do not.
pub const STREAMS: usize = VECTOR_REGISTERS + 1;
pub const SCALARS: usize = 2 * SCALAR_REGISTERS + 2;

/// A register's index among those of its sort.
#[derive(Debug, Clone, Copy)]
pub enum Slot {
    Scalar(usize),
    Stream(usize),
}

impl Register {
    pub fn slot(self) -> Slot {
        match self {
            Self::Integer(R(number)) => Slot::Scalar(number),
            Self::Float(F(number)) => Slot::Scalar(SCALAR_REGISTERS + number),
            Self::Length => Slot::Scalar(SCALARS - 2),
            Self::Condition => Slot::Scalar(SCALARS - 1),
            Self::Vector(V(number)) => Slot::Stream(number),
            Self::Mask => Slot::Stream(STREAMS - 1),
        }
    }

    pub fn stream(self) -> Option<usize> {
        match self.slot() {
            Slot::Stream(index) => Some(index),
            Slot::Scalar(_) => None,
        }
    }
}

named_enum! {
    pub enum Unit {
        Memory = "load/store",
        Add = "add",
        Multiply = "multiply",
        Divide = "divide",
        Integer = "integer",
        Logical = "logical",
    }
}

impl Unit {
    fn of(op: Arithmetic) -> Self {
        match op {
            Arithmetic::Add | Arithmetic::Subtract => Self::Add,
            Arithmetic::Multiply => Self::Multiply,
            Arithmetic::Divide => Self::Divide,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Usage {
    pub reads: Vec<Register>,
    pub writes: Vec<Register>,
    /// Of a scalar instruction, the unit whose latency it shares.
    pub unit: Unit,
    pub is_vector: bool,
}

impl Usage {
    pub fn of(instruction: &Instruction) -> Self {
        use Instruction as I;
        use Register::{Condition, Float, Integer, Length, Mask, Vector};
        let operand = |operand| match operand {
            Operand::Register(register) => Integer(register),
            Operand::Immediate(_) => Integer(R(0)),
        };
        let input = |input| match input {
            Input::Vector(register) => Vector(register),
            Input::Scalar(register) => Float(register),
        };
        let addressing = |access: Access| match access.pattern {
            Pattern::Consecutive => vec![Integer(access.start.base), Mask],
            Pattern::Strided(stride) => vec![Integer(access.start.base), operand(stride), Mask],
            Pattern::Indexed(offsets) => vec![Integer(access.start.base), Vector(offsets), Mask],
        };
        let group = |F(first), format: Format| -> Vec<_> {
            (first..first + format.registers()).map(|number| Float(F(number))).collect()
        };
        let scalar = |unit, reads, writes| Self { reads, writes, unit, is_vector: false };
        let simple = |reads, writes| scalar(Unit::Integer, reads, writes);
        let vector = |unit, reads, writes| Self {
            reads: [reads, vec![Length]].concat(),
            writes,
            unit,
            is_vector: true,
        };
        let mut usage = match *instruction {
            I::Integer { op, to, left, right, .. } => {
                let unit = match op {
                    IntegerOp::Multiply => Unit::Multiply,
                    IntegerOp::Divide | IntegerOp::Remainder => Unit::Divide,
                    _ => Unit::Integer,
                };
                scalar(unit, vec![Integer(left), operand(right)], vec![Integer(to)])
            }
            I::Load { to, address, .. } => {
                scalar(Unit::Memory, vec![Integer(address.base)], vec![Integer(to)])
            }
            I::Store { from, address, .. } => {
                scalar(Unit::Memory, vec![Integer(address.base), Integer(from)], vec![])
            }
            I::Branch { left, right, .. } => simple(vec![Integer(left), operand(right)], vec![]),
            I::BranchOnCondition { .. } => simple(vec![Condition], vec![]),
            I::Jump { .. } | I::Nop | I::Halt => simple(vec![], vec![]),
            I::Float { op, format, to, left, right } => {
                scalar(Unit::of(op), [group(left, format), group(right, format)].concat(), group(to, format))
            }
            I::Unary { op, to, from, .. } => {
                let unit = match op {
                    Unary::Move | Unary::Negate | Unary::Absolute => Unit::Integer,
                    Unary::SquareRoot => Unit::Divide,
                    Unary::FromOtherPrecision | Unary::FromInteger | Unary::Truncate => Unit::Add,
                };
                scalar(unit, vec![Float(from)], vec![Float(to)])
            }
            I::Compare { left, right, .. } => simple(vec![Float(left), Float(right)], vec![Condition]),
            I::Constant { to, .. } => simple(vec![], vec![Float(to)]),
            I::LoadFloat { format, to, address } => {
                scalar(Unit::Memory, vec![Integer(address.base)], group(to, format))
            }
            I::StoreFloat { format, from, address } => {
                scalar(Unit::Memory, [vec![Integer(address.base)], group(from, format)].concat(), vec![])
            }
            I::BitsToFloat { to, from } => simple(vec![Integer(from)], vec![Float(to)]),
            I::BitsFromFloat { to, from } => simple(vec![Float(from)], vec![Integer(to)]),
            I::Vector { op, to, left, right, .. } => {
                vector(Unit::of(op), vec![input(left), input(right), Mask], vec![Vector(to)])
            }
            I::CompareVector { left, right, .. } => {
                vector(Unit::Logical, vec![Vector(left), input(right)], vec![Mask])
            }
            I::LoadVector { to, access } => vector(Unit::Memory, addressing(access), vec![Vector(to)]),
            I::StoreVector { from, access } => {
                vector(Unit::Memory, [vec![Vector(from)], addressing(access)].concat(), vec![])
            }
            I::CreateIndex { to, step } => vector(Unit::Integer, vec![operand(step), Mask], vec![Vector(to)]),
            I::CountMask { to } => simple(vec![Mask, Length], vec![Integer(to)]),
            I::ClearMask => simple(vec![], vec![Mask]),
            I::SetMask { from } => simple(vec![Float(from)], vec![Mask]),
            I::GetMask { to } => simple(vec![Mask], vec![Float(to)]),
            I::SetLength { from } => simple(vec![operand(from)], vec![Length]),
            I::GetLength { to } => simple(vec![Length], vec![Integer(to)]),
        };
        // Nothing waits for the register that is always zero.
        usage.reads.retain(|register| *register != Integer(R(0)));
        usage
    }

    /// The indices of the registers with elements among these.
    pub(super) fn streams(registers: &[Register]) -> impl Iterator<Item = usize> {
        registers.iter().filter_map(|register| register.stream())
    }

    pub fn is_store(&self) -> bool {
        self.unit == Unit::Memory && self.writes.is_empty()
    }
}
