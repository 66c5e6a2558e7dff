//! Statements of C to nodes of the IR.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use ir::{
    Access, ArrayId, Assign, BinaryOp, Expr, Form, Nest, Node, Place, Position, Reason, Refusal, VarId,
    verify, walk_mut,
};
use rucc_sema::{Conversion, DeclFlags, DeclId, ExprId, ExprKind, Stmt, StmtId};

use super::function::Whole;
use super::limits::Tally;
use super::lvalue::{Key, Lvalue, Path};
use super::mentions::increment;
use super::pointers::Cursor;
use super::roles::Roles;
use super::rotation::may_tile_in_time;
use super::{Site, Unit};

pub(super) type Result<T> = std::result::Result<T, Refusal>;

pub(super) struct Translator<'a> {
    pub unit: &'a Unit<'a>,
    pub nest: Nest,
    /// The last of the nest's outermost loops.
    pub last: &'a Site,
    pub span: Range<usize>,
    pub lessons: Lessons,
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
    /// A number for each loop body and branch that is open.
    pub blocks: Vec<usize>,
    /// The calls that are being inlined.
    pub calls: Vec<Call>,
    /// Whether the current expression is a subscript or a loop's bound.
    pub steering: bool,
    /// Present if the outermost loop is taken for one in which buffers change places.
    pub roles: Option<Roles>,
    /// Present if all of a function is being translated.
    pub whole: Option<Whole>,
    pub tally: Tally,
    /// The calls of `memset` and `memcpy` that have become loops.
    pub moves: Vec<Refusal>,
}

/// What one attempt at translation finds out too late, and the next one knows from the start.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Lessons {
    /// The variables and members that the nest stores to.
    pub assigned: BTreeSet<Place>,
    /// The arrays and pointers whose elements it stores to.
    pub stored: BTreeSet<Place>,
    /// The counters that are also used as plain scalars.
    pub disturbed: BTreeSet<Key>,
    /// The tables of pointers from which a subscript that is no constant picks.
    pub tables: BTreeSet<Place>,
    /// The variables that change in other ways than [`Roles`] can follow.
    pub roleless: BTreeSet<Key>,
    /// In a sketch: the statements and calls to leave out.
    pub omitted: Option<BTreeSet<Position>>,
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
    /// A struct that was passed by value, and is too much to copy.
    Copy(Path),
    Struct(Lvalue),
}

pub(super) struct Call {
    pub function: DeclId,
    pub result: Option<Lvalue>,
    /// The loops that were open at the call.
    pub depth: usize,
}

