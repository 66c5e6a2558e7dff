//! Control flow in which lanes go their own ways: each branch, loop and jump works on a mask.
//!
//! ```text
//! while (p) s   =>   m = all;  while (1) { m = p under m;  if (!any(m)) break;  s under m }
//! ```
//!
//! Code runs only if some lane is active, so what is the same in all lanes stays scalar.

use std::collections::HashMap;
use std::slice::from_ref;

use coarse::Lanes;
use ir::{Access, Assign, BinaryOp, Condition, Expr, ExprKind, Label, Node, Reference, Type, UnaryOp};
use itertools::Itertools;

use super::frame::{self, Frame, Instance};
use super::widen::Widener;
use super::{Context, masks};
use crate::{Op, Stmt, Ty, Value};

/// A variable for each vector.
type Mask = Vec<Access>;

struct Diverger<'d, 'a> {
    cx: &'d mut Context<'a>,
    lanes: &'d Lanes,
    instances: Vec<Instance>,
    /// The masks around the code, from the outermost inward. Those of blocks have their labels.
    open: Vec<(Option<Label>, Mask)>,
}

/// The statements that run ahead of the loop itself.
pub fn lower(cx: &mut Context, lanes: &Lanes) -> Stmt {
    let &Lanes { lane, width, vectors, .. } = lanes;
    let frame = Frame::default().with(frame::Lanes { counter: lane, step: 1, width, vectors, filled: None });
    cx.extents.clone_from(&lanes.varying);
    let mut out =
        [vec![Stmt::Let(lane, 0.into())], cx.declare_all(lanes.varying.keys().copied(), &frame)].concat();
    let mut diverger = Diverger { cx, lanes, instances: frame.instances(), open: vec![] };
    let step = [diverger.block(&lanes.body, false), diverger.block(&lanes.advance, false)].concat();
    out.push(Stmt::While(lanes.test.clone().into(), step));
    for ((whole, parts), instance) in lanes.sums.iter().cartesian_product(&frame.instances()) {
        let (ty, parts) = (cx.load(whole).ty, cx.load(parts));
        let all = [cx.load(whole)].into_iter().chain(Widener::new(cx, &instance.frame).in_each_lane(&parts));
        let total =
            Expr::joined(BinaryOp::Add, all.map(|part| part.cast(Type::unsigned(ty.promoted().bytes))));
        out.push(Stmt::assign(whole.clone(), total.expect("there are lanes").cast(ty)));
    }
    cx.instances.clear();
    Stmt::Block(out)
}

/// Whether some lane may jump from the node to a block around it.
fn jumps_out(node: &Node) -> bool {
    ir::jumps_out(from_ref(node))
}

impl Diverger<'_, '_> {
    /// Unless it `is_masked`, all lanes are active at its start.
    fn block(&mut self, block: &[Node], is_masked: bool) -> Vec<Stmt> {
        let mut out = Vec::new();
        for (nth, node) in block.iter().enumerate() {
            out.extend(self.node(node, is_masked));
            if jumps_out(node) && nth + 1 < block.len() {
                let (any, rest) = (self.any(&self.active(), &mut out), self.block(&block[nth + 1..], true));
                out.push(Stmt::when(any, rest));
                break;
            }
        }
        out
    }

