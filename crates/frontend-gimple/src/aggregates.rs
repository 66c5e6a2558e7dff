//! Expands the filling and copying of whole arrays, for which gfortran calls the library or moves a block.
//! ```text
//! memset(p, 0, 8 * n)   becomes   for k in 0..n { p[k] = 0 }
//! ```

use crate::gimple::{
    Block, BlockId, Code, Function, Location, NameId, Op, Operand, Phi, Reference, Statement, Step, Ty,
};
use crate::intrinsics::builtin;

/// No loop is made for so few elements.
const FEW: i64 = 16;
const POINTER: Ty = Ty::Pointer { restrict: false, reference: false };

struct Transfer {
    to: Operand,
    /// None for zeros.
    from: Option<Operand>,
    bytes: Operand,
    element: Ty,
}

pub fn expand(function: &mut Function) {
    let mut block = 0;
    while block < function.blocks.len() {
        let statements = function.blocks[block].statements.iter().enumerate();
        if let Some((nth, transfer)) =
            statements.filter_map(|(nth, own)| Some((nth, transfer(function, own)?))).next()
        {
            let (Statement { at, .. }, rest) = function.split_at(block, nth);
            Expander { function, at, out: vec![] }.run(&transfer, block, rest);
        }
        block += 1;
    }
}

fn transfer(function: &Function, statement: &Statement) -> Option<Transfer> {
    let address = |own: &Reference| (!own.volatile).then(|| Operand::Address(own.clone()));
    let (to, from, bytes) = match (builtin(statement), statement.stores(), &statement.operands[..]) {
        (Some("memset"), _, [to, zero, bytes])
            if zero.as_integer() == Some(0) && statement.result.is_none() =>
        {
            (to.clone(), None, bytes.clone())
        }
        (Some("memcpy"), _, [to, from, bytes]) if statement.result.is_none() => {
            (to.clone(), Some(from.clone()), bytes.clone())
        }
        (None, Some(to @ Reference { ty: Ty::Array(_), bytes: Some(bytes), .. }), [value])
            if statement.code == Code::Copy =>
        {
            let from = if *value == Operand::Zeros { None } else { Some(address(value.as_memory()?)?) };
            (address(to)?, from, Operand::integer(*bytes))
        }
        _ => return None,
    };
    let element = [&to].into_iter().chain(&from).find_map(|pointer| pointee(function, pointer))?;
    let is_whole = match bytes.as_integer() {
        Some(bytes) => bytes % element.bytes()? == 0,
        None => is_multiple(function, bytes.as_name()?, element.bytes()?),
    };
    is_whole.then_some(Transfer { to, from, bytes, element })
}

fn definition(function: &Function, name: NameId) -> Option<&Statement> {
    function.blocks.iter().flat_map(|block| &block.statements).find(|own| own.defines() == Some(name))
}

fn is_multiple(function: &Function, name: NameId, of: i64) -> bool {
    match definition(function, name).map(|own| (&own.code, &own.operands[..])) {
        Some((Code::Operation(Op::Convert), [Operand::Name(inner)])) => is_multiple(function, *inner, of),
        Some((Code::Operation(Op::Times), [_, factor])) => {
            factor.as_integer().is_some_and(|own| own % of == 0)
        }
        _ => false,
    }
}

/// The type of the numbers that a pointer leads to, by its definition or else by how the function reads through it.
fn pointee(function: &Function, pointer: &Operand) -> Option<Ty> {
    let number = |ty: &Ty| match ty {
        Ty::Array(element) => Some((**element).clone()),
        other => Some(other.clone()),
    };
    let known = match pointer {
        Operand::Address(Reference { steps, ty, .. }) => match &steps[..] {
            [Step::Object(object)] => number(&function.objects[*object].ty),
            [Step::Pointee { pointer, .. }] => pointee(function, pointer),
            _ => number(ty),
        },
        Operand::Name(name) => {
            let mut references = function
                .blocks
                .iter()
                .flat_map(|block| &block.statements)
                .flat_map(Statement::parts)
                .filter_map(Operand::as_memory);
            let is_element = |own: &&Reference| matches!(&own.steps[..], [Step::Pointee { pointer: own, .. }, Step::Index { .. }] if own == pointer);
            let defined = || {
                pointee(
                    function,
                    definition(function, *name)?
                        .operands
                        .first()
                        .filter(|own| matches!(own, Operand::Address(_)))?,
                )
            };
            references.find(is_element).map(|own| own.ty.clone()).or_else(defined)
        }
        _ => None,
    };
    // A string is no array of numbers.
    known.filter(|ty| ty.bytes() > Some(1))
}

