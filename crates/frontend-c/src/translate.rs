//! Statements of C to nodes of the IR.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use ir::{
    Access, ArrayId, Assign, BinaryOp, Expr, Form, Jump, Label, Nest, Node, Place, Position, Reason, Refusal,
    VarId, verify, walk, walk_mut,
};
use rucc_sema::{Conversion, DeclId, ExprId, ExprKind, Stmt, StmtId};

use super::buffers::Buffers;
use super::function::Whole;
use super::indirect::Callee;
use super::jumps::Target;
use super::limits::Tally;
use super::lvalue::{Key, Lvalue};
use super::mentions::increment;
use super::pointers::Cursor;
use super::rotation::may_tile_in_time;
use super::sites::statement;
use super::{Site, Unit};

pub(super) type Result<T> = std::result::Result<T, Refusal>;

pub(super) fn unsupported<T>(what: &'static str, at: Position) -> Result<T> {
    Err(Reason::Unsupported(what).at(at))
}

/// Refuses stores that could change their own subscripts.
pub(super) fn check_subscripts(targets: &[Access], at: Position) -> Result<()> {
    let mut reads = targets.iter().flat_map(|target| &target.subscripts).flat_map(Expr::loads);
    let is_stored = reads.any(|load| targets.iter().any(|target| target.array == load.array));
    if is_stored { unsupported("an array that is its own subscript", at) } else { Ok(()) }
}

pub(super) struct Translator<'a> {
    pub unit: &'a Unit<'a>,
    pub nest: Nest,
    /// The last of the nest's outermost loops.
    pub last: &'a Site,
    pub span: Range<usize>,
    pub purpose: Purpose,
    pub facts: Facts,
    /// What stands for each value of the code around the nest.
    pub inputs: HashMap<Place, VarId>,
    pub outside_scalars: HashMap<Place, ArrayId>,
    /// By the array or pointer, and the members that are picked from its elements.
    pub arrays: HashMap<(Place, Vec<String>), ArrayId>,
    pub bindings: HashMap<DeclId, Binding>,
    /// The counters of the loops that are open.
    pub open: Vec<(Option<DeclId>, VarId)>,
    /// The variables that count some loop, and those that are assigned or read as plain scalars.
    pub counters: BTreeSet<Key>,
    pub scalars: BTreeSet<Key>,
    /// The statements of the current block so far, and those to run before the nest.
    pub out: Vec<Node>,
    pub prologue: Vec<Node>,
    /// The increments inside the current full expression. None where they could not wait for its end.
    pub deferred: Option<Vec<Node>>,
    /// The calls inside it that store to something, and the array of each access so far.
    pub side_effects: Option<Vec<SideEffect>>,
    pub used: Vec<ArrayId>,
    /// A number for each loop body and branch that is open, and for each stretch that a jump may skip.
    pub scopes: Vec<usize>,
    /// The jumps that have yet to land, and the last label that was given out.
    pub jumps: Vec<(Target, Label)>,
    pub labels: u32,
    /// The calls that are being inlined.
    pub calls: Vec<Inlined>,
    /// Whether the current expression is an index expression: a subscript or a loop's bound.
    pub in_index: bool,
    /// Present if the outermost loop is translated as a time loop that swaps buffers.
    pub buffers: Option<Buffers>,
    /// Present if all of a function is being translated.
    pub whole: Option<Whole>,
    pub tally: Tally,
    /// The calls of `memset` and `memcpy` that have become loops.
    pub memory_calls: Vec<Refusal>,
}

/// What an attempt at translation finds out only after it has needed to know. The next attempt starts from these.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Facts {
    /// The variables and members that the nest stores to.
    pub assigned: BTreeSet<Place>,
    /// The arrays and pointers whose elements it stores to.
    pub stored: BTreeSet<Place>,
    /// The counters that are also used as plain scalars.
    pub non_counters: BTreeSet<Key>,
    /// The arrays that are indexed by something other than a constant.
    pub tables: BTreeSet<Place>,
    /// The variables that change in other ways than [`Buffers`] can follow.
    pub untracked: BTreeSet<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Code,
    /// Code whose body is not restructured, and so may be of any size.
    Threads,
    /// No code will call the nest, so its variables need no addresses.
    Analysis,
}

/// What a variable of the nest, or of an inlined function, stands for.
#[derive(Clone)]
pub(super) enum Binding {
    Scalar(ArrayId),
    Array(ArrayId),
    /// A parameter that is never assigned.
    Value(Expr),
    /// A pointer that never moves, by what it points at.
    Pointer(Lvalue),
    Cursor(Cursor),
    Function(Callee),
    /// Its members. One that was passed by value and is too large to copy is read in place, and must not change.
    Struct(Lvalue),
}

