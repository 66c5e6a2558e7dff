//! Builds code: the IR that computes symbolic values, and walks the loops that they vary with.

use ir::{
    Access, Argument, ArrayId, Assign, BinaryOp, Call, Class, Expr, Jump, Label, Leave, Loop, Nest, Node,
    Position, Reason, Type,
};

use crate::summary::Summary;
use crate::value::{Atom, AtomId, LoopId, Value};

/// Arithmetic on values wraps, since it may be done where the program would not have done it.
const WORD: Type = Type::unsigned(8);

/// Jumps to this give up: the user's own loop then runs all that is left.
pub const GIVE_UP: Label = Label(0);

pub struct Builder<'a> {
    pub nest: &'a mut Nest,
    pub summary: &'a Summary,
    pub out: Vec<Node>,
    /// The atoms that have been computed, in the scopes that are open.
    computed: Vec<(AtomId, Expr)>,
    /// For each loop that is being walked: its counter, and the carried atoms that have been asked for.
    open: Vec<(LoopId, Access, Carried)>,
}

type Carried = Vec<(AtomId, Access)>;

pub fn long(value: i64) -> Expr {
    Expr::integer(value.into(), Type::LONG)
}

pub fn assign(target: &Access, value: Expr) -> Node {
    Node::Assign(Assign::new(target.clone(), value))
}

pub fn when(condition: Expr, then: Vec<Node>) -> Node {
    Node::If { condition, then, otherwise: vec![], at: Position::default() }
}

pub fn leave(label: Label) -> Node {
    Node::Leave(Leave::new(label, Jump::Goto, Position::default()))
}

pub fn repeat(nest: &mut Nest, condition: Expr, body: Vec<Node>) -> Node {
    Node::Loop(Loop {
        condition,
        body,
        ..Loop::new(nest.add_counter("iteration"), long(0), 1, Position::default())
    })
}

/// A call of the run-time library.
pub fn call(callee: &str, arguments: impl IntoIterator<Item = Argument>) -> Node {
    let (arguments, at) = (arguments.into_iter().collect(), Position::default());
    Node::Call(Call {
        callee: callee.into(),
        arguments,
        result: None,
        cause: Reason::Call(callee.into()).at(at),
        at,
    })
}

pub fn variable(nest: &mut Nest, name: &str) -> Access {
    nest.add_temporary(name, Type::LONG, &[], Position::default())
}

pub fn advance(nest: &Nest, counter: &Access, by: i64) -> Node {
    assign(counter, Expr::binary(BinaryOp::Add, nest.load(counter.clone()), long(by)))
}

impl<'a> Builder<'a> {
    pub fn new(nest: &'a mut Nest, summary: &'a Summary) -> Self {
        Self { nest, summary, out: vec![], computed: vec![], open: vec![] }
    }

    /// Says which iteration of a loop the values are wanted for.
    pub fn at_iteration(&mut self, id: LoopId, counter: Access) {
        self.open.push((id, counter, vec![]));
    }

    pub fn iteration(&self, id: LoopId) -> Expr {
        let (_, counter, _) = self.open.iter().find(|(own, ..)| *own == id).expect("its loop is open");
        self.nest.load(counter.clone())
    }

    /// As a `long`.
    pub fn value(&mut self, value: &Value) -> Expr {
        if let Some(plain) = value.as_constant().map(long).or_else(|| Some(self.atom(value.as_atom()?))) {
            return plain;
        }
        let terms = value.terms().filter_map(|(factors, coefficient)| {
            let coefficient = (coefficient != 1 || factors.is_empty()).then(|| long(coefficient));
            let factors = factors.iter().map(|&atom| self.atom(atom)).chain(coefficient);
            Expr::joined(BinaryOp::Multiply, factors.map(|factor| factor.cast(WORD)))
        });
        Expr::joined(BinaryOp::Add, terms).expect("it is not zero").cast(Type::LONG)
    }

    pub fn argument(&mut self, value: &Value) -> Argument {
        Argument::Value(self.value(value))
    }

    /// The address of an array's first element, or of that of a row.
    pub fn start_of(&mut self, array: ArrayId, row: &[Value]) -> Argument {
        let zeros = vec![long(0); self.nest.arrays[array].extents.len() + 1];
        let subscripts = row.iter().map(|index| self.value(index)).chain(zeros).collect();
        Argument::Address(Access { array, subscripts, at: Position::default() })
    }

