//! The second pass: the operands that each form takes.

use super::lines::{Statement, Word};
use super::mnemonics::{Addressing, Form, Kind};
use super::operands::{Assembler, Class};
use crate::vmips::Fault;
use crate::vmips::instruction::*;
use crate::vmips::program::Datum;

impl<'a> Statement<'a> {
    /// As many as the example has.
    pub fn like<const N: usize>(&self, example: [&str; N]) -> Result<[Word<'a>; N], Fault> {
        self.operands[..].try_into().map_err(|_| {
            let (head, found) = (self.head.text, self.operands.len());
            let message = format!("`{head}` takes {N} operand{}, not {found}", if N == 1 { "" } else { "s" });
            self.whole
                .fault(message)
                .help(format!("as in `{}`", format!("{head} {}", example.join(",")).trim_end()))
        })
    }
}

impl Assembler<'_> {
    pub fn encode(&mut self, statement: &Statement, form: Form) -> Result<Instruction, Fault> {
        use Instruction as I;
        Ok(match form {
            Form::Integer(op, width) => {
                let [to, left, right] = statement.like(["R1", "R2", "R3"])?;
                I::Integer {
                    op,
                    width,
                    to: self.integer(to)?,
                    left: self.integer(left)?,
                    right: self.operand(right)?,
                }
            }
            Form::Move => self.movement(statement.like(["R1", "R2"])?)?,
            Form::Load { bytes, signed } => {
                let [to, address] = statement.like(["R1", "0(R2)"])?;
                I::Load { bytes, signed, to: self.integer(to)?, address: self.address(address)? }
            }
            Form::Store { bytes } => {
                let [from, address] = self.register_first(statement.like(["R1", "0(R2)"])?, Class::Integer);
                I::Store { bytes, from: self.integer(from)?, address: self.address(address)? }
            }
            Form::Branch(comparison) => {
                let [left, right, target] = statement.like(["R1", "R2", "Loop"])?;
                I::Branch {
                    comparison,
                    left: self.integer(left)?,
                    right: self.operand(right)?,
                    target: self.target(target)?,
                }
            }
            Form::BranchOnZero(comparison) => {
                let ([left, target], right) = (statement.like(["R1", "Loop"])?, Operand::Register(R(0)));
                I::Branch { comparison, left: self.integer(left)?, right, target: self.target(target)? }
            }
            Form::BranchOnCondition(wanted) => {
                I::BranchOnCondition { wanted, target: self.target(statement.like(["Loop"])?[0])? }
            }
            Form::Jump => I::Jump { target: self.target(statement.like(["Loop"])?[0])? },
            Form::Bare(instruction) => statement.like([]).map(|_| instruction)?,
            Form::Float(op, format) => {
                let [to, left, right] =
                    statement.like(["F0", "F4", "F8"])?.map(|word| self.group(word, format));
                I::Float { op, format, to: to?, left: left?, right: right? }
            }
            Form::Unary(op, precision) => {
                let [to, from] = statement.like(["F0", "F2"])?;
                I::Unary { op, precision, to: self.float(to)?, from: self.float(from)? }
            }
            Form::Compare(comparison, precision) => {
                let [left, right] = statement.like(["F0", "F2"])?;
                I::Compare { comparison, precision, left: self.float(left)?, right: self.float(right)? }
            }
            Form::LoadFloat(format) => self.load_float(statement.like(["F0", "0(R1)"])?, format)?,
            Form::StoreFloat(format) => {
                let [from, address] = self.register_first(statement.like(["F0", "0(R1)"])?, Class::Float);
                I::StoreFloat { format, from: self.group(from, format)?, address: self.address(address)? }
            }
            Form::ToCoprocessor => match statement.like(["VLR", "R1"])? {
                [length, from] | [from, length] if is_length(length) => {
                    I::SetLength { from: self.operand(from)? }
                }
                [to, from] | [from, to] if Class::Float.suffix(to).is_some() => {
                    I::BitsToFloat { to: self.float(to)?, from: self.integer(from)? }
                }
                [to, _] => return Err(to.expected("`VLR` or a floating-point register")),
            },
            Form::FromCoprocessor => match statement.like(["R1", "VLR"])? {
                [to, from] if is_length(from) => I::GetLength { to: self.integer(to)? },
                [to, from] => I::BitsFromFloat { to: self.integer(to)?, from: self.float(from)? },
            },
            Form::Vector(op, precision, kinds) => {
                let [to, left, right] =
                    statement.like(["V1", example(kinds[0], "V2"), example(kinds[1], "V3")])?;
                let (to, left, right) =
                    (self.vector(to)?, self.input(left, kinds[0])?, self.input(right, kinds[1])?);
                I::Vector { op, precision, to, left, right }
            }
            Form::CompareVector(comparison, precision, kind) => {
                let [left, right] = statement.like(["V1", example(kind, "V2")])?;
                I::CompareVector {
                    comparison,
                    precision,
                    left: self.vector(left)?,
                    right: self.input(right, kind)?,
                }
            }
            Form::LoadVector(addressing, precision) => {
                let [to, access] = statement.like(["V1", addressing.example()])?;
                I::LoadVector { to: self.vector(to)?, access: self.access(access, addressing, precision)? }
            }
            Form::StoreVector(addressing, precision) => {
                let [access, from] = statement.like([addressing.example(), "V1"])?;
                let [from, access] = self.register_first([from, access], Class::Vector);
                I::StoreVector {
                    from: self.vector(from)?,
                    access: self.access(access, addressing, precision)?,
                }
            }
            Form::CreateIndex => {
                let [to, step] = statement.like(["V1", "R1"])?;
                I::CreateIndex { to: self.vector(to)?, step: self.operand(step)? }
            }
            Form::CountMask => {
                I::CountMask { to: self.integer(beside_mask(statement.like(["R1", "VM"])?)?)? }
            }
            Form::GetMask => I::GetMask { to: self.float(beside_mask(statement.like(["F0", "VM"])?)?)? },
            Form::SetMask => {
                let [mask, from] = statement.like(["VM", "F0"])?;
                I::SetMask { from: self.float(beside_mask([from, mask])?)? }
            }
        })
    }

    /// A store's operands are written in either order.
    fn register_first<'w>(&self, [first, second]: [Word<'w>; 2], class: Class) -> [Word<'w>; 2] {
        // A number outranks a name, which could be an array's.
        let rank = |word| {
            class
                .suffix(word)
                .filter(|_| self.is_register(word, class))
                .map(|suffix| suffix.parse::<u8>().is_ok())
        };
        let is_swapped = match class {
            Class::Integer => rank(first).is_none() && rank(second).is_some(),
            Class::Float | Class::Vector => rank(second) > rank(first),
        };
        if is_swapped { [second, first] } else { [first, second] }
    }

    fn movement(&mut self, [to, from]: [Word; 2]) -> Result<Instruction, Fault> {
        Ok(if is_length(to) {
            Instruction::SetLength { from: self.operand(from)? }
        } else if is_length(from) {
            Instruction::GetLength { to: self.integer(to)? }
        } else if Class::Float.suffix(to).is_some() {
            Instruction::Unary {
                op: Unary::Move,
                precision: Precision::Double,
                to: self.float(to)?,
                from: self.float(from)?,
            }
        } else {
            Instruction::copy(self.integer(to)?, self.operand(from)?)
        })
    }

    /// `L.D F0,#0` loads the number, not what is at that address.
    fn load_float(&mut self, [to, source]: [Word; 2], format: Format) -> Result<Instruction, Fault> {
        let (to, precision) = (self.group(to, format)?, format.precision());
        if !source.text.starts_with('#') || source.bracketed().is_some() {
            return Ok(Instruction::LoadFloat { format, to, address: self.address(source)? });
        }
        if format == Format::Simd {
            return Err(source.expected("an address"));
        }
        let bits = Datum::Float(precision)
            .parse(source.without('#').text)
            .map_err(|message| source.fault(message))?;
        Ok(Instruction::Constant { precision, to, value: precision.decode(bits) })
    }
}

impl Addressing {
    fn example(self) -> &'static str {
        match self {
            Self::Consecutive => "R1",
            Self::Strided => "(R1,R2)",
            Self::Indexed => "(R1+V2)",
        }
    }
}

fn example(kind: Kind, vector: &str) -> &str {
    match kind {
        Kind::Vector => vector,
        Kind::Scalar => "F0",
    }
}

fn is_length(word: Word) -> bool {
    matches!(&*word.without('$').name(), "vl" | "vlr")
}

fn beside_mask<'a>([other, mask]: [Word<'a>; 2]) -> Result<Word<'a>, Fault> {
    if mask.without('$').name() == "vm" { Ok(other) } else { Err(mask.expected("`VM`")) }
}
