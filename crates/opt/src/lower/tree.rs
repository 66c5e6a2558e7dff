//! The loop tree, from which each target makes its code.

use std::collections::BTreeMap;
use std::fmt;

use ir::{Access, Affine, ArrayId, Assign, Condition, Expr, Nest, Reduction, VarId, Work, preorder};
use itertools::Itertools;

use crate::polyhedra::Range;
use crate::transform::{LoopName, Marks};

pub struct Program {
    /// The canonical nest, with the counters and buffers of `body` added to its tables.
    pub nest: Nest,
    pub work: Work,
    /// The bytes of the program's own arrays that it touches, estimated from below.
    pub data: Work,
    /// For some [shared](ir::ArrayKind::Scalar) scalars, the one that `body` sets when it overwrites them.
    pub store_flags: BTreeMap<ArrayId, ArrayId>,
    /// Of the hottest loops in lanes, each time that they start.
    pub run: Option<Work>,
    /// The cycles that it is expected to save on one thread, for each operation.
    pub saving: Option<f64>,
    /// How many times faster it is expected to be on one thread.
    pub speedup: f64,
    /// The cycles that it is expected to take there, for each operation.
    pub cycles: Option<f64>,
    /// The work from which on it leaves a problem to a coarse version of the same loop.
    pub yields_at: Option<i64>,
    /// Whether the program comes to it only once or a few times.
    pub runs_once: bool,
    /// Whether it is to run however little work that is.
    pub ignores_size: bool,
    /// The storage of each private array.
    pub buffers: BTreeMap<ArrayId, Buffer>,
    /// The buffers to declare before `body`.
    pub locals: Vec<ArrayId>,
    pub body: Vec<Code>,
}

/// Storage for a private array. Accesses to it have one subscript for each extent, counted from zero.
#[derive(Debug, Clone)]
pub struct Buffer {
    /// Constants, unless it is on the heap.
    pub extents: Vec<Affine>,
    pub on_heap: bool,
}

#[derive(Debug, Clone)]
pub enum Code {
    Loop(Loop),
    If(Condition, Vec<Code>),
    /// A branch on data, which is the same for all iterations that run together.
    When(Expr, Vec<Code>),
    /// Gives variables values that are not affine.
    Let(Vec<(VarId, Expr)>, Vec<Code>),
    /// `locals` live for one run of `body`.
    Scope {
        locals: Vec<ArrayId>,
        body: Vec<Code>,
    },
    Assign(Assign, Stamp),
}

/// When an assignment ran in the original program: the later, the greater in dictionary order.
pub type Stamp = Vec<Affine>;

#[derive(Debug, Clone)]
pub struct Loop {
    /// What steps call it, unless lowering made it.
    pub name: Option<LoopName>,
    pub counter: VarId,
    pub range: Range,
    /// If it runs down the user's counter, so that its own holds the negative of that: a variable for the user's.
    pub downward: Option<VarId>,
    /// In a loop over stretches, the variable for the last value of the one that begins at `counter`.
    pub stretch_end: Option<VarId>,
    /// The first and the last value, within `range`, where those depend on data.
    pub data_bounds: Option<Box<[Expr; 2]>>,
    pub marks: Marks,
    /// Whether the checker has approved of a GPU's tiles for the grid that ends in this loop.
    pub may_tile: bool,
    /// Those whose updates it spreads over its lanes or threads.
    pub reductions: Vec<Reduction>,
    /// Of the statements inside, over all runs of the loop.
    pub work: Work,
    pub promoted: Promoted,
    pub body: Vec<Code>,
}

/// Elements that every iteration of a loop touches, and only by this spelling. They may stay in
/// registers for the whole loop, also across the lanes and jammed iterations of the loops around it.
#[derive(Debug, Clone, Default)]
pub struct Promoted {
    pub accesses: Vec<Access>,
    /// The ranges of inner loops. If one is empty, the loop touches nothing.
    pub inner: Vec<Range>,
}

impl Loop {
    pub fn is_innermost(&self) -> bool {
        Code::loops(&self.body).next().is_none()
    }

    pub fn constant_trips(&self) -> Option<i64> {
        Some((self.range.last.clone() - &self.range.first).as_constant()? / self.range.step + 1)
    }

    pub fn rewrite_accesses(&mut self, change: &mut dyn FnMut(&mut Access)) {
        let cells = self.reductions.iter_mut().flat_map(|reduction| &mut reduction.cells);
        self.promoted.accesses.iter_mut().chain(cells).for_each(&mut *change);
        self.body.iter_mut().for_each(|code| code.rewrite_accesses(change));
    }

    pub fn stores_to(&self, element: &Access) -> bool {
        Code::assignments(&self.body).any(|assign| assign.target == *element)
    }