impl Unit<'_> {
    /// The IR of one loop, or of several that follow one another.
    pub fn translate(&self, sites: &[Site]) -> Result<Nest> {
        sites.iter().try_for_each(|site| self.check_surroundings(site))?;
        let rotating = (sites.len() == 1 && !sites[0].is_under_way)
            .then(|| self.attempt(sites, true, Lessons::default()).ok())
            .flatten();
        let nest = rotating
            .filter(may_tile_in_time)
            .map_or_else(|| self.attempt(sites, false, Lessons::default()), Ok)?;
        sites.iter().try_for_each(|site| self.check_nothing_is_dropped(site.span.clone())).map(|()| nest)
    }

    pub(super) fn attempt(&self, sites: &[Site], rotating: bool, mut lessons: Lessons) -> Result<Nest> {
        sites.iter().try_for_each(|site| self.check_size(site))?;
        loop {
            let mut translator = Translator::new(self, sites, lessons.clone());
            translator.roles = rotating.then(Roles::default);
            let outcome = sites.iter().try_for_each(|site| match site.is_under_way {
                true => translator.until_exit(site),
                false => translator.sequence(&[site.statement]),
            });
            translator
                .lessons
                .disturbed
                .extend(translator.counters.intersection(&translator.scalars).cloned());
            if rotating {
                translator.lessons.roleless.extend(translator.counters.union(&translator.scalars).cloned());
            }
            if translator.lessons == lessons {
                outcome.and(translator.check_tally(sites[0].at()))?;
                translator.lone_move().filter(|_| !translator.is_sketching()).map_or(Ok(()), Err)?;
                let nest = Nest { body: [translator.prologue, translator.out].concat(), ..translator.nest };
                debug_assert_eq!(verify(&nest, Form::AsWritten), Ok(()));
                return Ok(nest);
            }
            lessons = translator.lessons;
        }
    }

    /// The expression without the implicit conversions around it.
    pub(super) fn unconverted(&self, expr: ExprId) -> ExprId {
        match self.tree[expr].kind {
            ExprKind::Convert { operand, .. } => self.unconverted(operand),
            _ => expr,
        }
    }

    /// The function that the statement ends in a call of, if that never returns, as after a failed `assert`.
    pub(super) fn gives_up(&self, stmt: StmtId) -> Option<ExprId> {
        match self.tree[stmt] {
            Stmt::Block(list) if !self.may_leave(stmt) => self.gives_up(*self.tree[list].last()?),
            Stmt::Expr(expr) => self.fatal_callee(expr),
            _ => None,
        }
    }

    fn fatal_callee(&self, expr: ExprId) -> Option<ExprId> {
        let ExprKind::Call { callee, .. } = self.tree[self.unconverted(expr)].kind else { return None };
        let ExprKind::Decl(decl) = self.tree[self.unconverted(callee)].kind else { return None };
        self.tree[decl].flags.contains(DeclFlags::NORETURN).then_some(callee)
    }
}

impl<'a> Translator<'a> {
    pub fn new(unit: &'a Unit<'a>, sites: &'a [Site], lessons: Lessons) -> Self {
        let last = &sites[sites.len() - 1];
        Self {
            unit,
            nest: Nest::default(),
            last,
            span: sites[0].span.start..last.span.end,
            lessons,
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
            blocks: vec![0],
            calls: vec![],
            steering: false,
            roles: None,
            whole: None,
            tally: Tally::default(),
            moves: vec![],
        }
    }