    fn node(&mut self, node: &Node, is_masked: bool) -> Vec<Stmt> {
        let mut out = Vec::new();
        match node {
            Node::Assign(own) if own.target.subscripts.is_empty() && !self.cx.holds_vectors(&own.target) => {
                return vec![Stmt::assign(own.target.clone(), self.scalar(&own.value))];
            }
            Node::Assign(own) => {
                (0..self.instances.len()).for_each(|nth| self.assign(own, nth, is_masked, &mut out))
            }
            Node::If { condition, then, otherwise, .. } if !self.varies(condition) => {
                let [then, otherwise] = [then, otherwise].map(|arm| self.block(arm, is_masked));
                return vec![Stmt::If(self.scalar(condition).into(), then, otherwise)];
            }
            Node::If { condition, then, otherwise, .. } => {
                let [taken, others] = [(); 2].map(|()| self.copy_of_active(is_masked, &mut out));
                self.narrow(&taken, condition, is_masked, &mut out);
                self.remove(&others, &taken, &mut out);
                for (arm, mask) in
                    [(then, taken), (otherwise, others)].into_iter().filter(|(arm, _)| !arm.is_empty())
                {
                    let any = self.any(&mask, &mut out);
                    out.push(Stmt::when(any, self.under(None, mask, |this| this.block(arm, true))));
                }
            }
            Node::Loop(header) if !self.varies(&header.condition) && !jumps_out(node) => {
                return vec![Stmt::While(
                    self.scalar(&header.condition).into(),
                    self.block(&header.body, is_masked),
                )];
            }
            Node::Loop(header) => {
                let (running, mut body) = (self.copy_of_active(is_masked, &mut out), Vec::new());
                self.narrow(&running, &header.condition, true, &mut body);
                let any = self.any(&running, &mut body);
                body.push(Stmt::If(
                    any,
                    self.under(None, running, |this| this.block(&header.body, true)),
                    vec![Stmt::Break],
                ));
                out.push(Stmt::While(Expr::integer(1, Type::INT).into(), body));
            }
            Node::Block { label, body } => {
                let mask = self.copy_of_active(is_masked, &mut out);
                out.extend(self.under(Some(*label), mask, |this| this.block(body, is_masked)));
            }
            Node::Leave(leave) => {
                let landing = self.open.iter().position(|(label, _)| *label == Some(leave.label));
                let leaving = self.active();
                for (_, mask) in &self.open[landing.expect("no jump leaves the loop")..] {
                    self.remove(mask, &leaving, &mut out);
                }
            }
            _ => unreachable!("a loop in lanes makes no calls"),
        }
        vec![Stmt::Block(out)]
    }

    fn under(
        &mut self,
        label: Option<Label>,
        mask: Mask,
        lower: impl FnOnce(&mut Self) -> Vec<Stmt>,
    ) -> Vec<Stmt> {
        self.open.push((label, mask));
        let lowered = lower(self);
        self.open.pop();
        lowered
    }

    fn active(&self) -> Mask {
        self.open.last().expect("some mask is open").1.clone()
    }

    fn varies(&self, expr: &Expr) -> bool {
        expr.mentions(self.lanes.lane) || expr.loads().any(|load| self.cx.holds_vectors(load))
    }

    fn scalar(&self, expr: &Expr) -> Expr {
        self.cx.scalar(expr, &Frame::default())
    }

    fn lane_type(&self) -> Type {
        Type::signed((self.cx.cpu.vector_bytes / self.lanes.width) as u8)
    }

    fn read(&self, mask: &Mask) -> Vec<Value> {
        mask.iter().map(|own| self.cx.kernel.read(own.clone())).collect()
    }

    fn any(&mut self, mask: &Mask, out: &mut Vec<Stmt>) -> Value {
        masks::across(self.cx, Op::Any, &self.read(mask), out)
    }

    fn copy_of_active(&mut self, is_masked: bool, out: &mut Vec<Stmt>) -> Mask {
        let all = Op::Splat
            .of(Ty::Mask(self.lane_type().bytes, self.lanes.width), [Expr::integer(1, Type::INT).into()]);
        let values = if is_masked { self.read(&self.active()) } else { vec![all; self.instances.len()] };
        values.into_iter().map(|value| self.cx.kernel.define("active", value, out)).collect()
    }

    fn remove(&self, from: &Mask, lanes: &Mask, out: &mut Vec<Stmt>) {
        for (own, (old, gone)) in from.iter().zip(self.read(from).into_iter().zip(self.read(lanes))) {
            out.push(Stmt::Assign(
                own.clone(),
                old.binary(BinaryOp::BitAnd, gone.then(Op::Unary(UnaryOp::Complement))),
            ));
        }
    }

    /// Leaves in a mask the lanes in which a test holds.
    fn narrow(&mut self, mask: &Mask, test: &Expr, is_masked: bool, out: &mut Vec<Stmt>) {
        let element = self.lane_type();
        for (nth, (own, old)) in mask.iter().zip(self.read(mask)).enumerate() {
            let (mut test, within) =
                (self.instances[nth].shifted(test, Expr::substitute), is_masked.then_some(&old));
            self.widen(&mut test, nth, within, out, |widener, test| {
                Stmt::Assign(own.clone(), widener.truth(test, within).convert(element))
            });
        }
    }

