//! Reads PTX. A kernel's body is read only when it is asked for, so what another kernel uses does not matter.

mod body;
mod declaration;
mod literal;
mod opcode;
mod operands;
mod scope;
mod tokens;

use itertools::Itertools;

use super::instruction::Space;
use super::memory::Buffer;
use super::program::Kernel;
use super::settings::Shape;
use crate::text::Fault;
use declaration::{Declaration, begins_declaration};
use tokens::{Cursor, Token};

type Parsed<T> = Result<T, Fault>;

#[derive(Default)]
pub struct Module<'a> {
    /// In the order of their buffers.
    pub(super) variables: Vec<Buffer>,
    shared: Vec<Declaration<'a>>,
    functions: Vec<Function<'a>>,
}

struct Function<'a> {
    name: Token<'a>,
    is_kernel: bool,
    results: Vec<Declaration<'a>>,
    parameters: Vec<Declaration<'a>>,
    /// What its directives say of its launch.
    limits: Kernel,
    body: Cursor<'a>,
}

impl<'a> Module<'a> {
    pub fn read(text: &'a str) -> Parsed<Self> {
        let (mut cursor, mut module) = (Cursor::new(text)?, Self::default());
        while !cursor.peek().text.is_empty() {
            module.item(&mut cursor)?;
        }
        Ok(module)
    }

    fn item(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        if begins_declaration(cursor.peek()) {
            return Declaration::several(cursor)?
                .into_iter()
                .try_for_each(|declaration| self.declare(declaration));
        }
        let token = cursor.take();
        match &*token.lowercase() {
            ".visible" | ".extern" | ".weak" | ".common" => {}
            ".version" | ".address_size" | ".file" | ".pragma" => cursor.skip_operands(),
            ".target" => _ = cursor.list(Cursor::name)?,
            ".section" => {
                cursor.take();
                cursor.skip_braces()?;
            }
            kind @ (".entry" | ".func") => self.functions.extend(Function::parse(cursor, kind == ".entry")?),
            other if other.starts_with('.') => return Err(token.lacking()),
            _ => {
                let help = "this is real PTX, with declared registers and each kernel in an `.entry`; \
                            `nvcc -ptx` and `loopwright opt --target ptx` write it";
                return Err(token.unexpected("a directive").help(help));
            }
        }
        Ok(())
    }

    fn declare(&mut self, declaration: Declaration<'a>) -> Parsed<()> {
        let Declaration { name, ty, bytes, mut contents, .. } = declaration.clone();
        match declaration.space {
            Some(Space::Shared) => self.shared.push(declaration),
            Some(Space::Global) => {
                contents.resize(bytes.unwrap_or(0) as usize, 0);
                self.variables.push(Buffer { name: name.text.into(), ty, bytes: contents, key: None });
            }
            _ => return Err(name.fault(format!("`{}` must be declared within a kernel", name.text))),
        }
        Ok(())
    }

    pub fn kernel_names(&self) -> Vec<&str> {
        let kernels = self.functions.iter().filter(|function| function.is_kernel);
        kernels.map(|function| function.name.text).collect()
    }

    /// The one with this place among [`Self::kernel_names`].
    pub fn kernel(&self, nth: usize) -> Parsed<Kernel> {
        body::link(self, self.functions.iter().filter(|function| function.is_kernel).collect_vec()[nth])
    }
}

impl<'a> Function<'a> {
    /// None if it is only declared.
    fn parse(cursor: &mut Cursor<'a>, is_kernel: bool) -> Parsed<Option<Self>> {
        let (results, name) = (cursor.parenthesized(Declaration::one)?, cursor.name()?);
        let (parameters, mut limits) = (cursor.parenthesized(Declaration::one)?, Kernel::default());
        while cursor.peek().text.starts_with('.') {
            let token = cursor.take();
            let mut shape = || {
                Shape::of(&cursor.list(Cursor::count)?)
                    .ok_or_else(|| token.fault("this is no shape of a block"))
            };
            match &*token.lowercase() {
                ".reqntid" => limits.required_block = Some(shape()?),
                ".maxntid" => limits.largest_block = Some(shape()?),
                ".minnctapersm" => limits.resident_blocks = Some(cursor.count()?.into()),
                ".maxnreg" | ".pragma" => cursor.skip_operands(),
                ".noreturn" => {}
                _ => return Err(token.lacking()),
            }
        }
        if cursor.eat(";") {
            return Ok(None);
        }
        let body = cursor.clone();
        cursor.skip_braces().map(|()| Some(Self { name, is_kernel, results, parameters, limits, body }))
    }
}