    /// The statements that `translate` emits, as a block of their own.
    pub fn nested<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Vec<Node>, T)> {
        let outside = std::mem::take(&mut self.out);
        self.tally.statements += 1;
        self.blocks.push(self.tally.statements);
        let result = translate(self);
        self.blocks.pop();
        Ok((std::mem::replace(&mut self.out, outside), result?))
    }

    /// Translates a full expression, and gives the increments inside it, which are to run afterwards.
    pub fn full<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Vec<Node>)> {
        let outside = self.deferred.replace(vec![]);
        let result = translate(self);
        Ok((result?, std::mem::replace(&mut self.deferred, outside).unwrap_or_default()))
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

    /// A statement that is no jump, branch or label.
    pub fn statement(&mut self, stmt: StmtId, at: Position) -> Result<()> {
        let tree = &self.unit.tree;
        let reason = match tree[stmt] {
            Stmt::Empty => return Ok(()),
            Stmt::Expr(expr) => return self.written_at(at, |this| this.effects(expr)),
            Stmt::Block(list) => return self.sequence(&tree[list]),
            Stmt::Decls(list) => {
                return self
                    .written_at(at, |this| tree[list].iter().try_for_each(|&it| this.declaration(it)));
            }
            Stmt::For { .. } | Stmt::While { .. } | Stmt::DoWhile { .. } if self.whole.is_some() => {
                return self.plain_loop(stmt, at);
            }
            Stmt::For { init, cond: Some(cond), step, body } => {
                return self.for_loop(stmt, init, cond, step, body);
            }
            Stmt::While { cond, body } => return self.general_loop(cond, None, body, at),
            Stmt::DoWhile { body, cond }
                if self.unit.integer_constant(cond) == Some(0) && !self.unit.may_leave(body) =>
            {
                return self.sequence(&[body]);
            }
            Stmt::DoWhile { body, cond } => return self.do_loop(body, cond, at),
            Stmt::For { .. } => Reason::NotCounted,
            Stmt::Asm(_) => Reason::Unsupported("inline assembly"),
            Stmt::IndirectGoto(_) => Reason::Jump("goto"),
            _ => Reason::Unreadable,
        };
        Err(reason.at(at))
    }

    /// Charges all that `translate` emits to one statement. The outermost has the last word.
    pub fn written_at(
        &mut self,
        at: Position,
        translate: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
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
        match self.unit.tree[expr].kind {
            ExprKind::Convert { kind: Conversion::Void, operand } | ExprKind::Cast(operand) => {
                self.effects(operand)
            }
            ExprKind::StmtExpr(body) if !self.unit.may_leave(body) => self.sequence(&[body]),
            ExprKind::Cond { cond, then, otherwise } if self.unit.fatal_callee(otherwise).is_some() => {
                let condition = self.sequenced(|this| this.truth(cond))?;
                let (then, ()) = self.nested(|this| this.effects(then))?;
                let otherwise = Vec::from_iter(
                    self.unit.fatal_callee(otherwise).map(|it| Node::Unreachable(self.unit.refuse_call(it))),
                );
                self.out.push(Node::If { condition, then, otherwise, at: self.unit.position(expr) });
                Ok(())
            }
            ExprKind::Comma { lhs, rhs } => self.effects(lhs).and_then(|()| self.effects(rhs)),
            ExprKind::Assign { op, lhs, rhs, .. } if self.unit.is_pointer(lhs) => {
                self.full_statement(|this| this.assign_pointer(lhs, op, rhs))
            }
            ExprKind::Assign { lhs, rhs, .. } if self.unit.is_struct(self.unit.tree[lhs].ty) => {
                self.full_statement(|this| this.assign_struct(lhs, rhs))
            }
            ExprKind::Assign { .. } if self.assign_selector(expr) => Ok(()),
            ExprKind::Assign { .. } => self.full_statement(|this| this.assignment(expr).map(drop)),
            ExprKind::Unary { op, operand } if increment(op).is_some() => self.full_statement(|this| {
                let (target, value) = this.incremented(operand, increment(op).unwrap_or(0))?;
                this.store(target, value);
                Ok(())
            }),
            ExprKind::Call { callee, args } if self.inlinable(callee).is_some() => {
                self.full_statement(|this| this.inline(callee, &this.unit.tree[args], true).map(drop))
            }
            ExprKind::Call { callee, args } if self.unit.moves_bytes(callee) => {
                self.full_statement(|this| this.move_bytes(callee, &this.unit.tree[args]))
            }
            _ if self.unit.integer_constant(expr).is_some() || self.call_library(expr)? => Ok(()),
            _ => self
                .value(expr)
                .and(Err(Reason::Unsupported("a value that is discarded").at(self.unit.position(expr)))),
        }
    }

    /// What `++` or `--` stores, and where. For a pointer that is its offset.
    pub fn incremented(&mut self, operand: ExprId, by: i64) -> Result<(Access, Expr)> {
        let target =
            if self.unit.is_pointer(operand) { self.cursor_offset(operand)? } else { self.target(operand)? };
        let old = self.nest.load(target.clone());
        let (ty, wide) = (old.ty, old.ty.promoted());
        let op = if by > 0 { BinaryOp::Add } else { BinaryOp::Subtract };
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
                    let wide = self
                        .unit
                        .arithmetic(computation)
                        .ok_or(Reason::Unsupported("an unusual type").at(at))?;
                    value = Expr::binary(
                        op,
                        stored.clone().cast(wide),
                        if op.is_shift() { value } else { value.cast(wide) },
                    );
                }
                // The next link reads the target back, so the store must not have moved it.
                if target.subscripts.iter().flat_map(Expr::loads).any(|load| load.array == target.array) {
                    return Err(Reason::Unsupported("an array that is its own subscript").at(at));
                }
                self.store(target, value);
                Ok(stored)
            }
            _ => self.value(expr),
        }
    }
}
