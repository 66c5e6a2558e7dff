//! Reads a kernel's statements. A call is replaced by those of the function.

use std::collections::HashMap;

use super::declaration::{Declaration, begins_declaration};
use super::opcode::Opcode;
use super::scope::{Key, Scope, Symbol};
use super::tokens::{Cursor, Token};
use super::{Function, Module, Parsed};
use crate::fermi::flow;
use crate::fermi::instruction::{Input, Instruction, Op, Register, Source, Space};
use crate::fermi::memory::Memory;
use crate::fermi::program::{Kernel, Parameter};
use crate::types::Type;

const MOST_INSTRUCTIONS: usize = 200_000;
const DEEPEST_CALLS: usize = 32;
/// The most bytes of any space but the global one. It is Fermi's limit on a thread's private memory.
const SPACE: u64 = 512 << 10;
/// Stands for the end of the kernel until that is known.
const END: usize = usize::MAX;

pub struct Linker<'a> {
    module: &'a Module<'a>,
    pub kernel: Kernel,
    /// The numbers of those that are used.
    pub registers: HashMap<Key, Register>,
    declarations: usize,
    /// The module's variables.
    outermost: Vec<(&'a str, Symbol)>,
    /// Where shared memory of open size begins.
    pub dynamic_shared: u64,
    /// The functions that are being read.
    calls: Vec<&'a str>,
}

/// One copy of a function.
pub struct Frame<'l, 'a> {
    pub linker: &'l mut Linker<'a>,
    pub cursor: Cursor<'a>,
    pub scope: Scope<'a>,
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

    let mut kernel = linker.kernel;
    let end = kernel.instructions.len();
    if end == 0 {
        return Err(entry.name.fault(format!("`{}` has no instructions", kernel.name)));
    }
    for exit in kernel.instructions.iter_mut().filter(|branch| matches!(branch.op, Op::Branch(END))) {
        exit.op = Op::Branch(end);
    }
    kernel.joins = flow::joins(&kernel.instructions);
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

    /// Numbers a register at its first use.
    pub fn register(&mut self, key: Key, ty: Type) -> Register {
        *self.registers.entry(key).or_insert_with(|| {
            self.kernel.registers.push(ty);
            self.kernel.registers.len() - 1
        })
    }

    /// `arguments` stand for its results and then its parameters.
    fn function(&mut self, function: &Function<'a>, arguments: Vec<Symbol>) -> Parsed<()> {
        let formal =
            function.results.iter().chain(&function.parameters).map(|declaration| declaration.name.text);
        let scope = Scope::new(self.outermost.iter().copied().chain(formal.zip(arguments)));
        self.calls.push(function.name.text);
        let mut frame = Frame {
            linker: self,
            cursor: function.body.clone(),
            scope,
            labels: HashMap::new(),
            jumps: vec![],
        };
        frame.statement()?;
        while frame.scope.depth() > 1 {
            frame.statement()?;
        }
        let Frame { labels, jumps, .. } = frame;
        self.calls.pop();
        let find = |name: Token| {
            let missing = || name.fault(format!("there is no label `{}`", name.text));
            labels.get(name.text).copied().ok_or_else(missing)
        };
        for (branch, label) in jumps {
            self.kernel.instructions[branch].op =
                Op::Branch(label.map_or(Ok(self.kernel.instructions.len()), find)?);
        }
        Ok(())
    }
}

impl Frame<'_, '_> {
    fn statement(&mut self) -> Parsed<()> {
        if begins_declaration(self.cursor.peek()) {
            for declaration in Declaration::several(&mut self.cursor)? {
                let symbol = self.linker.declare(&declaration)?;
                self.scope.bind(declaration.name.text, symbol, declaration.family);
            }
            return Ok(());
        }
        let first = self.cursor.take();
        match &*first.lowercase() {
            "{" => self.scope.enter(),
            "}" => self.scope.leave(),
            ".loc" | ".pragma" => self.cursor.skip_operands(),
            "@" => {
                let (guard, opcode) = (self.input(Type::PREDICATE)?, self.cursor.name()?);
                self.instruction(first, Some(guard), opcode)?;
            }
            directive if directive.starts_with('.') => return Err(first.lacking()),
            _ if !first.is_identifier() => return Err(first.unexpected("an instruction")),
            _ if !self.cursor.eat(":") => self.instruction(first, None, first)?,
            _ if self.labels.insert(first.text, self.linker.kernel.instructions.len()).is_none() => {}
            _ => return Err(first.fault(format!("there is already a label `{}`", first.text))),
        }
        Ok(())
    }

    fn instruction(&mut self, first: Token, guard: Option<Input>, name: Token) -> Parsed<()> {
        let (text, index) = (name.lowercase(), self.linker.kernel.instructions.len());
        let stem = text.split('.').next().unwrap_or_default();
        if index >= MOST_INSTRUCTIONS {
            return Err(name.fault(format!("the kernel has more than {MOST_INSTRUCTIONS} instructions")));
        }
        if stem == "call" {
            return self.call(guard, name);
        }
        let lacking = || name.fault(format!("the simulator lacks the instruction `{}`", name.text));
        let mut instruction = self.operands(Opcode::decode(&text).ok_or_else(lacking)?)?;
        match stem {
            "bra" => self.jumps.push((index, Some(self.cursor.name()?))),
            "ret" => self.jumps.push((index, None)),
            "exit" => instruction.op = Op::Branch(END),
            _ if matches!(instruction.op, Op::Barrier) && self.cursor.peek().text == "," => {
                return Err(name.fault("the simulator lacks barriers for a part of a block"));
            }
            _ => {}
        }
        self.linker.kernel.places.push(first.bytes().start..self.cursor.expect(";")?.bytes().start);
        self.linker.kernel.instructions.push(Instruction { guard, ..instruction });
        Ok(())
    }

    fn call(&mut self, guard: Option<Input>, opcode: Token) -> Parsed<()> {
        let Self { linker, cursor, scope, .. } = self;
        let mut arguments = cursor.parenthesized(|cursor| scope.find(cursor.name()?))?;
        cursor.eat(",");
        let name = cursor.name()?;
        cursor.eat(",");
        arguments.extend(cursor.parenthesized(|cursor| scope.find(cursor.name()?))?);
        let mut functions = linker.module.functions.iter().filter(|function| !function.is_kernel);
        let Some(callee) = functions.find(|function| function.name.text == name.text) else {
            return Err(
                name.fault(format!("the simulator lacks `{}`, which this file does not define", name.text))
            );
        };
        cursor.expect(";")?;
        if linker.calls.contains(&name.text) || linker.calls.len() > DEEPEST_CALLS {
            return Err(name
                .fault(format!("the simulator lacks recursion, and calls more than {DEEPEST_CALLS} deep")));
        }
        // It costs what a branch does, and those that do not call go around.
        let index = linker.kernel.instructions.len();
        let jump = Instruction::new(Op::Branch(END), Type::U32, vec![], vec![]);
        linker.kernel.instructions.push(Instruction { guard: Some(opposite(guard)), ..jump });
        linker.kernel.places.push(opcode.bytes());
        linker.function(callee, arguments)?;
        linker.kernel.instructions[index].op = Op::Branch(linker.kernel.instructions.len());
        Ok(())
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