    /// Where it touches the elements that it [promotes](Promoted), if it runs through `range`.
    pub fn touches_promoted(&self, range: &Range) -> Condition {
        Condition::all(self.promoted.inner.iter().chain([range]).map(Range::is_entered))
    }

    pub fn leads_pipeline(&self) -> bool {
        Code::loops(&self.body).any(|inner| inner.marks.pipelined)
    }

    /// The same loop in terms of the user's counter, which falls from `first` to `last`.
    pub fn turned(&self) -> Option<Self> {
        let (counter, Range { first, last, step }) = (self.downward?, self.range.clone());
        let range = Range { first: -first, last: -last, step: -step };
        let mut turned = Self { counter, range, downward: None, ..self.clone() };
        turned.substitute(&|var| (var == self.counter).then(|| -Affine::from(counter)));
        Some(turned)
    }

    pub fn substitute(&mut self, value: &dyn Fn(VarId) -> Option<Affine>) {
        for range in self.promoted.inner.iter_mut().chain([&mut self.range]) {
            (range.first, range.last) = (range.first.substitute(value), range.last.substitute(value));
        }
        self.promoted.accesses.iter_mut().for_each(|access| access.substitute(value));
        self.data_bounds.iter_mut().flat_map(|ends| ends.iter_mut()).for_each(|end| end.substitute(value));
        for reduction in &mut self.reductions {
            reduction.cells.iter_mut().for_each(|cell| cell.substitute(value));
            reduction.reached = reduction.reached.substitute(value);
        }
        self.body.iter_mut().for_each(|code| code.substitute(value));
    }

    fn line(&self, nest: &Nest, show: Show) -> String {
        let Range { first, last, step } = &self.range;
        let [first, last] = match &self.data_bounds {
            Some(ends) => ends.each_ref().map(|end| show(nest, end)),
            None => [first, last].map(|end| end.show(&nest.names())),
        };
        let by = if *step == 1 { String::new() } else { format!(" by {step}") };
        let header = format!("for {} = {first} to {last}{by}", nest.vars[self.counter].name);
        let promoted = self
            .promoted
            .accesses
            .iter()
            .map(|access| format!("keep {}", show(nest, &nest.load(access.clone()))));
        itertools::chain!([header], self.marks.describe(nest), promoted).join(", ")
    }
}

type Show = fn(&Nest, &Expr) -> String;

impl Code {
    /// Assignments that the original does not have.
    pub fn of(assigns: impl IntoIterator<Item = Assign>) -> Vec<Self> {
        assigns.into_iter().map(|assign| Self::Assign(assign, vec![])).collect()
    }

    pub fn substitute(&mut self, value: &dyn Fn(VarId) -> Option<Affine>) {
        match self {
            Self::Loop(node) => return node.substitute(value),
            Self::If(condition, _) => *condition = condition.substitute(value),
            Self::When(condition, _) => condition.substitute(value),
            Self::Let(values, _) => values.iter_mut().for_each(|(_, own)| own.substitute(value)),
            Self::Scope { .. } => {}
            Self::Assign(assign, stamp) => {
                assign.substitute(value);
                stamp.iter_mut().for_each(|part| *part = part.substitute(value));
            }
        }
        self.body_mut().into_iter().flatten().for_each(|code| code.substitute(value));
    }

    pub fn rewrite_accesses(&mut self, change: &mut dyn FnMut(&mut Access)) {
        match self {
            Self::Assign(assign, _) => assign.rewrite_accesses(change),
            Self::Loop(node) => node.rewrite_accesses(change),
            _ => self.body_mut().into_iter().flatten().for_each(|code| code.rewrite_accesses(change)),
        }
    }

    /// Puts `to` in the place of each read and write of `from`.
    pub fn redirect(&mut self, from: &Access, to: &Access) {
        let inputs = match self {
            Self::Assign(assign, _) => return assign.redirect(from, to),
            Self::Loop(node) => node.data_bounds.iter_mut().flat_map(|ends| ends.iter_mut()).collect(),
            Self::When(test, _) => vec![test],
            Self::Let(values, _) => values.iter_mut().map(|(_, value)| value).collect(),
            Self::If(..) | Self::Scope { .. } => vec![],
        };
        inputs.into_iter().for_each(|input| input.rewrite_accesses(&mut |access| access.redirect(from, to)));
        self.body_mut().into_iter().flatten().for_each(|code| code.redirect(from, to));
    }

