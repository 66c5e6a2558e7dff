//! The operands of each instruction as they are written. The assembler fills them in, and the printer shows them.

use super::instruction::*;

pub enum Field<'a> {
    Integer(&'a mut R),
    Operand(&'a mut Operand),
    Address(&'a mut Address),
    Target(&'a mut usize),
    Float(&'a mut F),
    Number(f64),
    Vector(&'a mut V),
    Input(&'a mut Input),
    Access(&'a mut Access),
    Mask,
    Length,
}

impl Instruction {
    /// In the textbook's order.
    pub(super) fn fields(&mut self) -> Vec<Field<'_>> {
        use Field::*;
        match self {
            Self::Integer { to, left, right, .. } => vec![Integer(to), Integer(left), Operand(right)],
            Self::Load { to, address, .. } => vec![Integer(to), Address(address)],
            Self::Store { from, address, .. } => vec![Integer(from), Address(address)],
            Self::Branch { left, right, target, .. } => vec![Integer(left), Operand(right), Target(target)],
            Self::BranchOnCondition { target, .. } | Self::Jump { target } => vec![Target(target)],
            Self::Nop | Self::Halt | Self::ClearMask => vec![],
            Self::Float { to, left, right, .. } => vec![Float(to), Float(left), Float(right)],
            Self::Unary { to, from, .. } => vec![Float(to), Float(from)],
            Self::Compare { left, right, .. } => vec![Float(left), Float(right)],
            Self::Constant { to, value, .. } => vec![Float(to), Number(*value)],
            Self::LoadFloat { to, address, .. } => vec![Float(to), Address(address)],
            Self::StoreFloat { from, address, .. } => vec![Float(from), Address(address)],
            Self::BitsToFloat { to, from } => vec![Integer(from), Float(to)],
            Self::BitsFromFloat { to, from } => vec![Integer(to), Float(from)],
            Self::Vector { to, left, right, .. } => vec![Vector(to), Input(left), Input(right)],
            Self::CompareVector { left, right, .. } => vec![Vector(left), Input(right)],
            Self::LoadVector { to, access } => vec![Vector(to), Access(access)],
            Self::StoreVector { from, access } => vec![Access(access), Vector(from)],
            Self::CreateIndex { to, step } => vec![Vector(to), Operand(step)],
            Self::CountMask { to } => vec![Integer(to), Mask],
            Self::SetMask { from } => vec![Mask, Float(from)],
            Self::GetMask { to } => vec![Float(to), Mask],
            Self::SetLength { from } => vec![Length, Operand(from)],
            Self::GetLength { to } => vec![Integer(to), Length],
        }
    }
}
