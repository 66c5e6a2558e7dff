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
    let names = module.variables.iter().map(|variable| &*variable.name);
    let outermost = names.zip((0..).map(global)).collect();
    let (registers, calls) = Default::default();
    let mut linker = Linker { module, kernel, registers, declarations: 0, outermost, dynamic_shared, calls };
    for shared in &module.shared {
        let symbol = linker.declare(shared)?;
        linker.outermost.push((shared.name.text, symbol));
    }
    let parameters =
        entry.parameters.iter().map(|parameter| linker.parameter(parameter)).collect::<Parsed<_>>()?;
    linker.function(entry, parameters)?;

    let Linker { mut kernel, registers, .. } = linker;
    let end = kernel.instructions.len();
    if end == 0 {
        return Err(entry.name.fault(format!("`{}` has no instructions", kernel.name)));
    }
    kernel
        .instructions
        .iter_mut()
        .filter(|branch| branch.op == Op::Branch(END))
        .for_each(|branch| branch.op = Op::Branch(end));
    (kernel.registers, kernel.joins) = (registers.types, flow::joins(&kernel.instructions));
    if kernel.has_dynamic_shared {
        kernel.shared_bytes = kernel.shared_bytes.next_multiple_of(16);
    }
    Ok(Kernel { pressure: flow::pressure(&kernel), ..kernel })
}

/// Gives a variable its place after `used` bytes.
fn allocate(used: &mut u64, declaration: &Declaration) -> Parsed<u64> {
    let start = used.next_multiple_of(declaration.alignment);
    *used = start + declaration.bytes.unwrap_or(0);
    match *used <= SPACE {
        true => Ok(start),
        false => Err(declaration
            .name
            .fault(format!("there is no room for `{}` in {SPACE} bytes", declaration.name.text))),
    }
}

impl<'a> Linker<'a> {
    fn parameter(&mut self, declaration: &Declaration) -> Parsed<Symbol> {
        let mut end = self.kernel.parameter_bytes();
        let start = allocate(&mut end, declaration)?;
        if end - start != declaration.ty.bytes() {
            return Err(declaration.name.fault("the simulator lacks structs as a kernel's parameters"));
        }
        let name = declaration.name.text;
        let name = name.strip_prefix(&format!("{}_", self.kernel.name)).unwrap_or(name);
        self.kernel.parameters.push(Parameter { name: name.into(), ty: declaration.ty, bytes: start..end });
        Ok(Symbol::Variable(Space::Parameter, start))
    }

    fn declare(&mut self, declaration: &Declaration) -> Parsed<Symbol> {
        self.declarations += 1;
        Ok(match declaration.space {
            None => Symbol::Register((self.declarations, 0), declaration.ty),
            Some(Space::Parameter) => Symbol::Passed(self.declarations),
            Some(Space::Shared) if declaration.bytes.is_none() => Symbol::DynamicShared,
            Some(space @ Space::Shared) => {
                Symbol::Variable(space, allocate(&mut self.kernel.shared_bytes, declaration)?)
            }
            Some(space @ Space::Private) => {
                Symbol::Variable(space, allocate(&mut self.kernel.private_bytes, declaration)?)
            }
            Some(Space::Global) => {
                return Err(declaration.name.fault("the simulator lacks global variables within a function"));
            }
        })
    }

    /// `arguments` stand for its results and then its parameters.
    fn function(&mut self, function: &Function<'a>, arguments: Vec<Symbol>) -> Parsed<()> {
        let (scope, labels, jumps) = Default::default();
        let mut frame = Frame { cursor: function.body, scope, labels, jumps };
        let formal =
            function.results.iter().chain(&function.parameters).map(|declaration| declaration.name.text);
        frame.scope.enter();
        self.outermost
            .iter()
            .copied()
            .chain(formal.zip(arguments))
            .for_each(|(name, symbol)| frame.scope.bind(name, symbol, None));
        self.calls.push(function.name.text);
        self.statement(&mut frame)?;
        while frame.scope.depth() > 1 {
            self.statement(&mut frame)?;
        }
        self.calls.pop();
        for (branch, label) in frame.jumps {
            let find = |name: Token| {
                frame
                    .labels
                    .get(name.text)
                    .copied()
                    .ok_or_else(|| name.fault(format!("there is no label `{}`", name.text)))
            };
            self.kernel.instructions[branch].op =
                Op::Branch(label.map_or(Ok(self.kernel.instructions.len()), find)?);
        }
        Ok(())
    }

    fn statement(&mut self, frame: &mut Frame<'a>) -> Parsed<()> {
        if begins_declaration(frame.cursor.peek()) {
            for declaration in Declaration::several(&mut frame.cursor)? {
                frame.scope.bind(declaration.name.text, self.declare(&declaration)?, declaration.family);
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
        let mut functions = self.module.functions.iter().filter(|function| !function.is_kernel);
        let Some(callee) = functions.find(|function| function.name.text == name.text) else {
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
    let source = match guard.map(|guard| guard.source) {
        Some(Source::Register(register)) => Source::Not(register),
        Some(Source::Not(register)) => Source::Register(register),
        other => Source::Constant((other == Some(Source::Constant(0))).into()),
    };
    Input { source, ty: Type::PREDICATE }
}
