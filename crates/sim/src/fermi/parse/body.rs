//! Reads a kernel's statements. A call is replaced by those of the function.

use std::collections::HashMap;

use super::declaration::{Declaration, begins_declaration};
use super::opcode::Opcode;
use super::operands::Operands;
use super::scope::{Registers, Scope, Symbol};
use super::tokens::{Cursor, Token};
use super::{Function, Module, Parsed};
use crate::fermi::flow;
use crate::fermi::instruction::{Input, Instruction, Op, Source, Space};
use crate::fermi::memory::Memory;
use crate::fermi::program::{Kernel, Parameter};
use crate::fermi::types::Type;

const MOST_INSTRUCTIONS: usize = 200_000;
const DEEPEST_CALLS: usize = 32;
/// The most bytes of any space but the global one. It is Fermi's limit on a thread's private memory.
const SPACE: u64 = 512 << 10;
/// Stands for the end of the kernel until that is known.
const END: usize = usize::MAX;

struct Linker<'a> {
    module: &'a Module<'a>,
    kernel: Kernel,
    registers: Registers,
    declarations: usize,
    /// The module's variables.
    outermost: Vec<(&'a str, Symbol)>,
    dynamic_shared: u64,
    /// The functions that are being read.
    calls: Vec<&'a str>,
}

/// One copy of a function.
struct Frame<'a> {
    cursor: Cursor<'a>,
    scope: Scope<'a>,
    labels: HashMap<&'a str, usize>,
    /// Each branch with its label. A return has none.
    jumps: Vec<(usize, Option<Token<'a>>)>,
}

pub fn link(module: &Module, entry: &Function) -> Parsed<Kernel> {
    let kernel = link_with(module, entry, 0)?;
    match kernel.has_dynamic_shared {
        true => link_with(module, entry, kernel.shared_bytes),
        false => Ok(kernel),
    }
}

fn link_with<'a>(module: &'a Module<'a>, entry: &Function<'a>, dynamic_shared: u64) -> Parsed<Kernel> {
    let kernel = Kernel { name: entry.name.text.into(), ..entry.limits.clone() };
    let global = |number| Symbol::Variable(Space::Global, Memory::address(number));
    let outermost =
        module.variables.iter().enumerate().map(|(number, it)| (&*it.name, global(number))).collect();
    let (registers, calls) = Default::default();
    let mut linker = Linker { module, kernel, registers, declarations: 0, outermost, dynamic_shared, calls };
    for shared in &module.shared {
        let symbol = linker.declare(shared)?;
        linker.outermost.push((shared.name.text, symbol));
    }
    let parameters = entry.parameters.iter().map(|it| linker.parameter(it)).collect::<Parsed<_>>()?;
    linker.function(entry, parameters)?;

    let Linker { mut kernel, registers, .. } = linker;
    let end = kernel.instructions.len();
    if end == 0 {
        return Err(entry.name.fault(format!("`{}` has no instructions", kernel.name)));
    }
    kernel
        .instructions
        .iter_mut()
        .filter(|it| it.op == Op::Branch(END))
        .for_each(|it| it.op = Op::Branch(end));
    (kernel.registers, kernel.joins) = (registers.types, flow::joins(&kernel.instructions));
    if kernel.has_dynamic_shared {
        kernel.shared_bytes = kernel.shared_bytes.next_multiple_of(16);
    }
    Ok(Kernel { pressure: flow::pressure(&kernel), ..kernel })
}

/// Gives a variable its place after `used` bytes.
fn allocate(used: &mut u64, it: &Declaration) -> Parsed<u64> {
    let start = used.next_multiple_of(it.alignment);
    *used = start + it.bytes.unwrap_or(0);
    match *used <= SPACE {
        true => Ok(start),
        false => Err(it.name.fault(format!("there is no room for `{}` in {SPACE} bytes", it.name.text))),
    }
}

impl<'a> Linker<'a> {
    fn parameter(&mut self, it: &Declaration) -> Parsed<Symbol> {
        let mut end = self.kernel.parameter_bytes();
        let start = allocate(&mut end, it)?;
        if end - start != it.ty.bytes() {
            return Err(it.name.fault("the simulator lacks structs as a kernel's parameters"));
        }
        let name = it.name.text.strip_prefix(&format!("{}_", self.kernel.name)).unwrap_or(it.name.text);
        self.kernel.parameters.push(Parameter { name: name.into(), ty: it.ty, bytes: start..end });
        Ok(Symbol::Variable(Space::Parameter, start))
    }

    fn declare(&mut self, it: &Declaration) -> Parsed<Symbol> {
        self.declarations += 1;
        Ok(match it.space {
            None => Symbol::Register((self.declarations, 0), it.ty),
            Some(Space::Parameter) => Symbol::Passed(self.declarations),
            Some(Space::Shared) if it.bytes.is_none() => Symbol::DynamicShared,
            Some(space @ Space::Shared) => {
                Symbol::Variable(space, allocate(&mut self.kernel.shared_bytes, it)?)
            }
            Some(space @ Space::Private) => {
                Symbol::Variable(space, allocate(&mut self.kernel.private_bytes, it)?)
            }
            Some(Space::Global) => {
                return Err(it.name.fault("the simulator lacks global variables within a function"));
            }
        })
    }

