//! The second pass: the operands that each form takes.

use itertools::Itertools;

use super::Assembler;
use super::lines::Statement;
use super::mnemonics::Form;
use super::operands::Class;
use crate::text::Word;
use crate::vmips::Fault;
use crate::vmips::fields::Field;
use crate::vmips::instruction::{Instruction as I, *};

impl<'a> Statement<'a> {
    /// As many operands as the example has.
    pub fn like<const N: usize>(&self, example: [&str; N]) -> Result<[Word<'a>; N], Fault> {
        self.operands[..].try_into().map_err(|_| self.unlike(&example.map(String::from)))
    }

    fn unlike(&self, example: &[String]) -> Fault {
        let (head, wanted, found) = (self.head.text, example.len(), self.operands.len());
        let message =
            format!("`{head}` takes {wanted} operand{}, not {found}", if wanted == 1 { "" } else { "s" });
        self.whole
            .fault(message)
            .help(format!("as in `{}`", format!("{head} {}", example.join(",")).trim_end()))
    }
}

impl Assembler {
    pub fn encode(&mut self, statement: &Statement, form: Form) -> Result<Instruction, Fault> {
        Ok(match form {
            Form::Like(I::LoadFloat { format, .. }) => {
                self.load_float(statement.like(["F0", "0(R1)"])?, format)?
            }
            Form::Like(example) => self.fill(example, statement)?,
            Form::Unsuffixed(mut example) => {
                if let I::LoadVector { access, .. } | I::StoreVector { access, .. } = &mut example {
                    access.precision = self.program.precision;
                }
                self.fill(example, statement)?
            }
            Form::BranchOnZero(comparison) => {
                let ([left, target], right) = (statement.like(["R1", "Loop"])?, Operand::Register(R(0)));
                I::Branch { comparison, left: self.integer(left)?, right, target: self.target(target)? }
            }
            Form::Move => self.movement(statement.like(["R1", "R2"])?)?,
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
        })
    }

    /// Replaces the operands of an example with those of the statement.
    fn fill(&mut self, example: Instruction, statement: &Statement) -> Result<Instruction, Fault> {
        let mut instruction = example;
        let mut fields = instruction.fields();
        if fields.len() != statement.operands.len() {
            let shown =
                |field: &Field| if let Field::Target(_) = field { "Loop".into() } else { field.to_string() };
            return Err(statement.unlike(&fields.iter().map(shown).collect_vec()));
        }
        let words = match (example, &statement.operands[..]) {
            (I::Store { .. }, &[from, to]) => self.register_first([from, to], Class::Integer).into(),
            (I::StoreFloat { .. }, &[from, to]) => self.register_first([from, to], Class::Float).into(),
            (I::StoreVector { .. }, &[to, from]) => {
                fields.reverse();
                self.register_first([from, to], Class::Vector).into()
            }
            (_, words) => words.to_vec(),
        };
        // If `VM` is in the wrong place, that is the fault to report.
        for (field, word) in
            fields.into_iter().zip(words).sorted_by_key(|(field, _)| !matches!(field, Field::Mask))
        {
            match field {
                Field::Integer(register) => *register = self.integer(word)?,
                Field::Operand(operand) => *operand = self.operand(word)?,
                Field::Address(address) => *address = self.address(word)?,
                Field::Target(target) => *target = self.target(word)?,
                Field::Float(first) if example.format() == Some(Format::Simd) => *first = self.group(word)?,
                Field::Float(register) | Field::Input(Input::Scalar(register)) => {
                    *register = self.float(word)?
                }
                Field::Vector(register) | Field::Input(Input::Vector(register)) => {
                    *register = self.vector(word)?
                }
                Field::Access(Access { start, pattern, .. }) => {
                    (*start, *pattern) = self.access(word, *pattern)?
                }
                Field::Mask if word.without('$').lowercase() == "vm" => {}
                Field::Mask => return Err(word.expected("`VM`")),
                Field::Number(_) | Field::Length => unreachable!("no example has these"),
            }
        }
        Ok(instruction)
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
            I::SetLength { from: self.operand(from)? }
        } else if is_length(from) {
            I::GetLength { to: self.integer(to)? }
        } else if Class::Float.suffix(to).is_some() {
            let (to, from) = (self.float(to)?, self.float(from)?);
            I::Unary { op: Unary::Move, precision: Precision::Double, to, from }
        } else {
            I::copy(self.integer(to)?, self.operand(from)?)
        })
    }

    /// `L.D F0,#0` loads the number, not what is at that address.
    fn load_float(&mut self, [to, source]: [Word; 2], format: Format) -> Result<Instruction, Fault> {
        let to = if format == Format::Simd { self.group(to)? } else { self.float(to)? };
        let precision = format.precision();
        if !source.text.starts_with('#') || source.bracketed().is_some() {
            return Ok(I::LoadFloat { format, to, address: self.address(source)? });
        }
        if format == Format::Simd {
            return Err(source.expected("an address"));
        }
        let bits = precision.ty().parse(source.without('#').text).map_err(|message| source.fault(message))?;
        Ok(I::Constant { precision, to, value: precision.ty().real(bits) })
    }
}

fn is_length(word: Word) -> bool {
    matches!(&*word.without('$').lowercase(), "vl" | "vlr")
}