    fn atom(&mut self, id: AtomId) -> Expr {
        if let Some((_, known)) = self.computed.iter().find(|(own, _)| *own == id) {
            return known.clone();
        }
        let value = match &self.summary.graph.atoms[id] {
            Atom::Entry(value) => return value.clone().cast(Type::LONG),
            Atom::Iteration(of) => return self.iteration(*of),
            Atom::Carried(of, _) => return self.carried(*of, id),
            Atom::Wrap(ty, inner) => self.value(inner).cast(*ty),
            Atom::Fixed(value, guard) => {
                Expr::select(self.value(guard), value.clone().cast(Type::LONG), long(0))
            }
            Atom::Operation { shell, operands, guard } => {
                let mut value = shell.clone();
                for (slot, operand) in value.operands_mut().iter_mut().zip(operands) {
                    // Only whether it is zero matters of a test, which may be a count.
                    let is_test = shell.as_branch().is_some() || slot.ty.class == Class::Bool;
                    *slot = self.value(operand).cast(if is_test { Type::LONG } else { slot.ty });
                }
                value.ty = if matches!(value.kind, ir::ExprKind::Select(_)) { Type::LONG } else { value.ty };
                match guard.as_constant() {
                    Some(1) => value,
                    _ => Expr::select(self.value(guard), value.cast(Type::LONG), long(0)),
                }
            }
            Atom::Unknown(_) | Atom::Running(_) => unreachable!("only known values are computed"),
        };
        let copy = variable(self.nest, "value");
        self.out.push(assign(&copy, value.cast(Type::LONG)));
        self.computed.push((id, self.nest.load(copy.clone())));
        self.nest.load(copy)
    }

    fn carried(&mut self, of: LoopId, atom: AtomId) -> Expr {
        let (.., carried) = self.open.iter_mut().find(|(id, ..)| *id == of).expect("its loop is open");
        let known = carried.iter().find(|(own, _)| *own == atom).map(|(_, scalar)| scalar.clone());
        let scalar = known.unwrap_or_else(|| {
            carried.push((atom, variable(self.nest, "carried")));
            carried[carried.len() - 1].1.clone()
        });
        self.nest.load(scalar)
    }

    /// What `build` emits, as a block of its own.
    pub fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Node> {
        let (outside, computed) = (std::mem::take(&mut self.out), self.computed.len());
        build(self);
        self.computed.truncate(computed);
        std::mem::replace(&mut self.out, outside)
    }

    pub fn under(&mut self, tests: &[Value], build: impl FnOnce(&mut Self)) {
        let open = tests.iter().filter(|test| test.as_constant().is_none_or(|own| own == 0));
        match Expr::joined(BinaryOp::And, open.map(|test| self.value(test))) {
            Some(condition) => {
                let then = self.nested(build);
                self.out.push(when(condition, then));
            }
            None => build(self),
        }
    }

    /// Runs what `build` emits for each iteration of a loop, or for more where data decides when that ends.
    pub fn for_each(&mut self, id: LoopId, build: impl FnOnce(&mut Self)) {
        let (summary, counter) = (self.summary, variable(self.nest, "counter"));
        let (control, is_count) = summary.control(id).expect("its iterations are known");
        let end = Label(u32::MAX - counter.array.index() as u32);
        let (mut condition, mut carried) = (long(1), vec![]);
        if is_count {
            condition = Expr::binary(BinaryOp::Less, self.nest.load(counter.clone()), self.value(control));
        }
        self.at_iteration(id, counter.clone());
        let mut body = self.nested(|this| {
            if !is_count {
                let goes_on = this.value(control);
                this.out.push(when(goes_on.negated(), vec![leave(end)]));
            }
            build(this);
            // One next value may ask for further carried ones.
            while let Some((atom, scalar)) = this.open[this.open.len() - 1].2.get(carried.len()).cloned() {
                let (next, copy) =
                    (this.value(&summary.graph.recurrences[&atom][1]), variable(this.nest, "next"));
                this.out.push(assign(&copy, next));
                carried.push((atom, scalar, this.nest.load(copy)));
            }
        });
        self.open.pop();
        for (atom, scalar, next) in carried {
            let first = self.value(&summary.graph.recurrences[&atom][0]);
            self.out.push(assign(&scalar, first));
            body.push(assign(&scalar, next));
        }
        body.push(advance(self.nest, &counter, 1));
        let whole = repeat(self.nest, condition, body);
        self.out.extend([assign(&counter, long(0)), Node::Block { label: end, body: vec![whole] }]);
    }
}
