//! An instruction's operands, as its opcode demands them.

use super::Parsed;
use super::body::Frame;
use super::opcode::{Opcode, Quirk};
use super::scope::{Key, Symbol, special};
use super::tokens::{Cursor, Token};
use crate::fermi::instruction::{Input, Instruction, Mode, Op, Operation, Register, Source, Space};
use crate::types::Type;

/// The keys of the carry flag, and of where `_` sends a result.
const CARRY: Key = (usize::MAX, 0);
const SINK: Key = (usize::MAX, 1);

impl<'a> Frame<'_, 'a> {
    pub fn operands(&mut self, opcode: Opcode) -> Parsed<Instruction> {
        let Opcode { op, ty, inputs, has_output, elements, quirk } = opcode;
        let first = self.cursor.peek();
        let mut instruction =
            Instruction::new(op, ty, if has_output { self.outputs()? } else { vec![] }, vec![]);
        let mut needs_comma = has_output;
        let mut comma = |cursor: &mut Cursor| match std::mem::replace(&mut needs_comma, true) {
            true => cursor.expect(",").map(drop),
            false => Ok(()),
        };
        let mut passed = None;
        if instruction.access().is_some() {
            comma(&mut self.cursor)?;
            passed = self.address(&mut instruction)?;
        }
        if matches!(op, Op::Store(_) | Op::Compute(Operation::Move, _)) {
            comma(&mut self.cursor)?;
            let values = self.braced(|frame| frame.input(ty))?;
            if matches!(op, Op::Store(_)) && values.len() != elements {
                return Err(first.fault(format!("this stores {elements} elements, not {}", values.len())));
            }
            instruction.inputs.extend(values);
        } else {
            for ty in inputs {
                comma(&mut self.cursor)?;
                instruction.inputs.push(self.input(ty)?);
            }
        }
        let most = match op {
            Op::Compute(Operation::Move, _) if instruction.inputs.len() == 1 => 4,
            Op::Compute(Operation::Compare(..), _) | Op::Shuffle(_) => 2,
            _ => elements,
        };
        if instruction.outputs.len() > most || matches!(op, Op::Load(_)) && instruction.outputs.len() < most {
            return Err(first.fault(format!("expected {most} results, not {}", instruction.outputs.len())));
        }
        regroup(&mut instruction);
        self.apply(quirk, &mut instruction)?;
        passed.map_or(Ok(()), |(name, variable)| self.pass(name, variable, &mut instruction))?;
        Ok(instruction)
    }

    fn apply(&mut self, quirk: Quirk, instruction: &mut Instruction) -> Parsed<()> {
        match quirk {
            Quirk::None | Quirk::Carry { takes: false, gives: false } => {}
            Quirk::Constant(bits) => instruction.inputs.push(Input::constant(bits, instruction.ty)),
            Quirk::Carry { takes, gives } => {
                let carry = self.linker.register(CARRY, Type::PREDICATE);
                let input = Input { source: Source::Register(carry), ty: Type::PREDICATE };
                instruction.inputs.extend(takes.then_some(input));
                instruction.outputs.extend(gives.then_some(carry));
            }
            Quirk::Table => {
                self.cursor.expect(",")?;
                instruction.op = Op::Compute(Operation::Logic(self.cursor.count()? as u8), Mode::default());
            }
            Quirk::Members => {
                self.cursor.expect(",")?;
                self.input(Type::U32)?;
            }
        }
        Ok(())
    }

    /// One item, or two or four in braces.
    fn braced<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let (first, is_list) = (self.cursor.peek(), self.cursor.eat("{"));
        let mut items = vec![item(self)?];
        while is_list && !self.cursor.eat("}") {
            self.cursor.expect(",")?;
            items.push(item(self)?);
        }
        if [1, 2, 4].contains(&items.len()) {
            Ok(items)
        } else {
            Err(first.fault("a vector has two or four elements"))
        }
    }

    fn outputs(&mut self) -> Parsed<Vec<Register>> {
        let mut outputs = self.braced(Self::output)?;
        if outputs.len() == 1 && self.cursor.eat("|") {
            outputs.push(self.output()?);
        }
        Ok(outputs)
    }

    fn output(&mut self) -> Parsed<Register> {
        let name = self.cursor.take();
        match name.text {
            "_" => Ok(self.linker.register(SINK, Type::PREDICATE)),
            _ => self.register(name),
        }
    }

    fn register(&mut self, name: Token) -> Parsed<Register> {
        match name.is_identifier().then(|| self.scope.find(name)).transpose()? {
            Some(Symbol::Register(key, ty)) => Ok(self.linker.register(key, ty)),
            _ => Err(name.unexpected("a register")),
        }
    }

    pub fn input(&mut self, ty: Type) -> Parsed<Input> {
        let source = if self.cursor.eat("!") {
            let name = self.cursor.take();
            Source::Not(self.register(name)?)
        } else if self.cursor.peek().is_identifier() {
            self.named(false)?.0
        } else {
            Source::Constant(self.cursor.literal(ty)?)
        };
        Ok(Input { source, ty })
    }

    /// A register, or a variable's address with its space.
    fn named(&mut self, is_base: bool) -> Parsed<(Source, Option<Space>)> {
        let name = self.cursor.take();
        if let Some(source) = special(name) {
            return Ok((source, None));
        }
        let (space, address) = match self.scope.find(name)? {
            Symbol::Register(key, ty) => return Ok((Source::Register(self.linker.register(key, ty)), None)),
            Symbol::Variable(space, address) => (space, address),
            Symbol::DynamicShared => {
                self.linker.kernel.has_dynamic_shared = true;
                (Space::Shared, self.linker.dynamic_shared)
            }
            Symbol::Passed(_) => {
                return Err(name.fault("the simulator lacks addresses of a function's parameters"));
            }
        };
        let offset = if is_base { 0 } else { self.offset()? };
        Ok((Source::Constant(address.wrapping_add(offset)), Some(space)))
    }

    fn offset(&mut self) -> Parsed<u64> {
        let has_sign = self.cursor.eat("+") || self.cursor.peek().text == "-";
        if has_sign { self.cursor.literal(Type::U64) } else { Ok(0) }
    }

    /// Gives an access its address. If that is a call's parameter, this gives its name and number.
    fn address(&mut self, instruction: &mut Instruction) -> Parsed<Option<(Token<'a>, usize)>> {
        self.cursor.expect("[")?;
        let (name, mut passed) = (self.cursor.peek(), None);
        let (source, space) = match self.scope.find(name) {
            Ok(Symbol::Passed(variable)) => {
                passed = Some((self.cursor.take(), variable));
                (Source::Constant(0), None)
            }
            _ if name.is_identifier() => self.named(true)?,
            _ => (self.input(Type::U64)?.source, None),
        };
        if let Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) = &mut instruction.op {
            (access.space, access.offset) = (access.space.or(space), self.offset()?);
        }
        let bits =
            if let Source::Register(base) = source { self.linker.kernel.registers[base].bits } else { 64 };
        instruction.inputs.push(Input { source, ty: Type { bits, ..Type::U64 } });
        self.cursor.expect("]").map(|_| passed)
    }

    /// Turns an access to a call's parameter into a move.
    fn pass(&mut self, name: Token, variable: usize, instruction: &mut Instruction) -> Parsed<()> {
        let (ty, offset) = (instruction.ty, instruction.access().map_or(0, |access| access.offset));
        let keys = (0..instruction.width())
            .step_by(ty.bytes() as usize)
            .map(|at| (variable, offset.wrapping_add(at) as u32));
        if let Op::Store(_) = instruction.op {
            instruction.outputs = keys.map(|key| self.linker.register(key, ty)).collect();
            instruction.inputs.remove(0);
        } else {
            let is_wide = |register: &Register| self.linker.kernel.registers[*register].bits >= ty.bits;
            let stored = |key| self.linker.registers.get(&key).copied().filter(is_wide);
            let parts =
                keys.map(|key| stored(key).map(|register| Input { source: Source::Register(register), ty }));
            let lacking =
                || name.fault("the simulator lacks reading a parameter otherwise than it was written");
            instruction.inputs = parts.collect::<Option<_>>().ok_or_else(lacking)?;
        }
        instruction.op = Op::Compute(Operation::Move, Mode::default());
        Ok(())
    }
}

/// A move between one register and several packs or unpacks.
fn regroup(instruction: &mut Instruction) {
    let Op::Compute(operation @ Operation::Move, _) = &mut instruction.op else { return };
    match (instruction.outputs.len() as u32, instruction.inputs.len() as u32) {
        (1, 1) => {}
        (parts, 1) => *operation = Operation::Unpack(parts),
        (_, parts) => {
            *operation = Operation::Pack(parts);
            let ty = Type { bits: instruction.ty.bits.div_ceil(parts), ..Type::U64 };
            instruction.inputs.iter_mut().for_each(|part| part.ty = ty);
        }
    }
}