    /// Whether which statements run, here or further in, depends on `var`.
    pub fn control_depends_on(&self, var: VarId) -> bool {
        Self::walk(std::slice::from_ref(self)).any(|code| match code {
            Self::Loop(node) => {
                node.range.mentions(var)
                    || node.data_bounds.iter().flat_map(|ends| ends.iter()).any(|end| end.mentions(var))
            }
            Self::When(test, _) => test.mentions(var) || test.loads().next().is_some(),
            Self::Let(values, _) => values.iter().any(|(_, value)| value.mentions(var)),
            Self::If(condition, _) => condition.mentions(var),
            Self::Scope { .. } | Self::Assign(..) => false,
        })
    }

    /// The test of a branch of either kind.
    pub fn test(&self) -> Option<Expr> {
        match self {
            Self::If(condition, _) => Some(Expr::test(condition.clone())),
            Self::When(test, _) => Some(test.clone()),
            _ => None,
        }
    }

    pub fn body(&self) -> &[Code] {
        match self {
            Self::Loop(Loop { body, .. })
            | Self::If(_, body)
            | Self::When(_, body)
            | Self::Let(_, body)
            | Self::Scope { body, .. } => body,
            Self::Assign(..) => &[],
        }
    }

    pub fn body_mut(&mut self) -> Option<&mut Vec<Code>> {
        match self {
            Self::Loop(Loop { body, .. })
            | Self::If(_, body)
            | Self::When(_, body)
            | Self::Let(_, body)
            | Self::Scope { body, .. } => Some(body),
            Self::Assign(..) => None,
        }
    }

    /// Its text, without its body.
    fn line(&self, nest: &Nest, show: Show) -> String {
        let binding =
            |(var, value): &(VarId, Expr)| format!("{} = {}", nest.vars[*var].name, show(nest, value));
        match self {
            Self::Loop(node) => node.line(nest, show),
            Self::If(condition, _) => format!("if {}", condition.show(&nest.names())),
            Self::When(condition, _) => format!("if {}", show(nest, condition)),
            Self::Let(values, _) => format!("let {}", values.iter().map(binding).join(", ")),
            Self::Scope { locals, .. } => {
                format!("with {}", locals.iter().map(|&local| &nest.arrays[local].name).join(" "))
            }
            Self::Assign(assign, _) => nest.show_assign_by(assign, show),
        }
    }

    /// Every node of `block` at any depth, in order.
    pub fn walk(block: &[Code]) -> impl Iterator<Item = &Code> {
        preorder(block, Self::body)
    }

    pub fn walk_mut(block: &mut [Code], change: &mut dyn FnMut(&mut Code)) {
        for code in block {
            change(code);
            code.body_mut().into_iter().for_each(|body| Self::walk_mut(body, change));
        }
    }

    /// A copy of `block`, with a change to each assignment.
    pub fn with_assignments(block: &[Code], change: &mut dyn FnMut(&mut Assign)) -> Vec<Code> {
        let mut copy = block.to_vec();
        Self::walk_mut(&mut copy, &mut |code| {
            if let Self::Assign(assign, _) = code {
                change(assign)
            }
        });
        copy
    }

    /// Whether it has no loop and no branch.
    pub fn is_straight(block: &[Code]) -> bool {
        Self::walk(block).all(|code| matches!(code, Code::Assign(..) | Code::Scope { .. }))
    }

    pub fn assignments(block: &[Code]) -> impl Iterator<Item = &Assign> {
        Self::walk(block)
            .filter_map(|code| if let Self::Assign(assign, _) = code { Some(assign) } else { None })
    }

    /// The private arrays that are declared in `block`.
    pub fn locals(block: &[Code]) -> impl Iterator<Item = ArrayId> {
        Self::walk(block)
            .flat_map(|code| if let Self::Scope { locals, .. } = code { &locals[..] } else { &[] })
            .copied()
    }

    pub fn loops(block: &[Code]) -> impl Iterator<Item = &Loop> {
        Self::walk(block).filter_map(|code| if let Self::Loop(node) = code { Some(node) } else { None })
    }
}

impl Program {
    pub fn uses_threads(&self) -> bool {
        Code::loops(&self.body).any(|node| node.marks.parallel)
    }

    fn write_block(&self, f: &mut fmt::Formatter<'_>, block: &[Code], depth: usize) -> fmt::Result {
        for code in block {
            let turned = if let Code::Loop(node) = code { node.turned().map(Code::Loop) } else { None };
            let code = turned.as_ref().unwrap_or(code);
            let show = if f.alternate() { Nest::quote } else { Nest::show_expr };
            writeln!(f, "{}{}", "  ".repeat(depth), code.line(&self.nest, show))?;
            self.write_block(f, code.body(), depth + 1)?;
        }
        Ok(())
    }
}

/// With `{:#}`, values are in the user's language.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_block(f, &self.body, 0)
    }
}