    /// `arguments` stand for its results and then its parameters.
    fn function(&mut self, function: &Function<'a>, arguments: Vec<Symbol>) -> Parsed<()> {
        let (scope, labels, jumps) = Default::default();
        let mut frame = Frame { cursor: function.body, scope, labels, jumps };
        let formal = function.results.iter().chain(&function.parameters).map(|it| it.name.text);
        frame.scope.enter();
        self.outermost
            .iter()
            .copied()
            .chain(formal.zip(arguments))
            .for_each(|(name, it)| frame.scope.bind(name, it, None));
        self.calls.push(function.name.text);
        self.statement(&mut frame)?;
        while frame.scope.depth() > 1 {
            self.statement(&mut frame)?;
        }
        self.calls.pop();
        for (branch, label) in frame.jumps {
            let find = |it: Token| {
                frame
                    .labels
                    .get(it.text)
                    .copied()
                    .ok_or_else(|| it.fault(format!("there is no label `{}`", it.text)))
            };
            self.kernel.instructions[branch].op =
                Op::Branch(label.map_or(Ok(self.kernel.instructions.len()), find)?);
        }
        Ok(())
    }

    fn statement(&mut self, frame: &mut Frame<'a>) -> Parsed<()> {
        if begins_declaration(frame.cursor.peek()) {
            for it in Declaration::several(&mut frame.cursor)? {
                frame.scope.bind(it.name.text, self.declare(&it)?, it.family);
            }
            return Ok(());
        }
        let first = frame.cursor.take();
        match &*first.lowercase() {
            "{" => frame.scope.enter(),
            "}" => frame.scope.leave(),
            ".loc" | ".pragma" => frame.cursor.skip_operands(),
            "@" => {
                let (guard, opcode) = (self.operands(frame).input(Type::PREDICATE)?, frame.cursor.name()?);
                self.instruction(frame, first, Some(guard), opcode)?;
            }
            directive if directive.starts_with('.') => return Err(first.lacking()),
            _ if !first.is_name() => return Err(first.unexpected("an instruction")),
            _ if !frame.cursor.eat(":") => self.instruction(frame, first, None, first)?,
            _ if frame.labels.insert(first.text, self.kernel.instructions.len()).is_none() => {}
            _ => return Err(first.fault(format!("there is already a label `{}`", first.text))),
        }
        Ok(())
    }

    fn instruction(
        &mut self,
        frame: &mut Frame<'a>,
        first: Token,
        guard: Option<Input>,
        name: Token,
    ) -> Parsed<()> {
        let (text, index) = (name.lowercase(), self.kernel.instructions.len());
        let stem = text.split('.').next().unwrap_or_default();
        if index >= MOST_INSTRUCTIONS {
            return Err(name.fault(format!("the kernel has more than {MOST_INSTRUCTIONS} instructions")));
        }
        if stem == "call" {
            return self.call(frame, guard, name);
        }
        let lacking = || name.fault(format!("the simulator lacks the instruction `{}`", name.text));
        let mut instruction = self.operands(frame).instruction(Opcode::decode(&text).ok_or_else(lacking)?)?;
        match stem {
            "bra" => frame.jumps.push((index, Some(frame.cursor.name()?))),
            "ret" => frame.jumps.push((index, None)),
            "exit" => instruction.op = Op::Branch(END),
            _ if instruction.op == Op::Barrier && frame.cursor.peek().text == "," => {
                return Err(name.fault("the simulator lacks barriers for a part of a block"));
            }
            _ => {}
        }
        self.kernel.places.push(first.bytes().start..frame.cursor.expect(";")?.bytes().start);
        self.kernel.instructions.push(Instruction { guard, ..instruction });
        Ok(())
    }

    fn call(&mut self, frame: &mut Frame<'a>, guard: Option<Input>, opcode: Token) -> Parsed<()> {
        let Frame { cursor, scope, .. } = frame;
        let mut arguments = cursor.parenthesized(|cursor| scope.find(cursor.name()?))?;
        cursor.eat(",");
        let name = cursor.name()?;
        cursor.eat(",");
        arguments.extend(cursor.parenthesized(|cursor| scope.find(cursor.name()?))?);
        let Some(callee) = self.module.functions.iter().find(|it| it.name.text == name.text && !it.is_kernel)
        else {
            return Err(
                name.fault(format!("the simulator lacks `{}`, which this file does not define", name.text))
            );
        };
        cursor.expect(";")?;
        if self.calls.contains(&name.text) || self.calls.len() > DEEPEST_CALLS {
            return Err(name
                .fault(format!("the simulator lacks recursion, and calls more than {DEEPEST_CALLS} deep")));
        }
        // It costs what a branch does, and those that do not call go around.
        let (index, mut jump) =
            (self.kernel.instructions.len(), Instruction::new(Op::Branch(END), Type::U32, vec![], vec![]));
        jump.guard = Some(opposite(guard));
        self.kernel.instructions.push(jump);
        self.kernel.places.push(opcode.bytes());
        self.function(callee, arguments)?;
        self.kernel.instructions[index].op = Op::Branch(self.kernel.instructions.len());
        Ok(())
    }

    fn operands<'r>(&'r mut self, Frame { cursor, scope, .. }: &'r mut Frame<'a>) -> Operands<'r, 'a> {
        let (registers, uses_dynamic_shared) = (&mut self.registers, &mut self.kernel.has_dynamic_shared);
        Operands { cursor, scope, registers, dynamic_shared: self.dynamic_shared, uses_dynamic_shared }
    }
}

fn opposite(guard: Option<Input>) -> Input {
    let source = match guard.map(|it| it.source) {
        Some(Source::Register(it)) => Source::Not(it),
        Some(Source::Not(it)) => Source::Register(it),
        other => Source::Constant((other == Some(Source::Constant(0))).into()),
    };
    Input { source, ty: Type::PREDICATE }
}