pub(super) struct SideEffect {
    pub stored: BTreeSet<ArrayId>,
    /// The accesses that are the call's own.
    pub uses: Range<usize>,
    pub refusal: Refusal,
}

pub(super) struct Inlined {
    pub function: DeclId,
    pub result: Option<Lvalue>,
}

impl Unit<'_> {
    /// A loop is first tried as a time loop that swaps buffers.
    pub(super) fn nest(&self, sites: &[Site], purpose: Purpose) -> Result<Nest> {
        sites.iter().try_for_each(|site| self.check_size(site, purpose))?;
        let is_useful = |nest: &Nest| {
            !walk(&nest.body).any(|node| matches!(node, Node::Opaque(_)))
                && (purpose == Purpose::Analysis || may_tile_in_time(nest))
        };
        let tests_first = !matches!(self.tree[statement(&sites[0])], Stmt::DoWhile { .. });
        let may_rotate = sites.len() == 1 && !sites[0].starts_at_test && tests_first;
        let rotating = may_rotate.then(|| self.attempt(sites, purpose, true).ok()).flatten();
        rotating.filter(is_useful).map_or_else(|| self.attempt(sites, purpose, false), Ok)
    }

    fn attempt(&self, sites: &[Site], purpose: Purpose, rotating: bool) -> Result<Nest> {
        let translator = Translator::fixpoint(self, sites, purpose, |this| {
            this.buffers = rotating.then(Buffers::default);
            let outcome = sites.iter().try_for_each(|site| this.statement(statement(site)));
            this.facts.non_counters.extend(this.counters.intersection(&this.scalars).cloned());
            if rotating {
                this.facts.untracked.extend(this.counters.union(&this.scalars).cloned());
            }
            outcome
        })?;
        let lone_memory_call = translator.lone_memory_call().filter(|_| purpose == Purpose::Code);
        let nest = translator.into_nest();
        debug_assert_eq!(verify(&nest, Form::AsWritten), Ok(()));
        lone_memory_call.filter(|_| may_be_compiled(&nest, sites)).map_or(Ok(nest), Err)
    }
}

/// False if an obstacle is sure to have the nest refused, which then makes the better message. Normalization removes
/// two kinds: the jumps out of a search, and the test at the bottom of a `do … while`.
pub(super) fn may_be_compiled(nest: &Nest, sites: &[Site]) -> bool {
    let is_test = |node: &Node| matches!(node, Node::Leave(leave) if leave.jump == Jump::Test);
    sites[0].starts_at_test || nest.obstacles().iter().all(|obstacle| is_test(obstacle.node))
}

impl<'a> Translator<'a> {
    /// Repeats the translation until it finds no new [`Facts`].
    pub fn fixpoint(
        unit: &'a Unit<'a>,
        sites: &'a [Site],
        purpose: Purpose,
        translate: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<Self> {
        let mut facts = Facts::default();
        loop {
            let mut translator = Self::new(unit, sites, purpose, facts.clone());
            let outcome = translate(&mut translator);
            if translator.facts == facts {
                return outcome.and(translator.check_tally(sites[0].at())).map(|()| translator);
            }
            facts = translator.facts;
        }
    }

    /// Those of the function that holds the nest.
    pub fn parameters(&self) -> &'a [DeclId] {
        self.unit.parameters(self.unit.owner(self.last))
    }

    pub fn into_nest(self) -> Nest {
        Nest { body: [self.prologue, self.out].concat(), ..self.nest }
    }

    fn new(unit: &'a Unit<'a>, sites: &'a [Site], purpose: Purpose, facts: Facts) -> Self {
        let last = &sites[sites.len() - 1];
        Self {
            unit,
            nest: Nest::default(),
            last,
            span: sites[0].span.start..last.span.end,
            purpose,
            facts,
            inputs: HashMap::new(),
            outside_scalars: HashMap::new(),
            arrays: HashMap::new(),
            bindings: HashMap::new(),
            open: vec![],
            counters: BTreeSet::new(),
            scalars: BTreeSet::new(),
            out: vec![],
            prologue: vec![],
            deferred: None,
            side_effects: None,
            used: vec![],
            scopes: vec![0],
            jumps: vec![],
            labels: 0,
            calls: vec![],
            in_index: false,
            buffers: None,
            whole: None,
            tally: Tally::default(),
            memory_calls: vec![],
        }
    }