struct Expander<'a> {
    function: &'a mut Function,
    at: Location,
    out: Vec<Statement>,
}

impl Expander<'_> {
    fn define(&mut self, ty: Ty, code: Code, operands: Vec<Operand>) -> Operand {
        let result = Operand::Name(self.function.add_name(ty));
        self.out.push(Statement { at: self.at, result: Some(result.clone()), operands, code });
        result
    }

    fn element(&mut self, Transfer { to, from, element, .. }: &Transfer, offset: Operand) {
        let [target, source] = [Some(to), from.as_ref()].map(|pointer| {
            let (pointer, offset) = match offset.as_integer() {
                Some(offset) => (pointer?.clone(), offset),
                None => (
                    self.define(
                        POINTER,
                        Code::Operation(Op::PointerPlus),
                        vec![pointer?.clone(), offset.clone()],
                    ),
                    0,
                ),
            };
            let steps = vec![Step::Pointee { pointer, offset, bytes: element.bytes() }];
            Some(Operand::Memory(Reference {
                volatile: false,
                ty: element.clone(),
                bytes: element.bytes(),
                steps,
            }))
        });
        let value = match (source, element) {
            (Some(source), _) => self.define(element.clone(), Code::Copy, vec![source]),
            (None, Ty::Complex(bytes)) => {
                Operand::Pair(Box::new([0, 1].map(|_| Operand::Constant(0, Ty::Real(*bytes)))))
            }
            (None, _) => Operand::Constant(0, element.clone()),
        };
        self.out.push(Statement { at: self.at, result: target, operands: vec![value], code: Code::Copy });
    }

    /// Puts the code between two blocks.
    fn run(mut self, transfer: &Transfer, before: BlockId, after: BlockId) {
        let (size, long) = (transfer.element.bytes().expect("it is a number"), Ty::Signed(8));
        if let Some(count) =
            transfer.bytes.as_integer().map(|bytes| bytes / size).filter(|count| *count <= FEW)
        {
            (0..count).for_each(|nth| self.element(transfer, Operand::integer(nth * size)));
            self.function.blocks[before].successors.push(after);
            return self.function.blocks[before].statements.append(&mut self.out);
        }
        let bytes = self.define(long.clone(), Code::Operation(Op::Convert), vec![transfer.bytes.clone()]);
        let count =
            self.define(long.clone(), Code::Operation(Op::Divide), vec![bytes, Operand::integer(size)]);
        self.function.blocks[before].statements.append(&mut self.out);
        let counter = self.function.add_name(long.clone());
        self.function.names[counter].variable = "element".into();
        let offset = self.define(
            long.clone(),
            Code::Operation(Op::Times),
            vec![Operand::Name(counter), Operand::integer(size)],
        );
        self.element(transfer, offset);
        let next =
            self.define(long, Code::Operation(Op::Plus), vec![Operand::Name(counter), Operand::integer(1)]);

        let [header, body] = [0, 1].map(|nth| self.function.blocks.len() + nth);
        let phis =
            vec![Phi { result: counter, arguments: vec![(before, Operand::integer(0)), (body, next)] }];
        let test = Statement {
            at: self.at,
            result: None,
            operands: vec![Operand::Name(counter), count],
            code: Code::Branch(Op::Less),
        };
        self.function.add_block(Block {
            successors: vec![body, after],
            phis,
            statements: vec![test],
            ..Block::default()
        });
        self.function.add_block(Block { successors: vec![header], statements: self.out, ..Block::default() });
        self.function.blocks[before].successors.push(header);
    }
}