    fn assign(&mut self, assign: &Assign, nth: usize, is_masked: bool, out: &mut Vec<Stmt>) {
        let Assign { target, mut value, .. } = self.instances[nth].shifted(assign, Assign::substitute);
        let mask = is_masked.then(|| self.read(&self.active()).swap_remove(nth));
        let keeps_idle = !self.cx.holds_vectors(&target) || self.lanes.blended.contains(&target.array);
        self.widen(&mut value, nth, mask.as_ref(), out, |widener, value| {
            let value = widener.value(value, mask.as_ref());
            widener.store(&target, value, mask.as_ref().filter(|_| keeps_idle))
        });
    }

    /// Emits the statement that `lower` makes of an expression, for one of the vectors.
    fn widen(
        &mut self,
        expr: &mut Expr,
        nth: usize,
        mask: Option<&Value>,
        out: &mut Vec<Stmt>,
        lower: impl FnOnce(&mut Widener, &Expr) -> Stmt,
    ) {
        let mut code = Vec::new();
        let certain = self.fill_subscripts(expr, nth, mask, &mut code);
        let mut widener = Widener { certain: &certain, ..Widener::new(self.cx, &self.instances[nth].frame) };
        let last = lower(&mut widener, expr);
        code.extend(widener.out.into_iter().chain([last]));
        // The active lanes may all be in another vector.
        match mask.filter(|_| !certain.is_empty() && self.instances.len() > 1) {
            Some(mask) => out.push(Stmt::when(mask.any(), code)),
            None => out.extend(code),
        }
    }

    /// Has the idle lanes look up what an active lane does, so that a gather needs no branch for each. Gives the loads
    /// that are then safe in all lanes.
    fn fill_subscripts(
        &mut self,
        value: &mut Expr,
        nth: usize,
        mask: Option<&Value>,
        out: &mut Vec<Stmt>,
    ) -> Vec<Reference> {
        let Some(mask) = mask else { return vec![] };
        let (mut copies, mut safe) = (HashMap::new(), Vec::new());
        self.fill(
            value,
            &mut |this, access| {
                let frame = this.instances[nth].frame.clone();
                let copy = copies.entry(access.array).or_insert_with(|| {
                    let copy = this.cx.temporary("filled", this.cx.array(access).element);
                    out.extend(this.cx.declare_all([copy.array], &frame));
                    let filled =
                        Widener::new(this.cx, &frame).load(access, None).then(Op::Fill).under(Some(mask));
                    out.push(Widener::new(this.cx, &frame).store(&copy, filled, None));
                    copy
                });
                access.clone_from(copy);
            },
            &mut safe,
        );
        safe.into_iter()
            .map(|access| Reference { access, writes: false, domain: Condition::TRUE, certain: true })
            .collect()
    }

    fn fill(
        &mut self,
        value: &mut Expr,
        copy: &mut dyn FnMut(&mut Self, &mut Access),
        safe: &mut Vec<Access>,
    ) {
        let is_gather = value.as_load().is_some_and(|load| {
            let mut parts = load.subscripts.iter().flat_map(Expr::loads);
            !self.cx.holds_vectors(load)
                && load.subscripts.iter().any(|index| self.varies(index))
                && !load.mentions(self.lanes.lane)
                && parts.all(|part| part.subscripts.is_empty() || !self.cx.holds_vectors(part))
        });
        match &mut value.kind {
            ExprKind::Load(load) if is_gather => {
                for index in &mut load.subscripts {
                    index.rewrite_accesses(&mut |part| {
                        if self.cx.holds_vectors(part) {
                            copy(self, part);
                        }
                    });
                }
                safe.push(load.clone());
            }
            _ => {
                let strict = value.strict_operands().len();
                value.operands_mut()[..strict].iter_mut().for_each(|operand| self.fill(operand, copy, safe));
            }
        }
    }
}