    /// The statements that `translate` emits, as a block of their own.
    pub fn nested<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Vec<Node>, T)> {
        let (outside, depth) = (std::mem::take(&mut self.out), self.scopes.len());
        self.open_scope();
        let result = translate(self);
        self.scopes.truncate(depth);
        Ok((std::mem::replace(&mut self.out, outside), result?))
    }

    pub fn open_scope(&mut self) {
        self.tally.statements += 1;
        self.scopes.push(self.tally.statements);
    }

    /// Undoes what `translate` has emitted if it fails. The outer error is a limit on size, which ends all translation.
    pub fn tentatively<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<Result<T>> {
        let (mark, loops, calls) = (self.mark(), self.open.len(), self.calls.len());
        let increments = self.deferred.as_ref().map_or(0, Vec::len);
        match translate(self) {
            Err(refusal @ Refusal { reason: Reason::TooLarge { .. }, .. }) => Err(refusal),
            Err(refusal) => {
                self.reset(mark);
                self.open.truncate(loops);
                self.calls.truncate(calls);
                self.deferred.iter_mut().for_each(|deferred| deferred.truncate(increments));
                Ok(Err(refusal))
            }
            Ok(result) => Ok(Ok(result)),
        }
    }

    /// Translates a full expression, and gives the increments inside it, which are to run afterwards.
    pub fn full<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Vec<Node>)> {
        let (outside, around, first) =
            (self.deferred.replace(vec![]), self.side_effects.replace(vec![]), self.used.len());
        let result = translate(self);
        let increments = std::mem::replace(&mut self.deferred, outside).unwrap_or_default();
        for SideEffect { stored, uses, refusal } in
            std::mem::replace(&mut self.side_effects, around).unwrap_or_default()
        {
            if self.used[first..uses.start]
                .iter()
                .chain(&self.used[uses.end..])
                .any(|array| stored.contains(array))
            {
                return Err(refusal);
            }
        }
        Ok((result?, increments))
    }

    pub fn full_statement(&mut self, translate: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let ((), increments) = self.full(translate)?;
        self.out.extend(increments);
        Ok(())
    }

    pub fn store(&mut self, target: Access, value: Expr) {
        let value = value.cast(self.nest.arrays[target.array].element);
        self.out.push(Node::Assign(Assign::new(target, value)));
    }

    /// A function with a statement that is not understood is not inlined.
    pub fn statement_or_opaque(&mut self, stmt: StmtId) -> Result<()> {
        if !self.calls.is_empty() {
            return self.statement(stmt);
        }
        if let Err(refusal) = self.tentatively(|this| this.statement(stmt))? {
            self.out.push(Node::Opaque(refusal));
        }
        Ok(())
    }

    /// A statement without labels in front of it.
    fn statement(&mut self, stmt: StmtId) -> Result<()> {
        let (tree, at) = (&self.unit.tree, self.unit.start(stmt));
        self.tally.statements += 1;
        self.check_tally(at)?;
        let (target, jump) = match tree[stmt] {
            Stmt::Empty => return Ok(()),
            Stmt::Expr(expr) => return self.written_at(at, |this| this.effects(expr)),
            Stmt::Block(list) => return self.sequence(&tree[list]),
            Stmt::Decls(list) => {
                return self
                    .written_at(at, |this| tree[list].iter().try_for_each(|&decl| this.declaration(decl)));
            }
            Stmt::For { .. } | Stmt::While { .. } | Stmt::DoWhile { .. } => return self.loop_statement(stmt),
            Stmt::If { cond, then, otherwise } => {
                return self.branch(cond, [&[then], otherwise.as_slice()], at);
            }
            Stmt::Switch { .. } => return self.switch(stmt, at),
            Stmt::Break => (Target::Break, Jump::Break),
            Stmt::Continue => (Target::Continue, Jump::Continue),
            Stmt::Goto(label) => (Target::Label(label), Jump::Goto),
            Stmt::Return(value) => {
                value.map_or(Ok(()), |value| self.give_result(value, at))?;
                (Target::Return, Jump::Return)
            }
            Stmt::Asm(_) => return unsupported("inline assembly", at),
            Stmt::IndirectGoto(_) => return Err(Reason::Jump("goto").at(at)),
            _ => return Err(Reason::Unreadable.at(at)),
        };
        let leave = self.leave(target, jump, at);
        self.out.push(leave);
        Ok(())
    }

    /// The value that a nest's own function returns is no part of the nest.
    fn give_result(&mut self, value: ExprId, at: Position) -> Result<()> {
        let result = match (self.calls.last(), &self.whole) {
            (Some(call), _) => call.result.clone(),
            (None, Some(whole)) => whole.result.map(Lvalue::Scalar),
            (None, None) => return Ok(()),
        };
        let Some(result) = result else { return self.effects(value) };
        self.written_at(at, |this| {
            this.full_statement(|this| this.values(value).map(|values| this.fill(&result, values, at)))
        })
    }

    /// Attributes all that `translate` emits to one statement. For inlined code the outermost call wins.
    fn written_at(&mut self, at: Position, translate: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.out.len();
        translate(self)?;
        walk_mut(&mut self.out[start..], &mut |node| {
            if let Node::Assign(assign) = node {
                assign.at = at;
            }
        });
        Ok(())
    }

    /// An expression that is evaluated for its effects.
    pub fn effects(&mut self, expr: ExprId) -> Result<()> {
        let (unit, at) = (self.unit, self.unit.position(expr));
        match unit.tree[expr].kind {
            ExprKind::Convert { kind: Conversion::Void, operand } | ExprKind::Cast(operand) => {
                self.effects(operand)
            }
            ExprKind::StmtExpr(body) if !unit.has_jump(body) => self.sequence(&[body]),
            ExprKind::Cond { cond, then, otherwise } if unit.noreturn_call(otherwise).is_some() => {
                let condition = self.sequenced(|this| this.truth(cond))?;
                let (then, ()) = self.nested(|this| this.effects(then))?;
                let otherwise = Vec::from_iter(unit.noreturn_call(otherwise));
                self.out.push(Node::If { condition, then, otherwise, at });
                Ok(())
            }
            ExprKind::Comma { lhs, rhs } => self.effects(lhs).and_then(|()| self.effects(rhs)),
            ExprKind::Assign { op, lhs, rhs, .. } if unit.is_pointer(lhs) => {
                self.full_statement(|this| this.assign_pointer(lhs, op, rhs))
            }
            ExprKind::Assign { lhs, rhs, .. } if unit.is_struct(unit.tree[lhs].ty) => {
                self.full_statement(|this| this.assign_struct(lhs, rhs))
            }
            ExprKind::Assign { .. } if self.assign_selector(expr) => Ok(()),
            ExprKind::Assign { .. } => self.full_statement(|this| this.assignment(expr).map(drop)),
            ExprKind::Unary { op, operand } if increment(op).is_some() => self.full_statement(|this| {
                this.incremented(op, operand).map(|(target, value)| this.store(target, value))
            }),
            _ => match unit.as_call(expr) {
                Some(call) if unit.is_memory_call(call) => self.full_statement(|this| this.memory_call(call)),
                _ if unit.integer_constant(expr).is_some() || self.call_library(expr)? => Ok(()),
                Some(call) if unit.math_function(call).is_none() => {
                    self.full_statement(|this| this.call(call, None).map(drop))
                }
                _ => self.value(expr).and(unsupported("a value that is discarded", at)),
            },
        }
    }

    /// What `++` or `--` stores, and where. For a pointer that is its offset.
    pub fn incremented(&mut self, op: rucc_ast::UnaryOp, operand: ExprId) -> Result<(Access, Expr)> {
        let target =
            if self.unit.is_pointer(operand) { self.cursor_offset(operand)? } else { self.target(operand)? };
        let old = self.nest.load(target.clone());
        let (ty, wide) = (old.ty, old.ty.promoted());
        let op = if increment(op) == Some(1) { BinaryOp::Add } else { BinaryOp::Subtract };
        Ok((target, Expr::binary(op, old.cast(wide), Expr::number(1, wide)).cast(ty)))
    }

    /// Emits the assignments of a chain such as `a = b += c`, and gives the value of the whole.
    fn assignment(&mut self, expr: ExprId) -> Result<Expr> {
        let (tree, at) = (&self.unit.tree, self.unit.position(expr));
        let chained = matches!(tree[self.unit.unconverted(expr)].kind, ExprKind::Assign { .. });
        match tree[expr].kind {
            ExprKind::Convert { operand, .. } if chained => {
                Ok(self.assignment(operand)?.cast(self.type_of(expr)?))
            }
            ExprKind::Assign { op, computation, lhs, rhs } => {
                let target = self.target(lhs)?;
                let stored = self.nest.load(target.clone());
                let mut value = self.assignment(rhs)?;
                if let Some(op) = op.map(super::expression::binary_operator) {
                    let Some(wide) = self.unit.arithmetic(computation) else {
                        return unsupported("an unusual type", at);
                    };
                    let operand = if op.is_shift() { value } else { value.cast(wide) };
                    value = Expr::binary(op, stored.clone().cast(wide), operand);
                }
                // The enclosing assignment reads the target back, so the store must not change its subscripts.
                check_subscripts(std::slice::from_ref(&target), at)?;
                self.store(target, value);
                Ok(stored)
            }
            _ => self.value(expr),
        }
    }
}
